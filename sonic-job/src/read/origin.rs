//! Where an event came from, and what of the input goes along with it.

use std::borrow::Cow;
use std::sync::Arc;

use tokio::sync::OwnedSemaphorePermit;

use super::Input;
#[cfg(feature = "parquet")]
use crate::columnar::Table;
use crate::keep::Kept;

/// Where in its input an event starts. All count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Spot {
    Line(u64),
    /// An array may have all its events on one line.
    Element {
        line: u64,
        number: u64,
    },
    #[cfg(feature = "parquet")]
    Row(u64),
}

/// Which input an event is in, and where. Places sort in the order of the input.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place(usize, Spot);

impl Place {
    pub(crate) fn within(self, inputs: &[Input]) -> String {
        self.1.within(&inputs[self.0])
    }
}

impl Spot {
    pub(super) fn within(self, input: &Input) -> String {
        let name = input.location.name();
        match self {
            Self::Line(line) => format!("{name}:{line}"),
            Self::Element { line, number } => format!("{name}:{line}: event {number}"),
            #[cfg(feature = "parquet")]
            Self::Row(row) => format!("{name}: row {row}"),
        }
    }
}

/// How far the inputs had been read after some event.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    /// In bytes of all the files.
    pub(crate) position: u64,
    /// Of the events that came through pipes, which cannot be checked in any other way.
    pub(crate) piped_crc32: u32,
}

pub(crate) struct Origin {
    pub(crate) input: usize,
    pub(super) spot: Spot,
    pub(crate) mark: Mark,
    pub(crate) kept: Kept,
    /// `None` unless bad events go to a rejects file.
    pub(super) original: Option<Original>,
    /// Its piece's share of the memory that events may take.
    pub(super) _memory: Arc<OwnedSemaphorePermit>,
}

pub(super) enum Original {
    Text(Box<[u8]>),
    #[cfg(feature = "parquet")]
    Row(Arc<Table>, usize),
}

impl Origin {
    /// The line, or the row.
    pub(crate) fn line(&self) -> u64 {
        match self.spot {
            Spot::Line(line) | Spot::Element { line, .. } => line,
            #[cfg(feature = "parquet")]
            Spot::Row(row) => row,
        }
    }

    pub(crate) fn place(&self, input: &Input) -> String {
        self.spot.within(input)
    }

    pub(crate) fn locate(&self) -> Place {
        Place(self.input, self.spot)
    }

    /// The event as the rejects file shows it. A row that has no JSON form is known by its number.
    pub(crate) fn as_reject(&self) -> Cow<'_, str> {
        match &self.original {
            None => "".into(),
            Some(Original::Text(text)) => String::from_utf8_lossy(text),
            #[cfg(feature = "parquet")]
            Some(Original::Row(table, row)) => {
                let text = table
                    .original(*row)
                    .ok()
                    .and_then(|row| serde_json::to_string(&row).ok());
                text.unwrap_or_default().into()
            }
        }
    }
}
