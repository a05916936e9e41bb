//! A row on a reader's thread, where it becomes the JSON text of an event.

use std::sync::Arc;

use sonic_text::{count, quoted};

use super::header::Header;
use super::records::Record;
use crate::cell;
use crate::event::{Problem, Result};
use crate::json::{self, MISSING};
use crate::keep::Kept;

pub(crate) struct Row {
    pub(super) header: Arc<Header>,
    pub(super) record: Record,
    /// Whether this is the last row, and is labelled as a spreadsheet's total is.
    pub(super) is_total: bool,
}

impl Row {
    /// The names of all the file's columns.
    pub(crate) fn names(&self) -> &[String] {
        &self.header.names
    }

    /// Fails unless the row has one cell for each column.
    fn check(&self) -> Result<()> {
        let (Record { width, .. }, names) = (&self.record, self.names());
        let names = &names[..self.header.width()];
        if let Some(position) = self.record.misquoted {
            let name = names.get(position).map(|name| quoted(name));
            return Err(misquoted(
                &name.unwrap_or_else(|| format!("{}", position + 1)),
            ));
        }
        if self.has_gap() {
            return Err(Problem::new(
                "the row has a run of zero bytes, as a crash leaves in the place of text",
            ));
        }
        if self.record.is_blank() {
            return Err(Problem::new(
                "the row has only empty cells; remove it, or if it is an event, add a column that numbers the rows",
            ));
        }
        let cure = match names.get(*width) {
            _ if *width == names.len() => return Ok(()),
            Some(name) => format!(
                "give it a cell for {} too, which may be empty",
                quoted(name)
            ),
            None => {
                "put quotes around a cell that holds the delimiter, and write numbers as in 1234.5"
                    .to_owned()
            }
        };
        let (found, wanted) = (count(*width, "cell"), names.len());
        Err(Problem::new(format!(
            "the row has {found}, but the header has {wanted}; {cure}"
        )))
    }

    /// Whether a block of the disk was never written. A few zeros are only a cell's padding.
    fn has_gap(&self) -> bool {
        let raw = &self.record.raw;
        raw.contains(&0) && memchr::memmem::find(raw, &[0; 512]).is_some()
    }

    /// Whether a gap or a misplaced quote may have joined several rows into this one.
    pub(crate) fn may_hold_others(&self) -> bool {
        self.has_gap() || (self.record.spans_lines() && self.check().is_err())
    }

    fn read<T>(&self, position: usize, read: impl FnOnce(&str) -> Result<T>) -> Result<T> {
        let value = match position.checked_sub(self.header.width()) {
            Some(key) => read(&self.header.keys[key]),
            None => json::text(self.record.cell(position)).and_then(read),
        };
        value.map_err(|problem| {
            let name = quoted(&self.header.names[position]);
            Problem::new(format!("column {name}: {problem}"))
        })
    }

    /// The needed columns as an event, in which an empty cell is [`MISSING`].
    pub(crate) fn json(&self) -> Result<String> {
        self.check()?;
        if self.is_total {
            return Err(Problem::new(
                "the last row looks like a total of the others; remove it, or move it up if it is an event",
            ));
        }
        let is_record = !self.header.is_one_value;
        let mut json = String::with_capacity(2 * self.record.raw.len());
        json.extend(is_record.then_some('{'));
        for needed in &self.header.needed {
            if is_record {
                json.extend([if json.len() == 1 { "" } else { "," }, &needed.key, ":"]);
            }
            self.read(needed.position, |text| {
                match text {
                    "" => json.push_str(MISSING),
                    _ if needed.is_text => cell::push_text(&mut json, text),
                    _ => cell::push_value(&mut json, text)?,
                }
                Ok(())
            })?;
        }
        json.extend(is_record.then_some('}'));
        Ok(json)
    }

    pub(crate) fn kept(&self) -> Result<Kept> {
        self.check()?;
        let copy = |&position: &usize| self.read(position, |text| Ok(text.to_owned()));
        let cells: Result<_> = self.header.kept.iter().map(copy).collect();
        cells.map(Kept::Cells)
    }
}

pub(super) fn misquoted(column: &str) -> Problem {
    Problem::new(format!(
        "column {column}: the cell starts with a quote, but does not end with its closing one; \
         close it, and write a quote within a cell twice"
    ))
}
