//! Cuts JSON text into events, without parsing them.

use std::io::{self, BufRead, BufReader};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use flate2::Crc;

use super::envelope::Unit;
use super::head::{BYTE_ORDER_MARK, MAX_EVENT_BYTES};
use super::open::{ByteStream, Bytes};
use super::{EventReader, FormatError, Key, Piece, Result};

/// A piece ends with the event that takes it past this size.
const PIECE_BYTES: usize = 64 << 10;

/// One event within a piece's text.
pub(crate) struct Span {
    pub(super) range: Range<usize>,
    pub(super) line: u64,
    pub(super) unit: Unit,
    /// Whether the event ends with its line, and not with its closing bracket.
    pub(super) is_line: bool,
    /// An event that is too long has no text.
    pub(super) too_long: bool,
    pub(super) piped_crc32: u32,
    /// The cells, if the text is a row of CSV and not JSON.
    pub(super) row: Option<super::csv::Row>,
}

/// A text that can be cut into events.
pub(super) trait Spans: Send + 'static {
    /// Appends the next event to `text`.
    fn cut(&mut self, text: &mut Vec<u8>, piped: &mut Crc) -> io::Result<Option<Span>>;

    /// Whether the next event has arrived, so that reading it would not wait.
    fn has_arrived(&self) -> bool;

    /// The line of the next byte.
    fn line(&self) -> u64;

    /// As [`EventReader::position`].
    fn position(&self) -> u64;
}

/// Gathers the events of a text into pieces.
pub(super) struct Pieces<S> {
    spans: S,
    /// What ended the last piece early.
    failure: Option<FormatError>,
}

pub(super) struct JsonText {
    reader: BufReader<Bytes>,
    bytes_read: Arc<AtomicU64>,
    is_piped: bool,
    arrangement: Arrangement,
    /// Whether `[` starts an event, and not an array of events.
    events_are_lists: bool,
    keys: Vec<Key>,
    /// The line of the next byte.
    line: u64,
    events: u64,
    /// The rest of an event that was too long is passed over only if the job goes on.
    unfinished: Option<Extent>,
}

#[derive(Clone, Copy, PartialEq)]
enum Arrangement {
    Unknown,
    Lines,
    /// Events that span lines, as `jq` prints them.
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
    pub(super) fn new(stream: ByteStream, events_are_lists: bool, keys: &[Key]) -> Self {
        Self {
            reader: BufReader::with_capacity(128 << 10, stream.reader),
            bytes_read: stream.bytes_read,
            is_piped: stream.is_piped,
            arrangement: Arrangement::Unknown,
            events_are_lists,
            keys: keys.to_vec(),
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
            match (byte, self.arrangement) {
                (b'\n', _) => self.line += 1,
                (b' ' | b'\t' | b'\r', _) | (b',', Arrangement::Array | Arrangement::Objects) => {}
                (b'[', Arrangement::Unknown | Arrangement::Objects) if !self.events_are_lists => {
                    self.arrangement = Arrangement::Array;
                }
                (b']', Arrangement::Array) => self.arrangement = Arrangement::Objects,
                (b']', Arrangement::Objects) => {
                    return Err(io::Error::other("`]` closes no array"));
                }
                // Files that were joined have a mark at the start of each.
                _ if BYTE_ORDER_MARK.contains(&byte) => {}
                _ => return Ok(true),
            }
            self.reader.consume(1);
        }
        if self.arrangement == Arrangement::Array {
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

    /// Whether the first line, a bracket alone, opens an indented event and is not just a bad line.
    fn opens_object(&mut self, line: &[u8]) -> io::Result<bool> {
        if !matches!(line.trim_ascii(), b"{" | b"[") || self.peek()?.is_none() {
            return Ok(false);
        }
        self.reader.consume(1);
        self.line += 1;
        Ok(matches!(self.peek()?, Some(b' ' | b'\t' | b'"')))
    }
}

impl Spans for JsonText {
    fn cut(&mut self, text: &mut Vec<u8>, piped: &mut Crc) -> io::Result<Option<Span>> {
        if let Some(mut extent) = self.unfinished.take() {
            self.read_to(&mut extent, |_| true)?;
        }
        if !self.seek_event()? {
            return Ok(None);
        }
        self.events += 1;
        let (start, line) = (text.len(), self.line);
        let value = Extent::Value(Brackets::default());
        let (unit, extent) = match self.arrangement {
            Arrangement::Unknown | Arrangement::Lines => (Unit::Line, Extent::Line),
            Arrangement::Objects => (Unit::Line, value),
            Arrangement::Array => (Unit::Element(self.events), value),
        };
        let mut fits = self.append(extent, text, start)?;
        if self.arrangement == Arrangement::Unknown {
            self.arrangement = Arrangement::Lines;
            if fits && self.opens_object(&text[start..])? {
                self.arrangement = Arrangement::Objects;
                text.push(b'\n');
                let inside = Brackets {
                    depth: 1,
                    ..Brackets::default()
                };
                fits = self.append(Extent::Value(inside), text, start)?;
            }
        }
        let own = if fits { &text[start..] } else { &[] };
        text.truncate(start + own.trim_ascii_end().len());
        if self.is_piped {
            piped.update(&text[start..]);
        }
        for key in &self.keys {
            key.add_to_json(text, start);
        }
        Ok(Some(Span {
            range: start..text.len(),
            line,
            unit,
            is_line: self.arrangement == Arrangement::Lines,
            too_long: !fits,
            piped_crc32: piped.sum(),
            row: None,
        }))
    }

    fn has_arrived(&self) -> bool {
        let rest = self.reader.buffer().trim_ascii_start();
        let has_line =
            || self.arrangement == Arrangement::Lines && memchr::memchr(b'\n', rest).is_some();
        self.unfinished.is_none() && (!self.is_piped || has_line())
    }

    fn line(&self) -> u64 {
        self.line
    }

    fn position(&self) -> u64 {
        self.bytes_read.load(Ordering::Relaxed)
    }
}

impl<S: Spans> Pieces<S> {
    pub(super) fn of(spans: S) -> Box<dyn EventReader> {
        let failure = None;
        Box::new(Self { spans, failure })
    }

    fn read(&mut self, text: &mut Vec<u8>, piped: &mut Crc) -> Result<Option<Span>> {
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        (self.spans.cut(text, piped)).map_err(|error| FormatError::InLine(self.spans.line(), error))
    }
}

impl<S: Spans> EventReader for Pieces<S> {
    fn is_text(&self) -> bool {
        true
    }

    fn next(&mut self, most: u64, text: &mut Vec<u8>, piped: &mut Crc) -> Result<Option<Piece>> {
        let Some(first) = self.read(text, piped)? else {
            return Ok(None);
        };
        let mut spans = vec![first];
        while (spans.len() as u64) < most && text.len() < PIECE_BYTES && self.spans.has_arrived() {
            match self.read(text, piped) {
                Ok(Some(span)) => spans.push(span),
                ended => {
                    self.failure = ended.err();
                    break;
                }
            }
        }
        Ok(Some(Piece::Text(spans)))
    }

    fn position(&self) -> u64 {
        self.spans.position()
    }
}
