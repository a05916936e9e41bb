//! The type of a column whose values come in more than one.
//!
//! A product's type is known only by its values, and an empty list or a `None` hides part of it.

use std::cmp;
use std::collections::HashMap;

use arrow_schema::{DataType, Field, FieldRef, Fields};

use crate::columnar::items;
use crate::event::{Problem, Result};
use crate::product::Width;

/// A map whose keys differ from event to event would make a column of each.
const MAX_MEMBERS: usize = 10_000;

pub(super) fn integer_type(Width { signed, bits }: Width) -> DataType {
    match (signed, bits) {
        (true, 8) => DataType::Int8,
        (true, 16) => DataType::Int16,
        (true, 32) => DataType::Int32,
        (true, _) => DataType::Int64,
        (false, 8) => DataType::UInt8,
        (false, 16) => DataType::UInt16,
        (false, 32) => DataType::UInt32,
        (false, _) => DataType::UInt64,
    }
}

pub(super) fn limit_members(count: usize) -> Result<()> {
    if count > MAX_MEMBERS {
        return Err(Problem::new(format!(
            "a record may have {MAX_MEMBERS} different keys at most"
        )));
    }
    Ok(())
}

/// A type that holds the values of both.
pub(super) fn unify(a: &DataType, b: &DataType) -> Result<DataType> {
    use DataType as T;
    let is_number = |kind: &T| kind.is_integer() || kind.is_floating();
    let is_text = |kind: &T| kind.is_string() || kind.is_binary();
    match ((a, b), items(a).zip(items(b))) {
        _ if a == b => Ok(a.clone()),
        ((T::Null, other) | (other, T::Null), _) => Ok(other.clone()),
        ((T::Dictionary(_, values), other) | (other, T::Dictionary(_, values)), _) => {
            unify(values, other)
        }
        ((T::Struct(a), T::Struct(b)), _) => unify_members(a, b).map(T::Struct),
        (_, Some((a, b))) => Ok(T::new_list(unify(a, b)?, true)),
        _ if a.is_integer() && b.is_integer() => Ok(unify_integers(a, b)),
        _ if is_number(a) && is_number(b) => Ok(T::Float64),
        _ if a.is_string() && b.is_string() => Ok(T::Utf8),
        _ if is_text(a) && is_text(b) => Ok(T::Binary),
        _ => Err(Problem::new(format!(
            "one column cannot hold both {a} and {b}"
        ))),
    }
}

fn unify_integers(a: &DataType, b: &DataType) -> DataType {
    match (a, b) {
        // JSON's integers are signed until one is too large for that.
        (DataType::UInt64, _) | (_, DataType::UInt64) => DataType::UInt64,
        _ if a.is_signed_integer() != b.is_signed_integer() => DataType::Int64,
        _ => cmp::max_by_key(a, b, |kind| kind.primitive_width()).clone(),
    }
}

pub(super) fn unify_members(a: &Fields, b: &[FieldRef]) -> Result<Fields> {
    let nullable = |member: &Field| member.clone().with_nullable(true);
    let mut members: Vec<_> = a.iter().map(|member| nullable(member)).collect();
    let positions: HashMap<_, _> = a.iter().map(|member| member.name()).zip(0..).collect();
    for member in b {
        if let Some(&position) = positions.get(member.name()) {
            let own: &mut Field = &mut members[position];
            let both = unify(own.data_type(), member.data_type());
            let both = both.map_err(|problem| problem.in_field(member.name()))?;
            // The metadata names any extension type, which holds only for the type that it came with.
            if *own.data_type() != both {
                let is_theirs = *member.data_type() == both && own.data_type().is_null();
                *own = Field::new(member.name(), both, true);
                if is_theirs {
                    own.set_metadata(member.metadata().clone());
                }
            }
        } else {
            members.push(nullable(member));
        }
    }
    limit_members(members.len())?;
    Ok(members.into())
}
