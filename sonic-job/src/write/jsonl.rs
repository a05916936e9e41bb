//! Results as JSON Lines.

use std::io;

use serde::Serialize;
use sonic_client::Cores;

use super::appender::Appender;
use super::sink::Sink;
use crate::error::{FileError, cannot_write};
use crate::keep::Keep;
use crate::outcome::{Row, Stop};
use crate::product::Datum;
use crate::report::Console;
use crate::resume::{Fingerprint, State};

pub(super) struct JsonLines {
    /// `None` for stdout.
    pub(super) file: Option<Appender>,
    pub(super) keep: Vec<Keep>,
    pub(super) console: Console,
    pub(super) cores: Cores,
}

impl JsonLines {
    fn lines(&self, rows: Vec<Row>) -> Result<Vec<u8>, FileError> {
        let (_core, mut lines) = (self.cores.take(), Vec::new());
        for row in rows {
            if self.keep.is_empty() {
                append_line(&mut lines, &row.product);
            } else {
                append_line(&mut lines, &record(row, &self.keep)?);
            }
        }
        Ok(lines)
    }
}

/// The kept columns, and then the product's.
pub(super) fn record(row: Row, keep: &[Keep]) -> Result<Datum, FileError> {
    let mut all = Vec::new();
    for (index, Keep { name, column }) in keep.iter().enumerate() {
        let cannot_keep = |cause| FileError::KeptValue(column.clone(), cause);
        all.push((
            name.clone().into(),
            row.kept.value(index).map_err(cannot_keep)?,
        ));
    }
    all.extend(row.product.into_members());
    Ok(Datum::Record(all))
}

pub(super) fn append_line(lines: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(&mut *lines, value).expect("our own types have a JSON form");
    lines.push(b'\n');
}

impl Sink for JsonLines {
    fn write(&mut self, rows: Vec<Row>) -> Result<(), Stop> {
        let lines = self.lines(rows)?;
        if let Some(file) = &mut self.file {
            return Ok(file.append(&lines).map_err(cannot_write(&file.path))?);
        }
        match self.console.print(&lines) {
            // A shell sees what becomes of stdout's reader, but not of one that `--out` names.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(Stop::PipeClosed),
            printed => Ok(printed.map_err(FileError::Stdout)?),
        }
    }

    fn commit(&mut self) -> Result<Fingerprint, FileError> {
        (self.file.as_ref()).map_or(Ok(Fingerprint::default()), Appender::commit)
    }

    fn complete(&mut self, _: Option<&mut State>) -> Result<(), FileError> {
        self.file.as_ref().map_or(Ok(()), Appender::check_delivery)
    }
}
