//! The types that values of JSON and CSV show, and the arrays that are made of such values.

use arrow_array::ArrayRef;
use arrow_schema::{DataType, Field};
use sonic_schema::recipe::Kind;

use crate::event::{ColumnPath, Result};
use crate::product::{Datum, Member};
use crate::tabulate;

/// A map whose keys differ from event to event would make a member of each.
pub(super) const MOST_MEMBERS: usize = 10_000;

/// A value that cannot be of the type that others have shown.
pub(super) struct Conflict {
    pub(super) path: ColumnPath,
    pub(super) found: &'static str,
    pub(super) expected: Kind,
}

/// Members usually come in the same order, so the place `usual` is tried first.
fn position(members: &[(String, Kind)], name: &str, usual: usize) -> Option<usize> {
    match members.get(usual) {
        Some((own, _)) if own == name => Some(usual),
        _ => members.iter().position(|(own, _)| own == name),
    }
}

/// Whether `kind` holds the value as it is.
fn holds(kind: &Kind, value: &Datum) -> bool {
    match (kind, value) {
        (Kind::List(item, _), Datum::List(items)) => items.iter().all(|own| holds(item, own)),
        (Kind::Record(kinds), Datum::Record(members)) => hold(kinds, members),
        (Kind::Bool, Datum::Bool(_))
        | (Kind::Integer | Kind::Float, Datum::Integer(..))
        | (Kind::Float, Datum::Single(_) | Datum::Double(_))
        | (Kind::Text, Datum::Text(_) | Datum::Bytes(_)) => true,
        _ => value.is_null(),
    }
}

pub(super) fn hold(kinds: &[(String, Kind)], members: &[Member]) -> bool {
    members.iter().enumerate().all(|(usual, (name, value))| {
        position(kinds, name, usual).is_some_and(|own| holds(&kinds[own].1, value))
    })
}

/// Makes `kind` hold the value too, except for the parts that are added to `conflicts`.
pub(super) fn widen(kind: &mut Kind, value: &Datum, conflicts: &mut Vec<Conflict>) {
    let (own, found) = match value {
        Datum::Null | Datum::Skipped => return,
        Datum::Bool(_) => (Kind::Bool, "a boolean"),
        Datum::Integer(..) => (Kind::Integer, "an integer"),
        Datum::Single(_) | Datum::Double(_) => (Kind::Float, "a float"),
        Datum::Text(_) | Datum::Bytes(_) => (Kind::Text, "text"),
        Datum::List(_) if matches!(kind, Kind::List(..)) => (Kind::Unknown, ""),
        Datum::List(_) => (Kind::List(Kind::Unknown.into(), None), "a list"),
        Datum::Record(_) | Datum::Tuple(_) => (Kind::Record(Vec::new()), "a record"),
    };
    if matches!(
        (&*kind, &own),
        (Kind::Unknown, _) | (Kind::Integer, Kind::Float)
    ) {
        *kind = own;
    }
    match (kind, value) {
        (Kind::List(item, _), Datum::List(items)) => {
            for value in items {
                widen(item, value, conflicts);
            }
        }
        (Kind::Record(kinds), Datum::Record(members)) => widen_all(kinds, members, conflicts),
        (kind, _) if holds(kind, value) => {}
        (kind, _) => conflicts.push(Conflict {
            path: Vec::new(),
            found,
            expected: match kind {
                Kind::Record(_) => Kind::Record(Vec::new()),
                other => other.clone(),
            },
        }),
    }
}

pub(super) fn widen_all(
    kinds: &mut Vec<(String, Kind)>,
    members: &[Member],
    conflicts: &mut Vec<Conflict>,
) {
    for (usual, (name, value)) in members.iter().enumerate().take(MOST_MEMBERS) {
        let own = position(kinds, name, usual).unwrap_or(kinds.len());
        if own == kinds.len() && own < MOST_MEMBERS {
            kinds.push((name.to_string(), Kind::Unknown));
        }
        let before = conflicts.len();
        if let Some((_, kind)) = kinds.get_mut(own) {
            widen(kind, value, conflicts);
        }
        for conflict in &mut conflicts[before..] {
            conflict.path.insert(0, name.to_string());
        }
    }
}

/// Makes NaN of each null where `kinds` have a float. A member that is absent stays so.
pub(super) fn restore_nans(kinds: &[(String, Kind)], members: &mut [Member]) {
    fn restore(kind: &Kind, value: &mut Datum) {
        match (kind, value) {
            (Kind::Float, value @ Datum::Null) => *value = Datum::Double(f64::NAN),
            (Kind::List(item, _), Datum::List(items)) => {
                for value in items {
                    restore(item, value);
                }
            }
            (Kind::Record(kinds), Datum::Record(members)) => restore_nans(kinds, members),
            _ => {}
        }
    }
    for (usual, (name, value)) in members.iter_mut().enumerate() {
        if let Some(own) = position(kinds, name, usual) {
            restore(&kinds[own].1, value);
        }
    }
}

/// The column at the start of `path`, whose records have only the members on that path.
pub(super) fn array(
    kinds: &[(String, Kind)],
    path: &[String],
    events: &[Vec<Member>],
) -> Result<ArrayRef> {
    let value = |event| {
        let found = <[Member]>::iter(event).find(|(name, _)| *name == path[0]);
        found.map_or(&Datum::Null, |(_, value)| value)
    };
    let values: Vec<_> = events.iter().map(Vec::as_slice).map(value).collect();
    let build = |integers| tabulate::build(&values, &member_type(kinds, path, integers));
    let array = build(&DataType::Int64).or_else(|_| build(&DataType::UInt64));
    array.map_err(|problem| problem.in_field(&path[0]))
}

fn member_type(kinds: &[(String, Kind)], path: &[String], integers: &DataType) -> DataType {
    let own = position(kinds, &path[0], 0).map_or(&Kind::Unknown, |own| &kinds[own].1);
    datatype(own, &path[1..], integers)
}

fn datatype(kind: &Kind, path: &[String], integers: &DataType) -> DataType {
    match (kind, path) {
        (Kind::Bool, _) => DataType::Boolean,
        (Kind::Integer, _) => integers.clone(),
        (Kind::Float, _) => DataType::Float64,
        (Kind::Text, _) => DataType::Binary,
        (Kind::List(item, _), _) => DataType::new_list(datatype(item, path, integers), true),
        (Kind::Record(kinds), [name, ..]) => {
            let member = Field::new(name, member_type(kinds, path, integers), true);
            DataType::Struct(vec![member].into())
        }
        _ => DataType::Null,
    }
}
