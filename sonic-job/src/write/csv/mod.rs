//! Results as CSV or TSV.
//!
//! The header has to hold for every row, so rows go to a spool of JSON Lines, and the file is made
//! from the spool when the job has finished.

mod layout;
mod text;

use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::Path;

use sonic_client::{BoxError, Cores};

use self::layout::Layout;
use self::text::{Lines, push_json};
use super::appender::Appender;
use super::draft::Draft;
use super::sink::Sink;
use crate::error::{FileError, cannot_write};
use crate::json;
use crate::keep::Keep;
use crate::outcome::{Lack, Row, Stop};
use crate::product::Datum;
use crate::resume::{Fingerprint, State};

pub(super) struct Csv {
    pub(super) delimiter: u8,
    pub(super) draft: Draft,
    pub(super) spool: Appender,
    pub(super) keep: Vec<Keep>,
    pub(super) has_products: bool,
    /// Results that are not written, but that the header must hold.
    pub(super) examples: Vec<Datum>,
    pub(super) cores: Cores,
}

impl Csv {
    fn spooled(&self) -> Result<impl Iterator<Item = Result<Datum, BoxError>>, BoxError> {
        let lines = BufReader::new(File::open(&self.spool.path)?).lines();
        Ok(lines.map(|line| Ok(json::parse(&line?)?)))
    }

    fn layout(&self) -> Result<Layout, BoxError> {
        let kept = (self.keep.iter()).map(|keep| (keep.name.clone(), Layout::Unknown));
        let mut layout = Layout::Record(kept.collect());
        for example in &self.examples {
            // An example takes the form that the spool would give it.
            let mut line = String::new();
            push_json(&mut line, &Datum::Record(example.clone().into_members()));
            layout.include(&json::parse(&line)?);
        }
        for row in self.spooled()? {
            layout.include(&row?);
        }
        Ok(layout)
    }

    fn write_table(&self, path: &Path) -> Result<(), BoxError> {
        let mut layout = self.layout()?;
        let header: Vec<_> = layout.header().into_iter().map(Datum::Text).collect();
        let mut lines = Lines::new(BufWriter::new(File::create(path)?), self.delimiter);
        lines.write(&Vec::from_iter(&header))?;
        for row in self.spooled()? {
            let row = row?;
            let mut cells = Vec::with_capacity(header.len());
            layout.spread(&row, &mut cells);
            lines.write(&cells)?;
        }
        Ok(lines.out.flush()?)
    }
}

impl Sink for Csv {
    fn write(&mut self, rows: Vec<Row>) -> Result<(), Stop> {
        self.draft.require_open()?;
        let (core, mut lines) = (self.cores.take(), String::new());
        for row in rows {
            self.has_products |= !row.product.is_null();
            push_json(&mut lines, &super::jsonl::record(row, &self.keep)?);
            lines.push('\n');
        }
        drop(core);
        let appended = self.spool.append(lines.as_bytes());
        Ok(appended.map_err(cannot_write(&self.draft.out))?)
    }

    fn commit(&mut self) -> Result<Fingerprint, FileError> {
        self.spool.commit()
    }

    fn lacks_types(&mut self) -> bool {
        !self.draft.is_published && !self.has_products
    }

    /// Whether a list is spread over columns depends on the lengths of all that are seen.
    fn lacks_as_a_part(&self) -> Option<Lack> {
        (!self.draft.is_published).then_some(Lack::Products)
    }

    fn learn_rows(&mut self, rows: Vec<Row>) {
        self.has_products |= rows.iter().any(|row| !row.product.is_null());
        let record = |row| super::jsonl::record(row, &self.keep).ok();
        self.examples = rows.into_iter().filter_map(record).collect();
    }

    fn learn_types(&mut self, products: Vec<Datum>) {
        if products.is_empty() {
            let name = self.draft.out.display();
            tracing::warn!(
                "there is no result, so the header of {name} lacks the product's columns"
            );
        }
        self.examples.extend(products);
    }

    fn complete(&mut self, state: Option<&mut State>) -> Result<(), FileError> {
        self.draft.publish(state, |path, _| self.write_table(path))
    }
}
