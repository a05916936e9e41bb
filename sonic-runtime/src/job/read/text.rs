//! Cuts JSON text into events, without parsing them.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Format, Record, Spot};

pub(super) const MAX_EVENT_BYTES: usize = 256 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) struct JsonText {
    reader: BufReader<Box<dyn Read + Send>>,
    bytes_read: Arc<AtomicU64>,
    is_piped: bool,
    layout: Layout,
    /// The line of the next byte.
    line: u64,
    events: u64,
    /// The rest of an event that was too long is passed over only if the job goes on.
    unfinished: Option<Extent>,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    Unknown,
    Lines,
    /// Objects that span lines, as `jq` prints them.
    Objects,
    /// Between the brackets of a top-level array.
    Array,
}

/// Finds the end of an event in one piece of text after another.
enum Extent {
    Line,
    Value(Brackets),
}

#[derive(Default)]
struct Brackets {
    depth: usize,
    in_string: bool,
    escaped: bool,
}

impl Extent {
    /// How much of `piece` belongs to the event, if it ends there.
    fn end(&mut self, piece: &[u8]) -> Option<usize> {
        match self {
            Self::Line => memchr::memchr(b'\n', piece),
            Self::Value(brackets) => brackets.end(piece),
        }
    }
}

impl Brackets {
    fn end(&mut self, piece: &[u8]) -> Option<usize> {
        for (index, &byte) in piece.iter().enumerate() {
            if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
                continue;
            }
            match (byte, self.depth) {
                (b'"', _) => self.in_string = true,
                (b'{' | b'[', _) => self.depth += 1,
                (b',' | b']', 0) => return Some(index),
                (b'}' | b']', 0 | 1) => return Some(index + 1),
                (b'}' | b']', _) => self.depth -= 1,
                _ => {}
            }
        }
        None
    }
}

impl JsonText {
    pub(super) fn new(
        reader: Box<dyn Read + Send>,
        bytes_read: Arc<AtomicU64>,
        is_piped: bool,
    ) -> Self {
        Self {
            reader: BufReader::with_capacity(128 << 10, reader),
            bytes_read,
            is_piped,
            layout: Layout::Unknown,
            line: 1,
            events: 0,
            unfinished: None,
        }
    }

    fn peek(&mut self) -> io::Result<Option<u8>> {
        loop {
            match self.reader.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                filled => return Ok(filled?.first().copied()),
            }
        }
    }

    /// Passes over what lies between events, and tells whether another follows.
    fn seek_event(&mut self) -> io::Result<bool> {
        while let Some(byte) = self.peek()? {
            match (byte, self.layout) {
                (b'\n', _) => self.line += 1,
                (b' ' | b'\t' | b'\r', _) | (b',', Layout::Array | Layout::Objects) => {}
                (b'[', Layout::Unknown | Layout::Objects) => self.layout = Layout::Array,
                (b']', Layout::Array) => self.layout = Layout::Objects,
                (b']', Layout::Objects) => return Err(io::Error::other("`]` closes no array")),
                // Files that were joined have a mark at the start of each.
                _ if BYTE_ORDER_MARK.contains(&byte) => {}
                _ => return Ok(true),
            }
            self.reader.consume(1);
        }
        if self.layout == Layout::Array {
            return Err(io::Error::other("the file ends before its array's `]`"));
        }
        Ok(false)
    }

    /// Reads to the event's end, unless `keep` refuses a piece. Tells whether it got there.
    fn read_to(
        &mut self,
        extent: &mut Extent,
        mut keep: impl FnMut(&[u8]) -> bool,
    ) -> io::Result<bool> {
        while self.peek()?.is_some() {
            let buffer = self.reader.buffer();
            let end = extent.end(buffer);
            let piece = &buffer[..end.unwrap_or(buffer.len())];
            if matches!(extent, Extent::Value(_)) {
                self.line += memchr::memchr_iter(b'\n', piece).count() as u64;
            }
            let (len, kept) = (piece.len(), keep(piece));
            self.reader.consume(len);
            if end.is_some() || !kept {
                return Ok(end.is_some());
            }
        }
        Ok(true)
    }

    /// Appends up to the event's end, and tells whether it was within the limit.
    fn append(&mut self, mut extent: Extent, text: &mut Vec<u8>, start: usize) -> io::Result<bool> {
        let mut fits = true;
        let ended = self.read_to(&mut extent, |piece| {
            fits = text.len() - start + piece.len() <= MAX_EVENT_BYTES;
            if fits {
                text.extend_from_slice(piece);
            }
            fits
        })?;
        self.unfinished = (!ended).then_some(extent);
        Ok(fits)
    }

    /// Whether the first line, `{` alone, opens an indented object and is not just a bad line.
    fn opens_object(&mut self, line: &[u8]) -> io::Result<bool> {
        if line.trim_ascii() != b"{" || self.peek()?.is_none() {
            return Ok(false);
        }
        self.reader.consume(1);
        self.line += 1;
        Ok(matches!(self.peek()?, Some(b' ' | b'\t' | b'"')))
    }

    fn read(&mut self, text: &mut Vec<u8>) -> io::Result<Option<Record>> {
        if let Some(mut extent) = self.unfinished.take() {
            self.read_to(&mut extent, |_| true)?;
        }
        if !self.seek_event()? {
            return Ok(None);
        }
        self.events += 1;
        let (start, line, number) = (text.len(), self.line, self.events);
        let (spot, extent) = match self.layout {
            Layout::Unknown | Layout::Lines => (Spot::Line(line), Extent::Line),
            Layout::Objects => (Spot::Line(line), Extent::Value(Brackets::default())),
            Layout::Array => (
                Spot::Element { line, number },
                Extent::Value(Brackets::default()),
            ),
        };
        let mut fits = self.append(extent, text, start)?;
        if self.layout == Layout::Unknown {
            self.layout = Layout::Lines;
            if fits && self.opens_object(&text[start..])? {
                self.layout = Layout::Objects;
                text.push(b'\n');
                let inside = Brackets {
                    depth: 1,
                    ..Brackets::default()
                };
                fits = self.append(Extent::Value(inside), text, start)?;
            }
        }
        let len = if fits {
            text[start..].trim_ascii_end().len()
        } else {
            0
        };
        text.truncate(start + len);
        Ok(Some(Record {
            spot,
            too_long: !fits,
        }))
    }
}

impl Format for JsonText {
    fn next(&mut self, text: &mut Vec<u8>) -> Result<Option<Record>, String> {
        self.read(text)
            .map_err(|error| format!("line {}: {error}", self.line))
    }

    fn has_arrived(&self) -> bool {
        let rest = self.reader.buffer().trim_ascii_start();
        let has_line = || self.layout == Layout::Lines && memchr::memchr(b'\n', rest).is_some();
        self.unfinished.is_none() && (!self.is_piped || has_line())
    }

    fn position(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }
}
