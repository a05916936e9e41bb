//! An event's results, in a form that any output can write.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use serde::ser::{Error, Serialize, SerializeSeq, SerializeStruct, Serializer};
use sonic_schema::recipe::{Kind, Output};

use crate::column::{Column, Span, Values, to_float};
use crate::elements::single;

/// How one result is written.
pub(crate) struct Format {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) is_single: bool,
}

impl Format {
    pub(crate) fn of(result: &Output) -> Self {
        // Serde wants the names of fields for good. A program that asks again and again does not grow.
        static NAMES: Mutex<BTreeSet<&'static str>> = Mutex::new(BTreeSet::new());
        let mut names = NAMES.lock().unwrap_or_else(PoisonError::into_inner);
        let known = names.get(&*result.name).copied();
        let name = known.unwrap_or_else(|| result.name.clone().leak());
        names.insert(name);
        Self {
            name,
            kind: result.kind.clone(),
            is_single: result.is_single,
        }
    }

    /// A column of one made-up value of the result's type.
    pub(crate) fn example(&self) -> Column {
        fn of(kind: &Kind) -> Column {
            Column::from(match kind {
                Kind::Bool => Values::Bool([false].into()),
                Kind::Integer | Kind::Float => Values::Integer([0].into()),
                Kind::Text => Values::Text([bytes::Bytes::new()].into()),
                Kind::List(item, len) => {
                    Values::Tuple(1, vec![of(item); len.unwrap_or(1).min(1 << 16)].into())
                }
                _ => Values::Null(1),
            })
        }
        of(&self.kind)
    }
}

/// One event's results, as a struct with a field for each.
pub struct Answer<'a> {
    pub(crate) formats: &'a [Format],
    /// For each result, its value for each entry.
    pub(crate) columns: &'a [Column],
    /// The event's entries.
    pub(crate) entries: Span,
    /// With `each`: how many items its list has, and where each entry's is among them.
    pub(crate) items: Option<(usize, &'a [i128])>,
}

impl Serialize for Answer<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_struct("Results", self.formats.len())?;
        for (position, format) in self.formats.iter().enumerate() {
            record.serialize_field(format.name, &Field(self, position))?;
        }
        record.end()
    }
}

/// The result at a position.
struct Field<'a>(&'a Answer<'a>, usize);

impl Serialize for Field<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(answer, position) = *self;
        let format = &answer.formats[position];
        let cell = |row| Cell {
            column: &answer.columns[position],
            row,
            kind: &format.kind,
            format,
        };
        let mut entries = answer.entries.range().peekable();
        let Some((len, positions)) = answer.items else {
            return entries.next().map(cell).serialize(serializer);
        };
        let mut list = serializer.serialize_seq(Some(len))?;
        for item in 0..len {
            list.serialize_element(
                &entries
                    .next_if(|&entry| positions[entry] == item as i128)
                    .map(cell),
            )?;
        }
        list.end()
    }
}

#[derive(Clone, Copy)]
struct Cell<'a> {
    column: &'a Column,
    row: usize,
    kind: &'a Kind,
    format: &'a Format,
}

impl Cell<'_> {
    fn float<S: Serializer>(&self, float: f64, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.format.is_single {
            serializer.serialize_f64(float)
        } else if single(float).is_finite() == float.is_finite() {
            serializer.serialize_f32(single(float))
        } else {
            Err(S::Error::custom(format!(
                "{float:?} is too large for the 32 bits that the model's outputs have"
            )))
        }
    }

    fn integer<S: Serializer>(&self, integer: i128, serializer: S) -> Result<S::Ok, S::Error> {
        match (self.kind, i64::try_from(integer)) {
            (Kind::Float, _) => self.float(to_float(integer), serializer),
            (_, Ok(integer)) => serializer.serialize_i64(integer),
            _ => serializer.serialize_u64(integer.try_into().map_err(S::Error::custom)?),
        }
    }
}

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kind = match self.kind {
            Kind::List(item, _) => item,
            other => other,
        };
        let item = |column, row| Self {
            column,
            row,
            kind,
            ..*self
        };
        match &self.column.values {
            _ if self.column.is_null(self.row) => serializer.serialize_none(),
            Values::Bool(all) if *self.kind == Kind::Bool => {
                serializer.serialize_bool(all[self.row])
            }
            Values::Bool(all) => self.integer(all[self.row].into(), serializer),
            Values::Small(all) => self.integer(all[self.row].into(), serializer),
            Values::Integer(all) => self.integer(all[self.row], serializer),
            Values::Float(all) => self.float(all[self.row], serializer),
            Values::Text(all) => match str::from_utf8(&all[self.row]) {
                Ok(text) => serializer.serialize_str(text),
                Err(_) => serializer.serialize_bytes(&all[self.row]),
            },
            Values::List(spans, items) => {
                serializer.collect_seq(spans[self.row].range().map(|row| item(items, row)))
            }
            Values::Tuple(_, parts) => {
                serializer.collect_seq(parts.iter().map(|part| item(part, self.row)))
            }
            Values::Null(_) | Values::Record(_) | Values::Stored(_) => serializer.serialize_none(),
        }
    }
}
