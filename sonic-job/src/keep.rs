//! The input columns that `--keep` copies into each result.

#[cfg(feature = "parquet")]
use std::sync::Arc;

use sonic_text::nearest;

#[cfg(feature = "parquet")]
use crate::columnar::KeptColumns;
use crate::datum::{Datum, Member};
use crate::event::Problem;
use crate::json;

/// The name of a product that is not a record, where it needs one.
pub(crate) const RESULT: &str = "result";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Keep {
    /// In the result.
    pub(crate) name: String,
    pub(crate) column: String,
}

/// One event's values of those columns.
pub(crate) enum Kept {
    /// Empty if the event could not be read.
    Values(Vec<Datum>),
    #[cfg(feature = "parquet")]
    Row(Arc<KeptColumns>, usize),
}

impl Keep {
    /// From `COLUMN` or `NAME=COLUMN`.
    pub(crate) fn all(written: &[String]) -> Result<Vec<Self>, String> {
        let mut all = Vec::<Self>::new();
        for text in written {
            let (name, column) = text.split_once('=').unwrap_or((text, text));
            match all.iter().find(|other| other.name == name) {
                None => all.push(Self {
                    name: name.to_owned(),
                    column: column.to_owned(),
                }),
                Some(other) if other.column == column => {}
                Some(_) => return Err(format!("--keep gives two columns the name `{name}`")),
            }
        }
        Ok(all)
    }

    pub(crate) fn missing<'a>(&self, columns: impl IntoIterator<Item = &'a str>) -> String {
        let near = nearest(&self.column, columns);
        format!("there is no column `{}` to keep; {near}", self.column)
    }
}

impl Kept {
    /// `seen` has the event's first members. Any others are read only as far as is needed.
    pub(crate) fn from_json<'a>(
        keep: &[Keep],
        event: &'a str,
        mut seen: Vec<json::Member<'a>>,
    ) -> Result<Self, Problem> {
        let mut values = Vec::with_capacity(keep.len());
        let mut members = json::members(event).skip(seen.len());
        for keep in keep {
            let text = loop {
                if let Some((_, text)) = seen.iter().find(|(key, _)| *key == keep.column) {
                    break *text;
                }
                let missing = || Problem::new(keep.missing(seen.iter().map(|(key, _)| &**key)));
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
            #[cfg(feature = "parquet")]
            Self::Row(columns, row) => columns.value(index, *row),
        }
    }

    /// If columns are kept, the product as a record that has none of their names.
    pub(crate) fn beside(&self, keep: &[Keep], product: Datum) -> Result<Datum, String> {
        if keep.is_empty() {
            return Ok(product);
        }
        let mut members = members(product);
        for (index, Keep { name, column }) in keep.iter().enumerate() {
            let Some(place) = members.iter().position(|(own, _)| own == name) else {
                continue;
            };
            let (_, own) = members.remove(place);
            if !self.value(index).is_ok_and(|kept| own.repeats(&kept)) {
                return Err(format!(
                    "the result has a `{name}` of its own, which differs from the column to keep; \
                     --keep NAME={column} copies that under another name"
                ));
            }
        }
        Ok(Datum::Record(members))
    }
}

/// The product's columns.
pub(crate) fn members(product: Datum) -> Vec<Member> {
    match product {
        Datum::Record(members) => members,
        Datum::Null => Vec::new(),
        other => vec![(RESULT.into(), other)],
    }
}
