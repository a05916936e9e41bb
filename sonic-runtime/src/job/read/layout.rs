//! Tells from the start of a text whether it is JSON, and what a `[` there opens.

use std::io::{self, BufRead, Read};

use super::open::unreadable;
use crate::job::event::{Field, Kind};

pub(super) const MAX_EVENT_BYTES: usize = 256 << 20;
pub(super) const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A file with so many lines of something else at its start is not JSON with a bad line.
const PATIENCE: usize = 100;

/// Whether the events are themselves lists, and so not inside an array of events.
///
/// What it reads goes into `head`. That is no more than it takes to tell, as a pipe may be waiting
/// for the first result.
pub(super) fn events_are_lists(
    reader: &mut impl BufRead,
    head: &mut Vec<u8>,
    event: &Field,
) -> io::Result<bool> {
    let mut text = Head { reader, head };
    let is_record = event.lists == 0 && matches!(event.kind, Kind::Record(_));
    match text.token()? {
        None | Some(b'{') => Ok(false),
        Some(b'[') if is_record => Ok(false),
        Some(b'[') => text.holds_lists(event),
        Some(_) => {
            let needs_bracket = is_record || event.lists > 0;
            text.require_json(needs_bracket).map(|()| false)
        }
    }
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
            if !byte.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(&byte) {
                return Ok(Some(byte));
            }
        }
        Ok(None)
    }

    /// The rest of the line, or as much as fits into `most` bytes.
    fn line(&mut self, most: usize) -> io::Result<&[u8]> {
        let start = self.head.len();
        self.reader
            .by_ref()
            .take(most as u64)
            .read_until(b'\n', self.head)?;
        Ok(&self.head[start..])
    }

    /// After a first line that starts with no bracket.
    fn require_json(&mut self, needs_bracket: bool) -> io::Result<()> {
        for _ in 0..PATIENCE {
            self.line(1 << 20)?;
            // A write that was cut off can leave a run of zeros, but no other control bytes.
            if self.head.iter().any(|byte| matches!(byte, 1..=8)) {
                return Err(unreadable("not text"));
            }
            if !needs_bracket || matches!(self.token()?, Some(b'{' | b'[')) {
                return Ok(());
            }
        }
        Err(unreadable("text that is not JSON, such as CSV"))
    }

    /// After the first `[`: compares the depth of the first value with that of the event's type.
    fn holds_lists(&mut self, event: &Field) -> io::Result<bool> {
        let (mut depth, mut deepest, mut closed) = (1_usize, 1, 0);
        let first_value = loop {
            match self.token()? {
                Some(b'[') => depth += 1,
                Some(b']') => depth = depth.saturating_sub(1),
                Some(b',') => continue,
                other => break other,
            }
            deepest = deepest.max(depth);
            closed += usize::from(depth == 0);
        };
        match first_value {
            // `[]` alone is how a program writes no events.
            None => Ok(closed > 1),
            Some(_) if deepest <= event.lists => Ok(true),
            Some(b'{') => Ok(false),
            // A tensor's depth is not known, but an array of events is the whole file.
            Some(_) if matches!(event.kind, Kind::Unknown) => {
                let is_whole = self.line(MAX_EVENT_BYTES)?.trim_ascii_end().ends_with(b"]");
                Ok(is_whole && (deepest == 1 || self.token()? == Some(b'[')))
            }
            Some(_) => Ok(false),
        }
    }
}
