//! Where an event came from, and what of the input goes along with it.

use std::borrow::Cow;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::InputFile;
use crate::keep::Kept;

/// Where an event starts. Spots sort in the order of the inputs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Spot {
    /// The position of the event's file among the inputs.
    pub(crate) input: usize,
    /// The line or the row, from 1.
    pub(crate) line: u64,
    pub(super) unit: Unit,
}

/// What an event is in its file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Unit {
    Line,
    /// An array may have all its events on one line, so they have numbers, from 1.
    Element(u64),
    Row,
}

impl Spot {
    /// The spot as messages give it.
    pub(crate) fn within(self, inputs: &[InputFile]) -> String {
        let (name, line) = (inputs[self.input].location.name(), self.line);
        match self.unit {
            Unit::Line => format!("{name}:{line}"),
            Unit::Element(number) => format!("{name}:{line}: event {number}"),
            Unit::Row => format!("{name}: row {line}"),
        }
    }
}

/// How far the inputs had been read after some event.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    /// The bytes of all the files so far.
    pub(crate) position: u64,
    /// The checksum of the events that came through pipes, which cannot be checked in another way.
    pub(crate) piped_crc32: u32,
    /// How many events of its piece are done with this one, if the rest of the piece depends on them.
    pub(crate) into_piece: usize,
}

/// What waits for an event's result.
pub(crate) struct Envelope {
    pub(crate) spot: Spot,
    pub(crate) mark: Mark,
    pub(crate) kept: Kept,
    /// `None` unless bad events go to a rejects file.
    pub(super) original: Option<Original>,
    /// The piece's share of the memory that events may take, if it was read ahead.
    pub(super) _memory: Option<Arc<OwnedSemaphorePermit>>,
}

pub(super) enum Original {
    Text(Box<[u8]>),
    #[cfg(feature = "parquet")]
    Row(Arc<crate::columnar::Table>, usize),
}

impl Envelope {
    /// The event as the rejects file shows it. A row that has no JSON form is known by its number.
    pub(crate) fn as_reject(&self) -> Cow<'_, str> {
        match &self.original {
            None => "".into(),
            Some(Original::Text(text)) => String::from_utf8_lossy(text),
            #[cfg(feature = "parquet")]
            Some(Original::Row(table, row)) => table.json(*row).unwrap_or_default().into(),
        }
    }
}
