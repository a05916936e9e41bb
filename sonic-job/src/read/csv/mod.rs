//! Events from CSV and TSV, one row an event.
//!
//! Rows are cut here. Any thread then writes a row out as JSON, and parses that as any event is.

mod dialect;
mod header;
mod records;
mod row;

use std::io::{self, BufReader, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Crc;

use self::dialect::Dialect;
pub(super) use self::dialect::is_header;
use self::header::{Header, MAX_COLUMNS};
use self::records::{Record, Records};
pub(super) use self::row::Row;
use super::envelope::Unit;
use super::open::ByteStream;
use super::text::{Span, Spans};
use super::{FormatError, Result, Wanted};

pub(super) struct CsvText {
    records: Records,
    header: Arc<Header>,
    /// A row that had to be read to tell that the one before it was not the last.
    ahead: Option<Record>,
    has_rows: bool,
    bytes_read: Arc<AtomicU64>,
    is_piped: bool,
}

impl CsvText {
    /// `promised` is the delimiter that the file's name promises, if it has such a name.
    pub(super) fn new(stream: ByteStream, promised: Option<u8>, wanted: &Wanted) -> Result<Self> {
        let (mut reader, mut head) = (BufReader::new(stream.reader), Vec::new());
        let dialect = Dialect::read(&mut reader, &mut head, promised.unwrap_or(b','))?;
        let input = Box::new(Cursor::new(head).chain(reader));
        let mut records = Records::new(input, dialect.delimiter);
        if dialect.has_hint {
            records.next(0)?;
        }
        let first = next_filled(&mut records, MAX_COLUMNS)?.ok_or(FormatError::NoHeader)?;
        let names = header::names(&first)
            .map_err(|problem| FormatError::InLine(first.line, io::Error::other(problem)))?;
        let header = Header::new(names, &first, wanted).map_err(|problem| match promised {
            Some(_) => FormatError::Header(first.line, problem),
            None => FormatError::NeitherJsonNorCsv(first.line, problem),
        })?;
        Ok(Self {
            records,
            header: Arc::new(header),
            ahead: None,
            has_rows: false,
            bytes_read: stream.bytes_read,
            is_piped: stream.is_piped,
        })
    }

    fn next_row(&mut self) -> io::Result<Option<Row>> {
        let width = self.header.names.len();
        let record = match self.ahead.take() {
            None => next_filled(&mut self.records, width)?,
            ahead => ahead,
        };
        let Some(record) = record else {
            return Ok(None);
        };
        let may_be_total =
            self.has_rows && width > 1 && record.cells().next().is_some_and(is_total);
        if may_be_total {
            self.ahead = next_filled(&mut self.records, width)?;
        }
        self.has_rows = true;
        Ok(Some(Row {
            header: Arc::clone(&self.header),
            record,
            is_total: may_be_total && self.ahead.is_none(),
        }))
    }
}

fn is_total(label: &[u8]) -> bool {
    let labels = ["total", "totals", "grand total"];
    (labels.iter()).any(|own| label.eq_ignore_ascii_case(own.as_bytes()))
}

fn next_filled(records: &mut Records, most: usize) -> io::Result<Option<Record>> {
    loop {
        match records.next(most)? {
            Some(record) if record.is_blank() => {}
            other => return Ok(other),
        }
    }
}

impl Spans for CsvText {
    fn cut(&mut self, text: &mut Vec<u8>, piped: &mut Crc) -> io::Result<Option<Span>> {
        let is_first = !self.has_rows;
        let Some(row) = self.next_row()? else {
            return Ok(None);
        };
        let start = text.len();
        text.extend_from_slice(&row.record.raw);
        if self.is_piped {
            if is_first {
                piped.update(self.header.names.join(",").as_bytes());
            }
            piped.update(&row.record.raw);
        }
        Ok(Some(Span {
            range: start..text.len(),
            line: row.record.line,
            unit: Unit::Line,
            is_line: true,
            too_long: row.record.too_long,
            piped_crc32: piped.sum(),
            row: Some(row),
        }))
    }

    fn has_arrived(&self) -> bool {
        !self.records.is_unfinished() && (!self.is_piped || self.records.has_arrived())
    }

    fn line(&self) -> u64 {
        self.records.lines.line
    }

    fn position(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }
}
