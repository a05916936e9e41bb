//! The input columns that `--keep` copies into each result.

use crate::event::{BindError, Problem};
use crate::product::Datum;
use crate::{cell, json};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Keep {
    /// The name of the copy in the result.
    pub(crate) name: String,
    pub(crate) column: String,
}

/// One event's values of the columns to keep.
pub(crate) enum Kept {
    /// There are no values if the event could not be read.
    Values(Vec<Datum>),
    /// The text of cells of CSV.
    Cells(Vec<String>),
    #[cfg(feature = "parquet")]
    Row(std::sync::Arc<[crate::columnar::Column]>, usize),
}

/// A product and a column to keep have one name, and different values.
#[derive(Debug, thiserror::Error)]
#[error(
    "the result has a `{}` of its own, which differs from the column to keep; \
     --keep NAME={} copies that under another name", .0.name, .0.column
)]
pub(crate) struct NameClash(Keep);

impl Keep {
    /// Parses each `COLUMN` or `NAME=COLUMN`.
    pub(crate) fn all(written: &[String]) -> Result<Vec<Self>, BindError> {
        let mut all = Vec::<Self>::new();
        for text in written {
            let (name, column) = text.split_once('=').unwrap_or((text, text));
            match all.iter().find(|other| other.name == name) {
                None => all.push(Self {
                    name: name.to_owned(),
                    column: column.to_owned(),
                }),
                Some(other) if other.column == column => {}
                Some(_) => return Err(BindError::KeptTwice(name.to_owned())),
            }
        }
        Ok(all)
    }
}

impl Kept {
    /// `seen` has the event's first members. Any others are read only as far as is needed.
    pub(crate) fn from_json<'a>(
        keep: &[Keep],
        event: &'a str,
        mut seen: Vec<json::RawMember<'a>>,
    ) -> Result<Self, Problem> {
        let mut values = Vec::with_capacity(keep.len());
        let mut members = json::members(event).skip(seen.len());
        for keep in keep {
            let text = loop {
                if let Some((_, text)) = seen.iter().find(|(key, _)| *key == keep.column) {
                    break *text;
                }
                let keys = seen.iter().map(|(key, _)| &**key);
                let missing = || Problem::none_to_keep(&keep.column, keys);
                let member = members.next().ok_or_else(missing)??;
                seen.push(member);
            };
            values.push(json::parse(text)?);
        }
        Ok(Self::Values(values))
    }

    #[cfg_attr(
        not(feature = "parquet"),
        expect(clippy::unnecessary_wraps, reason = "only a column can fail")
    )]
    pub(crate) fn value(&self, index: usize) -> Result<Datum, Problem> {
        match self {
            Self::Values(values) => Ok(values.get(index).cloned().unwrap_or(Datum::Null)),
            Self::Cells(cells) => Ok(cell::copy(&cells[index])),
            #[cfg(feature = "parquet")]
            Self::Row(columns, row) => columns[index].value(*row),
        }
    }

    /// If columns are kept, the product as a record that has none of their names.
    pub(crate) fn beside(&self, keep: &[Keep], product: Datum) -> Result<Datum, NameClash> {
        if keep.is_empty() {
            return Ok(product);
        }
        let mut members = product.into_members();
        for (index, keep) in keep.iter().enumerate() {
            let Some(place) = members.iter().position(|(own, _)| *own == keep.name) else {
                continue;
            };
            let (_, own) = members.remove(place);
            let is_repeated = match self {
                Self::Cells(cells) => cell::could_give(&cells[index], &own),
                _ => self.value(index).is_ok_and(|kept| own.repeats(&kept)),
            };
            if !is_repeated {
                return Err(NameClash(keep.clone()));
            }
        }
        Ok(Datum::Record(members))
    }
}
