//! Tells from the start of a text whether it is JSON or a table, and what a `[` there opens.

use std::io::{self, BufRead, Read};

use serde::de::IgnoredAny;

use super::csv::is_header;
use super::{FormatError, Result};
use crate::event::{Field, Kind};
use crate::json;

pub(super) const MAX_EVENT_BYTES: usize = 256 << 20;
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A file with so many lines of something else at its start is not JSON with a bad line.
const PATIENCE: usize = 100;

pub(super) enum Format {
    Json {
        /// Whether `[` starts an event, and not an array of events.
        events_are_lists: bool,
    },
    Table,
}

/// `is_named_table` tells that the file's name promises CSV, which only an object belies.
///
/// The bytes that are read go into `head`. No more are read than it takes to tell, as a pipe may
/// be waiting for the first result.
pub(super) fn format(
    reader: &mut impl BufRead,
    head: &mut Vec<u8>,
    event: &Field,
    is_named_table: bool,
) -> Result<Format> {
    let mut text = Head { reader, head };
    let events_are_lists = match text.token()? {
        None | Some(b'{') => false,
        Some(b'[') if is_named_table && text.token()? == Some(b'{') => false,
        Some(_) if is_named_table => return Ok(Format::Table),
        Some(b'[') => !event.is_record() && text.holds_lists(event)?,
        Some(_) if text.has_json(event)? => false,
        Some(_) => return Ok(Format::Table),
    };
    Ok(Format::Json { events_are_lists })
}

pub(super) fn is_blank(byte: u8) -> bool {
    byte.is_ascii_whitespace() || BYTE_ORDER_MARK.contains(&byte)
}

struct Head<'a, R> {
    reader: &'a mut R,
    head: &'a mut Vec<u8>,
}

impl<R: BufRead> Head<'_, R> {
    /// The next byte that is not blank.
    fn token(&mut self) -> io::Result<Option<u8>> {
        let room = MAX_EVENT_BYTES.saturating_sub(self.head.len());
        for byte in self.reader.by_ref().bytes().take(room) {
            let byte = byte?;
            self.head.push(byte);
            if !is_blank(byte) {
                return Ok(Some(byte));
            }
        }
        Ok(None)
    }

    /// The rest of the line, or as much as fits into `most` bytes.
    fn line(&mut self, most: usize) -> io::Result<&[u8]> {
        let start = self.head.len();
        (self.reader.take(most as u64)).read_until(b'\n', self.head)?;
        Ok(&self.head[start..])
    }

    /// Whether JSON soon follows, once a line is seen to start with no bracket.
    fn has_json(&mut self, event: &Field) -> Result<bool> {
        let needs_bracket = event.is_record() || event.lists > 0;
        for line in 0..PATIENCE {
            let start = self.head.len().saturating_sub(1);
            self.line(1 << 20)?;
            // A write that was cut off can leave a run of zeros, but no other control bytes.
            if self.head[start..].iter().any(|byte| matches!(byte, 1..=8)) {
                return Err(FormatError::Unsupported("not text"));
            }
            if line == 0 && is_header(&self.head[start..], event) {
                break;
            }
            let is_value = !needs_bracket
                && json::text(&self.head[start..])
                    .and_then(json::parse::<IgnoredAny>)
                    .is_ok();
            if is_value || matches!(self.token()?, Some(b'{' | b'[')) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Compares the depth of the first list that has a value with that of the event's type. The
    /// first `[` has been read.
    fn holds_lists(&mut self, event: &Field) -> Result<bool> {
        let (mut depth, mut deepest, mut closed, mut has_value) = (1_usize, 1, 0, false);
        while deepest <= event.lists {
            match self.token()? {
                // `[]` alone is how a program writes no events.
                None => return Ok(has_value || closed > 1),
                Some(b'[') => depth += 1,
                Some(b']') if depth == 1 && has_value => return Ok(true),
                Some(b']') => depth = depth.saturating_sub(1),
                // Brackets within an object or a string say nothing about the depth.
                Some(b'{' | b'"') => return Ok(true),
                Some(other) => has_value |= other != b',',
            }
            deepest = deepest.max(depth);
            closed += usize::from(depth == 0);
        }
        if matches!(event.kind, Kind::Unknown) {
            self.holds_tensors(deepest)
        } else {
            Ok(false)
        }
    }

    /// A tensor may have any depth, but an array of events is the whole file. `depth` brackets
    /// have been read.
    fn holds_tensors(&mut self, mut depth: usize) -> Result<bool> {
        let mut first_value = self.token()?;
        while first_value == Some(b'[') {
            (depth, first_value) = (depth + 1, self.token()?);
        }
        if first_value == Some(b'{') {
            return Ok(false);
        }
        self.line(MAX_EVENT_BYTES)?;
        if !self.head.trim_ascii_end().ends_with(b"]") {
            return Ok(false);
        }
        let is_list = self.token()? == Some(b'[') || (depth == 1 && first_value != Some(b']'));
        if !is_list && depth > 1 {
            return Err(FormatError::Ambiguous);
        }
        Ok(is_list)
    }
}
