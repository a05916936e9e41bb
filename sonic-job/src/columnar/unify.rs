//! The type of a column whose values come in more than one.
//!
//! A product's type is known only by its values, and an empty list or a `None` hides part of it.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Fields};

use super::selection::items;
use crate::datum::Width;
use crate::event::Problem;

/// A map whose keys differ from event to event would make a column of each.
const MAX_MEMBERS: usize = 10_000;

const INTEGERS: [(DataType, bool, u32); 8] = [
    (DataType::Int8, true, 8),
    (DataType::Int16, true, 16),
    (DataType::Int32, true, 32),
    (DataType::Int64, true, 64),
    (DataType::UInt8, false, 8),
    (DataType::UInt16, false, 16),
    (DataType::UInt32, false, 32),
    (DataType::UInt64, false, 64),
];

pub(super) fn integer_type(width: Width) -> DataType {
    let mut types = INTEGERS.into_iter();
    let found = types.find(|&(_, signed, bits)| Width { signed, bits } == width);
    found.map_or(DataType::Int64, |(kind, ..)| kind)
}

fn width(kind: &DataType) -> Option<Width> {
    let found = INTEGERS.iter().find(|(own, ..)| own == kind).cloned();
    found.map(|(_, signed, bits)| Width { signed, bits })
}

pub(super) fn limit_members(count: usize) -> Result<(), Problem> {
    if count > MAX_MEMBERS {
        return Err(Problem::new(format!(
            "a record may have {MAX_MEMBERS} different keys at most"
        )));
    }
    Ok(())
}

/// A type that holds the values of both.
pub(super) fn unify(a: &DataType, b: &DataType) -> Result<DataType, Problem> {
    use DataType as T;
    let is_number = |kind: &T| kind.is_integer() || kind.is_floating();
    let is_text = |kind: &T| kind.is_string() || kind.is_binary();
    if let (Some(a), Some(b)) = (width(a), width(b)) {
        let bits = if a.signed == b.signed {
            a.bits.max(b.bits)
        } else {
            64
        };
        // JSON's integers are signed until one is too large for that.
        let is_large = [a, b].contains(&Width {
            signed: false,
            bits: 64,
        });
        let signed = (a.signed || b.signed) && !is_large;
        return Ok(integer_type(Width { signed, bits }));
    }
    match ((a, b), items(a).zip(items(b))) {
        _ if a == b => Ok(a.clone()),
        ((T::Null, other) | (other, T::Null), _) => Ok(other.clone()),
        ((T::Dictionary(_, values), other) | (other, T::Dictionary(_, values)), _) => {
            unify(values, other)
        }
        ((T::Struct(a), T::Struct(b)), _) => unify_members(a, b).map(T::Struct),
        (_, Some((a, b))) => Ok(T::new_list(unify(a, b)?, true)),
        _ if is_number(a) && is_number(b) => Ok(T::Float64),
        _ if a.is_string() && b.is_string() => Ok(T::Utf8),
        _ if is_text(a) && is_text(b) => Ok(T::Binary),
        _ => Err(Problem::new(format!(
            "one column cannot hold both {a} and {b}"
        ))),
    }
}

pub(super) fn unify_members(a: &Fields, b: &Fields) -> Result<Fields, Problem> {
    let nullable = |member: &Field| Field::new(member.name(), member.data_type().clone(), true);
    let mut members: Vec<_> = a.iter().map(|member| nullable(member)).collect();
    let positions: HashMap<_, _> = a.iter().map(|member| member.name()).zip(0..).collect();
    for member in b {
        if let Some(&position) = positions.get(member.name()) {
            let own: &mut Field = &mut members[position];
            let both = unify(own.data_type(), member.data_type());
            own.set_data_type(both.map_err(|problem| problem.in_field(member.name()))?);
        } else {
            members.push(nullable(member));
        }
    }
    limit_members(members.len())?;
    Ok(members.into())
}
