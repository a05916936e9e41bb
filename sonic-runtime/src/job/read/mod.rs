//! Turns the job's inputs into one sequence of events.

mod ahead;
mod input;
#[cfg(feature = "parquet")]
mod parquet;
mod text;

use std::sync::Arc;

use flate2::Crc;

pub(super) use self::ahead::{Chunk, Parsed, parse_ahead, primed};
pub(super) use self::input::Input;

/// One open input.
trait Format: Send {
    /// Appends the next event's JSON to `text`.
    fn next(&mut self, text: &mut Vec<u8>) -> Result<Option<Record>, String>;

    /// Passes over up to `events` events without reading them, if it can. Returns how many.
    fn jump(&mut self, _events: u64) -> u64 {
        0
    }

    /// Whether the next event has arrived, so that reading it would not wait.
    fn has_arrived(&self) -> bool;

    /// How many of the file's bytes have been used.
    fn position(&self) -> u64;
}

struct Record {
    spot: Spot,
    /// Such an event has no text.
    too_long: bool,
}

/// Where in its input an event starts. All count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Spot {
    Line(u64),
    /// An array may have all its events on one line.
    Element {
        line: u64,
        number: u64,
    },
    #[cfg(feature = "parquet")]
    Row(u64),
}

/// How far the inputs had been read after some event.
#[derive(Clone, Copy, Default)]
pub(super) struct Mark {
    /// In bytes of all the files.
    pub(super) position: u64,
    /// Of the events that came through pipes, which cannot be checked in any other way.
    pub(super) piped_crc32: u32,
}

/// Where an event came from.
pub(super) struct Origin {
    pub(super) input: usize,
    spot: Spot,
    pub(super) mark: Mark,
    /// Empty unless bad events are kept.
    pub(super) text: Box<[u8]>,
    /// Its share of the memory that events may take.
    memory: Option<Arc<tokio::sync::OwnedSemaphorePermit>>,
}

impl Origin {
    /// The line, or the row.
    pub(super) fn line(&self) -> u64 {
        match self.spot {
            Spot::Line(line) | Spot::Element { line, .. } => line,
            #[cfg(feature = "parquet")]
            Spot::Row(row) => row,
        }
    }

    pub(super) fn place(&self, input: &Input) -> String {
        let name = input.name();
        match self.spot {
            Spot::Line(line) => format!("{name}:{line}"),
            Spot::Element { line, number } => format!("{name}:{line}: event {number}"),
            #[cfg(feature = "parquet")]
            Spot::Row(row) => format!("{name}: row {row}"),
        }
    }
}

/// The events of all inputs, as text.
pub(super) struct Records {
    inputs: Arc<[Input]>,
    current: usize,
    format: Option<Box<dyn Format>>,
    /// The size of the inputs before the current one.
    bytes_before: u64,
    piped: Crc,
}

impl Records {
    pub(super) fn new(inputs: Arc<[Input]>) -> Self {
        Self {
            inputs,
            current: 0,
            format: None,
            bytes_before: 0,
            piped: Crc::new(),
        }
    }

    pub(super) fn position(&self) -> u64 {
        self.bytes_before + self.format.as_ref().map_or(0, |format| format.position())
    }

    /// Passes over `events` events. Gives `None` if there are fewer.
    pub(super) fn skip(&mut self, mut events: u64) -> Result<Option<Mark>, String> {
        let mut text = Vec::new();
        while events > 0 {
            text.clear();
            if self.next(&mut text)?.is_none() {
                return Ok(None);
            }
            events -= 1;
            events -= self.format.as_mut().map_or(0, |format| format.jump(events));
        }
        Ok(Some(self.mark()))
    }

    fn mark(&self) -> Mark {
        Mark {
            position: self.position(),
            piped_crc32: self.piped.sum(),
        }
    }

    fn has_arrived(&self) -> bool {
        self.format
            .as_ref()
            .is_some_and(|format| format.has_arrived())
    }

    fn next(&mut self, text: &mut Vec<u8>) -> Result<Option<Record>, String> {
        let start = text.len();
        while let Some(input) = self.inputs.get(self.current) {
            let named = |problem| format!("{}: {problem}", input.name());
            let is_first = self.format.is_none();
            let format = match &mut self.format {
                Some(format) => format,
                unopened => unopened.insert(input.open().map_err(named)?),
            };
            if let Some(record) = format.next(text).map_err(named)? {
                if input.size().is_none() {
                    self.piped.update(&text[start..]);
                }
                return Ok(Some(record));
            }
            if is_first {
                // That is how a failed export looks.
                tracing::warn!("{} has no events", input.name());
            }
            self.bytes_before += input.size().unwrap_or(0);
            self.format = None;
            self.current += 1;
        }
        Ok(None)
    }
}
