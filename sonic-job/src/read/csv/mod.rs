//! Events from CSV and TSV, one row an event.
//!
//! Rows are cut here. Any thread then writes a row out as JSON, and parses that as any event is.

mod dialect;
mod header;
mod records;
mod row;

use std::collections::VecDeque;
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
use super::{FormatError, Key, Result, Wanted};

pub(super) struct CsvText {
    records: Records,
    header: Arc<Header>,
    /// The next row that is not empty, once it has been read.
    ahead: Option<Record>,
    /// The lines of the rows of only empty cells that come before that.
    empty_rows: VecDeque<u64>,
    has_rows: bool,
    bytes_read: Arc<AtomicU64>,
    is_piped: bool,
}

impl CsvText {
    /// `promised` is the delimiter that the file's name promises, if it has such a name.
    pub(super) fn new(
        stream: ByteStream,
        promised: Option<u8>,
        keys: &[Key],
        wanted: &Wanted,
    ) -> Result<Self> {
        let (mut reader, mut head) = (BufReader::new(stream.reader), Vec::new());
        let dialect = Dialect::read(&mut reader, &mut head, promised.unwrap_or(b','))?;
        let input = Box::new(Cursor::new(head).chain(reader));
        let mut records = Records::new(input, dialect.delimiter);
        if dialect.has_hint {
            records.next(0)?;
        }
        let first = first_filled(&mut records)?.ok_or(FormatError::NoHeader)?;
        let names = header::names(&first)
            .map_err(|problem| FormatError::InLine(first.line, io::Error::other(problem)))?;
        let header =
            Header::new(names, &first, keys, wanted).map_err(|problem| match promised {
                Some(_) => FormatError::Header(first.line, problem),
                None => FormatError::NeitherJsonNorCsv(first.line, problem),
            })?;
        Ok(Self {
            records,
            header: Arc::new(header),
            ahead: None,
            empty_rows: VecDeque::new(),
            has_rows: false,
            bytes_read: stream.bytes_read,
            is_piped: stream.is_piped,
        })
    }

    /// Spreadsheets leave empty rows at the end of a file. Elsewhere, one may be an event of nulls.
    fn look_ahead(&mut self) -> io::Result<()> {
        while self.ahead.is_none() {
            match self.records.next(self.header.width())? {
                Some(record) if record.is_blank() => self.empty_rows.push_back(record.line),
                Some(record) => self.ahead = Some(record),
                None => {
                    self.empty_rows.clear();
                    break;
                }
            }
        }
        Ok(())
    }

    fn next_row(&mut self) -> io::Result<Option<Row>> {
        self.look_ahead()?;
        let width = self.header.width();
        let empty = (self.empty_rows.pop_front()).map(|line| self.records.blank(line, width));
        let Some(record) = empty.or_else(|| self.ahead.take()) else {
            return Ok(None);
        };
        let may_be_total =
            self.has_rows && width > 1 && record.cells().next().is_some_and(is_total);
        if may_be_total {
            self.look_ahead()?;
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

fn first_filled(records: &mut Records) -> io::Result<Option<Record>> {
    loop {
        match records.next(MAX_COLUMNS)? {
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
