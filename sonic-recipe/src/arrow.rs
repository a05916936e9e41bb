//! Events as Arrow's arrays, and their values as columns.

use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Float16Type, Float32Type, Float64Type, Int8Type, Int16Type, Int32Type, Int64Type, UInt8Type,
    UInt16Type, UInt32Type, UInt64Type,
};
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, GenericListArray, OffsetSizeTrait};
use arrow_schema::DataType;
use bytes::Bytes;
use sonic_schema::recipe::{CollectionId, Kind};

use crate::column::{Column, Span, Values, map, row};

/// Consecutive events, as the arrays that an [`Evaluator`](crate::Evaluator) reads.
#[derive(Clone)]
pub struct Events {
    /// For each of the evaluator's reads, the file's column. It may lack the other members.
    pub arrays: Vec<ArrayRef>,
    /// How many events there are, and so how many rows each array has.
    pub len: usize,
}

/// What a recipe makes of a column of this type.
#[must_use]
pub fn kind_of(datatype: &DataType) -> Kind {
    use DataType as T;
    match datatype {
        T::Null => Kind::Unknown,
        T::Boolean => Kind::Bool,
        T::Utf8 | T::LargeUtf8 | T::Utf8View | T::Binary | T::LargeBinary | T::BinaryView => {
            Kind::Text
        }
        T::List(item) | T::LargeList(item) => Kind::List(kind_of(item.data_type()).into(), None),
        T::FixedSizeList(item, len) => {
            Kind::List(kind_of(item.data_type()).into(), (*len).try_into().ok())
        }
        T::Struct(members) => Kind::Record(
            members
                .iter()
                .map(|own| (own.name().clone(), kind_of(own.data_type())))
                .collect(),
        ),
        T::Dictionary(_, value) if !value.is_nested() => kind_of(value),
        other if other.is_integer() => Kind::Integer,
        other if other.is_floating() => Kind::Float,
        other => Kind::Other(other.to_string()),
    }
}

/// The lists of an array, and only the items that they span.
fn lists(array: &dyn Array) -> Option<(Rc<[Span]>, ArrayRef)> {
    fn with_offsets<O: OffsetSizeTrait>(array: &GenericListArray<O>) -> (Rc<[Span]>, ArrayRef) {
        let offsets = array.value_offsets();
        let (first, last) = (offsets[0].as_usize(), offsets[array.len()].as_usize());
        let lengths = offsets
            .windows(2)
            .map(|ends| (ends[1] - ends[0]).as_usize());
        (
            Span::all(lengths),
            array.values().slice(first, last - first),
        )
    }
    Some(match array.data_type() {
        DataType::List(_) => with_offsets(array.as_list::<i32>()),
        DataType::LargeList(_) => with_offsets(array.as_list::<i64>()),
        _ => {
            let array = array.as_fixed_size_list_opt()?;
            let len = array.value_length().try_into().ok()?;
            (
                Span::all(std::iter::repeat_n(len, array.len())),
                array.values().slice(0, len * array.len()),
            )
        }
    })
}

/// How many values the longest array within this one has.
pub(crate) fn leaves(array: &ArrayRef) -> usize {
    let within = match (lists(array), array.as_struct_opt()) {
        (Some((_, items)), _) => leaves(&items),
        (_, Some(records)) => records.columns().iter().map(leaves).max().unwrap_or(0),
        _ => 0,
    };
    within.max(array.len())
}

/// A member of the records in an array, through any lists.
pub(crate) fn member(array: &ArrayRef, name: &str) -> Option<ArrayRef> {
    match lists(array) {
        Some((_, items)) => member(&items, name),
        None => array.as_struct_opt()?.column_by_name(name).cloned(),
    }
}

/// The values of an array. Any records in it are those of `records`, in their order.
pub(crate) fn column(array: &ArrayRef, records: Option<CollectionId>) -> Column {
    fn numbers<T: ArrowPrimitiveType<Native: Into<N>>, N>(array: &ArrayRef) -> Rc<[N]> {
        map(array.as_primitive::<T>().values(), |&number| number.into())
    }
    fn texts<'a, T: AsRef<[u8]> + ?Sized + 'a>(
        texts: impl IntoIterator<Item = Option<&'a T>>,
    ) -> Values {
        let copy = |text: Option<&T>| {
            text.map_or_else(Bytes::new, |own| Bytes::copy_from_slice(own.as_ref()))
        };
        Values::Text(texts.into_iter().map(copy).collect())
    }
    let values = match array.data_type() {
        DataType::Boolean => Values::Bool(array.as_boolean().values().iter().collect()),
        DataType::Int8 => Values::Integer(numbers::<Int8Type, _>(array)),
        DataType::Int16 => Values::Integer(numbers::<Int16Type, _>(array)),
        DataType::Int32 => Values::Integer(numbers::<Int32Type, _>(array)),
        DataType::Int64 => Values::Integer(numbers::<Int64Type, _>(array)),
        DataType::UInt8 => Values::Integer(numbers::<UInt8Type, _>(array)),
        DataType::UInt16 => Values::Integer(numbers::<UInt16Type, _>(array)),
        DataType::UInt32 => Values::Integer(numbers::<UInt32Type, _>(array)),
        DataType::UInt64 => Values::Integer(numbers::<UInt64Type, _>(array)),
        DataType::Float16 => Values::Float(numbers::<Float16Type, _>(array)),
        DataType::Float32 => Values::Float(numbers::<Float32Type, _>(array)),
        DataType::Float64 => Values::Float(numbers::<Float64Type, _>(array)),
        DataType::Utf8 => texts(array.as_string::<i32>()),
        DataType::LargeUtf8 => texts(array.as_string::<i64>()),
        DataType::Utf8View => texts(array.as_string_view()),
        DataType::Binary => texts(array.as_binary::<i32>()),
        DataType::LargeBinary => texts(array.as_binary::<i64>()),
        DataType::BinaryView => texts(array.as_binary_view()),
        DataType::Struct(_) => Column::records(records.unwrap_or_default(), array.len()).values,
        DataType::Dictionary(..) if !array.as_any_dictionary().values().is_empty() => {
            let array = array.as_any_dictionary();
            let rows = map(&array.normalized_keys(), |&key| row(key));
            column(array.values(), records).take(&rows).values
        }
        _ => match lists(array) {
            Some((spans, items)) => Values::List(spans, Rc::new(column(&items, records))),
            None => Values::Null(array.len()),
        },
    };
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    let nulls: Option<Rc<[bool]>> =
        nulls.map(|nulls| nulls.iter().map(|is_valid| !is_valid).collect());
    Column::from(values).or_null(nulls.as_ref())
}
