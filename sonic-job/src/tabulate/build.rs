//! Builds Arrow arrays from results, a column at a time.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, Float32Array, Float64Array,
    ListArray, PrimitiveArray, StringArray, StructArray, new_null_array, types,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Fields};

use super::unify::{integer_type, limit_members, unify};
use crate::columnar::Column;
use crate::event::{Problem, Result};
use crate::product::{Datum, Member};

type Built = Result<ArrayRef>;

/// The values in the type that they show.
pub(super) fn column(values: &[&Datum]) -> Built {
    build(values, &type_of(values)?)
}

/// A column for each member of these records.
pub(super) fn columns(records: &[Datum]) -> Result<Vec<(FieldRef, ArrayRef)>> {
    let built = |(name, values): (&str, Vec<&Datum>)| {
        let array = column(&values).map_err(|problem| problem.in_field(name))?;
        Ok((super::field(name, &array), array))
    };
    let members = by_member(&Vec::from_iter(records))?;
    members.into_iter().map(built).collect()
}

/// The same values in a type that [`unify`] gave.
pub(super) fn conform(array: &ArrayRef, kind: &DataType) -> Built {
    if array.data_type() == kind {
        return Ok(Arc::clone(array));
    }
    let values = Column::new(Arc::clone(array)).values()?;
    build(&Vec::from_iter(&values), kind)
}

/// The members that a record does not leave out.
fn members(value: &Datum) -> impl Iterator<Item = &Member> {
    let members = match value {
        Datum::Record(members) | Datum::Tuple(members) => members.as_slice(),
        _ => &[],
    };
    (members.iter()).filter(|(_, value)| !matches!(value, Datum::Skipped))
}

fn items(value: &Datum) -> &[Datum] {
    match value {
        Datum::List(items) => items,
        _ => &[],
    }
}

/// Each member's value in every record, which is null where a record lacks it.
fn by_member<'a>(records: &[&'a Datum]) -> Result<Vec<(&'a str, Vec<&'a Datum>)>> {
    let (mut columns, mut positions) = (Vec::<(&str, Vec<_>)>::new(), HashMap::new());
    for (row, record) in records.iter().enumerate() {
        for (usual, (name, value)) in members(record).enumerate() {
            let position = match columns.get(usual) {
                Some((own, _)) if own == name => usual,
                _ => *positions.entry(&**name).or_insert(columns.len()),
            };
            if position == columns.len() {
                limit_members(position + 1)?;
                columns.push((name, vec![&Datum::Null; records.len()]));
            }
            columns[position].1[row] = value;
        }
    }
    Ok(columns)
}

fn type_of(values: &[&Datum]) -> Result<DataType> {
    let (mut kind, mut has_lists, mut has_records) = (DataType::Null, false, false);
    for value in values {
        let own = match value {
            Datum::Null | Datum::Skipped => continue,
            Datum::Tuple(_) | Datum::Record(_) => {
                has_records = true;
                continue;
            }
            Datum::List(_) => {
                has_lists = true;
                continue;
            }
            Datum::Bool(_) => DataType::Boolean,
            Datum::Integer(_, width) => integer_type(*width),
            Datum::Single(_) => DataType::Float32,
            Datum::Double(_) => DataType::Float64,
            Datum::Text(_) => DataType::Utf8,
            Datum::Bytes(_) => DataType::Binary,
        };
        if own != kind {
            kind = unify(&kind, &own)?;
        }
    }
    if has_lists {
        let items: Vec<_> = values.iter().flat_map(|value| items(value)).collect();
        kind = unify(&kind, &DataType::new_list(type_of(&items)?, true))?;
    }
    if !has_records {
        return Ok(kind);
    }
    let member = |(name, values): (&str, Vec<_>)| {
        let kind = type_of(&values).map_err(|problem| problem.in_field(name))?;
        Ok(Field::new(name, kind, true))
    };
    let members = by_member(values)?.into_iter().map(member);
    let members: Vec<_> = members.collect::<Result<_>>()?;
    // Parquet has no record without members, so one is null.
    if members.is_empty() {
        Ok(kind)
    } else {
        unify(&kind, &DataType::Struct(members.into()))
    }
}

pub(crate) fn build(values: &[&Datum], kind: &DataType) -> Built {
    match kind {
        DataType::Boolean => collect::<BooleanArray, _>(values, kind, |value| match value {
            Datum::Bool(on) => Some(*on),
            _ => None,
        }),
        DataType::Int8 => integers::<types::Int8Type>(values),
        DataType::Int16 => integers::<types::Int16Type>(values),
        DataType::Int32 => integers::<types::Int32Type>(values),
        DataType::Int64 => integers::<types::Int64Type>(values),
        DataType::UInt8 => integers::<types::UInt8Type>(values),
        DataType::UInt16 => integers::<types::UInt16Type>(values),
        DataType::UInt32 => integers::<types::UInt32Type>(values),
        DataType::UInt64 => integers::<types::UInt64Type>(values),
        DataType::Float32 => {
            collect::<Float32Array, _>(values, kind, |value| Some(value.number()?.single()))
        }
        DataType::Float64 => {
            collect::<Float64Array, _>(values, kind, |value| value.number()?.double())
        }
        DataType::Utf8 => collect::<StringArray, _>(values, kind, |value| match value {
            Datum::Text(text) => Some(text),
            _ => None,
        }),
        DataType::Binary => collect::<BinaryArray, _>(values, kind, |value| match value {
            Datum::Text(text) => Some(text.as_bytes()),
            Datum::Bytes(bytes) => Some(bytes),
            _ => None,
        }),
        DataType::List(item) => lists(values, item),
        DataType::Struct(fields) => records(values, fields),
        _ if *kind == DataType::Null || values.iter().all(|value| value.is_null()) => {
            Ok(new_null_array(kind, values.len()))
        }
        _ => Err(Problem::new(format!(
            "the inputs have it in different types, one of them {kind}"
        ))),
    }
}

fn lists(values: &[&Datum], item: &FieldRef) -> Built {
    let offsets = OffsetBuffer::from_lengths(values.iter().map(|value| items(value).len()));
    let items: Vec<_> = values.iter().flat_map(|value| items(value)).collect();
    let items = build(&items, item.data_type())?;
    let nulls = values.iter().map(|value| !value.is_null()).collect();
    let lists = ListArray::try_new(Arc::clone(item), offsets, items, Some(nulls))?;
    Ok(Arc::new(lists))
}

fn records(values: &[&Datum], fields: &Fields) -> Built {
    let given: HashMap<_, _> = by_member(values)?.into_iter().collect();
    let member = |field: &FieldRef| match given.get(field.name().as_str()) {
        Some(values) => {
            build(values, field.data_type()).map_err(|problem| problem.in_field(field.name()))
        }
        None => Ok(new_null_array(field.data_type(), values.len())),
    };
    let arrays = fields.iter().map(member).collect::<Result<_, _>>()?;
    // A record without members is null, as it is in a batch where all are so.
    let nulls = values.iter().map(|value| members(value).next().is_some());
    let records = StructArray::try_new(fields.clone(), arrays, Some(nulls.collect()))?;
    Ok(Arc::new(records))
}

fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(values: &[&Datum]) -> Built
where
    PrimitiveArray<T>: FromIterator<Option<T::Native>>,
{
    collect::<PrimitiveArray<T>, T::Native>(values, &T::DATA_TYPE, |value| {
        value.number()?.integer()?.try_into().ok()
    })
}

fn collect<'a, A: Array + FromIterator<Option<T>> + 'static, T>(
    values: &[&'a Datum],
    kind: &DataType,
    convert: impl Fn(&'a Datum) -> Option<T>,
) -> Built {
    let convert = |&value: &&'a Datum| match convert(value) {
        None if !value.is_null() => {
            let text = serde_json::to_string(value).unwrap_or_default();
            Err(Problem::new(format!(
                "its other values need a column of {kind}, which cannot hold {text}"
            )))
        }
        converted => Ok(converted),
    };
    let values: Vec<_> = values.iter().map(convert).collect::<Result<_, _>>()?;
    Ok(Arc::new(values.into_iter().collect::<A>()))
}
