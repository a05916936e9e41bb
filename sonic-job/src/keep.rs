//! The input columns that `--keep` copies into each result.

use sonic_text::{nearest, quoted};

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
#[derive(Clone)]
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

    /// Whether this is a pattern that is yet to be [expanded](expand), and has that column.
    pub(crate) fn matches(&self, column: &str) -> bool {
        is_pattern(&self.name) && self.name == self.column && matches(&self.column, column)
    }
}

/// A copy with a name of its own is one column.
pub(crate) fn is_pattern(written: &str) -> bool {
    written.contains(['*', '?']) && !written.contains('=')
}

/// Puts in the place of each pattern those of `columns` that it matches, unless it is one's name.
pub(crate) fn expand(written: &[String], columns: &[String]) -> Result<Vec<String>, BindError> {
    let mut all = Vec::new();
    for text in written {
        if !is_pattern(text) || columns.contains(text) {
            all.push(text.clone());
            continue;
        }
        let before = all.len();
        all.extend(columns.iter().filter(|own| matches(text, own)).cloned());
        if all.len() == before {
            return Err(BindError::NoMatch {
                pattern: quoted(text),
                nearest: nearest(text, columns.iter().map(String::as_str)),
            });
        }
    }
    Ok(all)
}

/// `*` is any text and `?` any character, but neither is a `/`. So a sub-branch, which has one name
/// with its parent's before a `/` and one without, matches once.
fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<_> = name.chars().collect();
    // Whether the pattern so far matches the name up to each place.
    let mut reached = vec![false; name.len() + 1];
    reached[0] = true;
    for wanted in pattern.chars() {
        if wanted == '*' {
            for (place, &found) in name.iter().enumerate() {
                reached[place + 1] |= reached[place] && found != '/';
            }
        } else {
            for (place, &found) in name.iter().enumerate().rev() {
                let fits = wanted == found || (wanted == '?' && found != '/');
                reached[place + 1] = reached[place] && fits;
            }
            reached[0] = false;
        }
    }
    reached[name.len()]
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
