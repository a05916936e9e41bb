//! Where an event came from, and what of the input goes along with it.

use std::borrow::Cow;
#[cfg(feature = "host")]
use std::ops::Range;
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
    /// The spot of a later row.
    #[cfg(feature = "host")]
    pub(super) fn after(self, rows: usize) -> Self {
        let line = self.line + rows as u64;
        Self { line, ..self }
    }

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

/// The envelopes of a task's events, of which there is at least one.
pub(crate) enum Envelopes {
    Each(Vec<Envelope>),
    #[cfg(feature = "host")]
    Rows(RowEnvelopes),
}

impl Envelopes {
    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Each(all) => all.len(),
            #[cfg(feature = "host")]
            Self::Rows(own) => own.rows.len(),
        }
    }

    pub(crate) fn first_spot(&self) -> Spot {
        match self {
            Self::Each(all) => all[0].spot,
            #[cfg(feature = "host")]
            Self::Rows(own) => own.first,
        }
    }

    pub(crate) fn into_each(self) -> Vec<Envelope> {
        match self {
            Self::Each(all) => all,
            #[cfg(feature = "host")]
            Self::Rows(own) => (0..own.rows.len()).map(|event| own.of(event)).collect(),
        }
    }
}

/// The envelopes of consecutive rows, which are made only if they are needed.
#[cfg(feature = "host")]
pub(crate) struct RowEnvelopes {
    pub(crate) table: Arc<crate::columnar::Table>,
    pub(crate) rows: Range<usize>,
    pub(super) first: Spot,
    /// The mark of the rows' piece.
    pub(super) mark: Mark,
    /// The table's rows in that piece, if their results depend on each other.
    pub(super) piece: Option<Range<usize>>,
    pub(super) keep_originals: bool,
    pub(super) memory: Option<Arc<OwnedSemaphorePermit>>,
}

#[cfg(feature = "host")]
impl RowEnvelopes {
    pub(crate) fn of(&self, event: usize) -> Envelope {
        let (row, mut mark) = (self.rows.start + event, self.mark);
        if let Some(piece) = self.piece.as_ref().filter(|piece| row + 1 < piece.end) {
            mark.into_piece = row + 1 - piece.start;
        }
        Envelope {
            spot: self.first.after(event),
            mark,
            kept: Kept::Row(Arc::clone(&self.table.kept), row),
            original: (self.keep_originals).then(|| Original::Row(Arc::clone(&self.table), row)),
            _memory: self.memory.clone(),
        }
    }
}
