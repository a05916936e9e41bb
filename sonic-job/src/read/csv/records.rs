//! Cuts CSV into records, one cell at a time.
//!
//! `csv_core` does the parsing. The reader of the crate `csv` around it has no limit on a record,
//! does not show a record's own text, and takes a quote that follows a blank for a letter.

use std::io::{self, BufRead, BufReader};

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::read::head::MAX_EVENT_BYTES;
use crate::read::open::Bytes;

/// The header or a row.
#[derive(Default)]
pub(super) struct Record {
    /// The line on which the record starts, from 1.
    pub(super) line: u64,
    /// The record as the file has it.
    pub(super) raw: Vec<u8>,
    /// The cells, one after another, without their quotes and the blanks around them.
    text: Vec<u8>,
    /// Where each cell ends in `text`. Cells beyond the most that were asked for are only counted.
    ends: Vec<usize>,
    pub(super) width: usize,
    /// The first cell whose quotes do not pair.
    pub(super) misquoted: Option<usize>,
    /// A record that is too long has no text.
    pub(super) too_long: bool,
}

impl Record {
    pub(super) fn cell(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.text[start..self.ends[index]]
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ends.len()).map(|index| self.cell(index))
    }

    /// pandas writes `""` for a row of one null, so that it is not taken for a blank line.
    pub(super) fn is_blank(&self) -> bool {
        self.text.is_empty() && self.width > 1 && self.misquoted.is_none() && !self.too_long
    }

    pub(super) fn spans_lines(&self) -> bool {
        memchr::memchr2(b'\n', b'\r', &self.raw).is_some()
    }

    /// Ends the cell that starts at these offsets, and whose raw form has no delimiter after it.
    fn end_cell(&mut self, raw_start: usize, raw_end: usize, start: usize) {
        let (raw, cell) = (&self.raw[raw_start..raw_end], &self.text[start..]);
        let quotes = |bytes| memchr::memchr_iter(b'"', bytes).count();
        if raw.starts_with(b"\"")
            && !(raw.trim_ascii_end().ends_with(b"\"") && quotes(raw) == 2 + 2 * quotes(cell))
        {
            self.misquoted.get_or_insert(self.width);
        }
        let blanks = raw.len() - raw.trim_ascii_end().len();
        self.text
            .truncate(start + cell.len().saturating_sub(blanks));
        self.width += 1;
    }
}

pub(super) struct Records {
    input: BufReader<Bytes>,
    parser: Reader,
    delimiter: u8,
    pub(super) lines: LineCount,
    /// The rest of a record that was too long is passed over only if the job goes on.
    unfinished: Option<u64>,
    scratch: Vec<u8>,
}

/// Counts lines that end in LF, CRLF or CR.
pub(super) struct LineCount {
    pub(super) line: u64,
    follows_return: bool,
}

impl LineCount {
    fn pass(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.line += u64::from(byte == b'\r' || (byte == b'\n' && !self.follows_return));
            self.follows_return = byte == b'\r';
        }
    }
}

impl Records {
    pub(super) fn new(input: Bytes, delimiter: u8) -> Self {
        Self {
            input: BufReader::with_capacity(128 << 10, input),
            parser: ReaderBuilder::new().delimiter(delimiter).build(),
            delimiter,
            lines: LineCount {
                line: 1,
                follows_return: false,
            },
            unfinished: None,
            scratch: vec![0; 16 << 10],
        }
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.input.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                filled => return Ok(filled?.first().copied()),
            }
        }
    }

    /// Passes over any of `blanks` that is not the delimiter, and tells whether more follows.
    fn skip(&mut self, blanks: &[u8]) -> io::Result<bool> {
        while let Some(byte) = self.peek()? {
            if byte == self.delimiter || !blanks.contains(&byte) {
                return Ok(true);
            }
            self.lines.pass(&[byte]);
            self.input.consume(1);
        }
        Ok(false)
    }

    /// Parses more of a cell. At the cell's end, gives whether that is the record's end too, and how
    /// many bytes mark it.
    fn advance(&mut self, record: &mut Record) -> io::Result<Option<(bool, usize)>> {
        self.peek()?;
        let input = self.input.buffer();
        let (result, read, written) = self.parser.read_field(input, &mut self.scratch);
        self.lines.pass(&input[..read]);
        record.raw.extend_from_slice(&input[..read]);
        record.text.extend_from_slice(&self.scratch[..written]);
        self.input.consume(read);
        Ok(match result {
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => None,
            ReadFieldResult::Field { record_end } => Some((record_end, read.min(1))),
            ReadFieldResult::End => Some((true, 0)),
        })
    }

    /// Passes over the rest of a record that is too long, which must end on its `line`.
    fn finish(&mut self, line: u64) -> io::Result<()> {
        while !matches!(self.advance(&mut Record::default())?, Some((true, _))) {
            if self.lines.line > line {
                return Err(endless(line));
            }
        }
        Ok(())
    }

    /// The next record, with `most` cells at most.
    pub(super) fn next(&mut self, most: usize) -> io::Result<Option<Record>> {
        if let Some(line) = self.unfinished.take() {
            self.finish(line)?;
        }
        if !self.skip(b" \t\r\n")? {
            return Ok(None);
        }
        let (line, mut record) = (self.lines.line, Record::default());
        record.line = line;
        let (mut raw_start, mut start) = (0, 0);
        loop {
            if let Some((is_last, mark)) = self.advance(&mut record)? {
                let raw_end = record.raw.len() - mark;
                record.end_cell(raw_start, raw_end, start);
                if record.width <= most {
                    record.ends.push(record.text.len());
                }
                if is_last {
                    record
                        .raw
                        .truncate(record.raw[..raw_end].trim_ascii_end().len().max(raw_start));
                    return Ok(Some(record));
                }
                self.skip(b" \t")?;
                (raw_start, start) = (record.raw.len(), record.text.len());
            }
            if record.raw.len() > MAX_EVENT_BYTES {
                if self.lines.line > line {
                    return Err(endless(line));
                }
                self.unfinished = Some(line);
                return Ok(Some(Record {
                    line,
                    too_long: true,
                    ..Record::default()
                }));
            }
        }
    }

    /// A record that [is blank](Record::is_blank), in place of one that was not worth keeping.
    pub(super) fn blank(&self, line: u64, width: usize) -> Record {
        let width = width.max(2);
        Record {
            line,
            raw: vec![self.delimiter; width - 1],
            ends: vec![0; width],
            width,
            ..Record::default()
        }
    }

    pub(super) fn is_unfinished(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Whether the next row has arrived, so that reading it would not wait.
    pub(super) fn has_arrived(&self) -> bool {
        let is_filler = |byte: &&u8| b" \t\r\n\"".contains(byte) || **byte == self.delimiter;
        let rest = self.input.buffer();
        let start = rest.iter().take_while(is_filler).count();
        let is_closed = |len| {
            memchr::memchr_iter(b'"', &rest[..start + len])
                .count()
                .is_multiple_of(2)
        };
        memchr::memchr2(b'\n', b'\r', &rest[start..]).is_some_and(is_closed)
    }
}

fn endless(line: u64) -> io::Error {
    let limit = MAX_EVENT_BYTES >> 20;
    io::Error::other(format!(
        "the row that starts on line {line} has not ended after {limit} MiB; close its quote"
    ))
}
