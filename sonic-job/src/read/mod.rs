//! Turns the job's inputs into one stream of events.
//!
//! An [`EventReader`] is one open input. It hands out pieces in order, which costs little, and any
//! thread then decodes a piece while others take the next.

mod ahead;
#[cfg(feature = "parquet")]
pub(crate) mod arrow;
mod boundary;
mod decode;
mod envelope;
mod error;
mod file;
mod head;
mod open;
mod root;
mod shard;
mod text;

use std::ops::Range;
use std::sync::Arc;

use crate::settings::JobSettings;
use flate2::Crc;

pub(crate) use self::ahead::{STACK_BYTES, next_task, tasks_ahead};
pub(crate) use self::decode::{Divide, Task, Work};
pub(crate) use self::envelope::{Envelope, Mark, Spot};
pub(crate) use self::error::{FormatError, ReadError};
pub(crate) use self::file::{InputFile, Location};
pub(crate) use self::root::{Remote, Root, RootAccess, python_command};
pub(crate) use self::shard::Shard;
use crate::event::{BindError, Field};
use crate::keep::Keep;

/// What the job takes from its inputs.
pub(crate) struct Wanted {
    pub(crate) event: Field,
    /// Whether `--column` binds any field, which takes a walk of the event to find out.
    is_bound: bool,
    pub(crate) keep: Vec<Keep>,
    pub(crate) root: RootAccess,
}

impl Wanted {
    pub(crate) fn new(
        mut event: Field,
        settings: &JobSettings,
        root: RootAccess,
    ) -> Result<Arc<Self>, BindError> {
        for (field, column) in &settings.columns {
            event.bind(field, column)?;
        }
        Ok(Arc::new(Self {
            is_bound: event.is_bound(),
            event,
            keep: Keep::all(&settings.keep)?,
            root,
        }))
    }

    /// Each field from the column of its own name, and nothing else.
    pub(crate) fn unbound(event: Field) -> Arc<Self> {
        Arc::new(Self {
            event,
            is_bound: false,
            keep: Vec::new(),
            root: RootAccess::Unneeded,
        })
    }

    /// The `names` that the event or `keep` could need, whatever their types.
    pub(crate) fn candidates(&self, names: &[String]) -> Vec<String> {
        let Some(mut columns) = self.event.possible_columns() else {
            return names.to_vec();
        };
        columns.extend(self.keep.iter().map(|keep| keep.column.clone()));
        let wanted = names.iter().filter(|name| columns.contains(name));
        wanted.cloned().collect()
    }
}

/// One open input. `piped` is the checksum of what has come through pipes.
pub(crate) trait EventReader: Send {
    /// The next events, `most` or fewer. JSON goes into `text`, which is empty.
    fn next(
        &mut self,
        most: u64,
        text: &mut Vec<u8>,
        piped: &mut Crc,
    ) -> Result<Option<Piece>, FormatError>;

    /// Passes over `events` events, or all that are left. Returns how many.
    fn skip(&mut self, events: u64, piped: &mut Crc) -> Result<u64, FormatError> {
        let (mut text, mut left) = (Vec::new(), events);
        while left > 0
            && let Some(piece) = self.next(left, &mut text, piped)?
        {
            left -= piece.events();
            text.clear();
        }
        Ok(events - left)
    }

    /// How many of the file's bytes have been used.
    fn position(&self) -> u64;

    /// The types of the columns to keep, if the format has types.
    #[cfg(feature = "parquet")]
    fn kept_types(&self) -> &[arrow_schema::DataType] {
        &[]
    }

    /// The parts of the file that are read for these events, if that is not all of it.
    fn bytes_of(&self, _events: &Range<u64>) -> Option<Vec<Range<u64>>> {
        None
    }
}

/// Consecutive events of one input, not yet decoded. There is at least one.
pub(crate) enum Piece {
    Text(Vec<text::Span>),
    #[cfg(feature = "parquet")]
    Rows(arrow::Rows),
}

impl Piece {
    fn events(&self) -> u64 {
        match self {
            Self::Text(spans) => spans.len() as u64,
            #[cfg(feature = "parquet")]
            Self::Rows(rows) => rows.range.len() as u64,
        }
    }
}

/// The events of all inputs, one after another.
pub(crate) struct Events {
    inputs: Arc<[InputFile]>,
    wanted: Arc<Wanted>,
    current: usize,
    /// The current input, and how many of its events have been taken or passed over.
    open: Option<(Box<dyn EventReader>, u64)>,
    /// The job's share of the inputs before the current one.
    bytes_before: u64,
    /// How many of the job's events have been taken or passed over.
    passed: u64,
    piped: Crc,
}

impl Events {
    pub(crate) fn new(inputs: Arc<[InputFile]>, wanted: Arc<Wanted>) -> Self {
        Self {
            inputs,
            wanted,
            current: 0,
            open: None,
            bytes_before: 0,
            passed: 0,
            piped: Crc::new(),
        }
    }

    /// The events of a host's array.
    pub(crate) fn of_array(reader: Box<dyn EventReader>, wanted: Arc<Wanted>) -> Self {
        Self {
            open: Some((reader, 0)),
            ..Self::new([InputFile::whole(Location::Array)].into(), wanted)
        }
    }

    pub(crate) fn keep(&self) -> &[Keep] {
        &self.wanted.keep
    }

    pub(crate) fn inputs(&self) -> Arc<[InputFile]> {
        Arc::clone(&self.inputs)
    }

    pub(crate) fn mark(&self) -> Mark {
        let used = self.open.as_ref().map_or(0, |(reader, _)| {
            let share = &self.inputs[self.current].bytes;
            reader.position().clamp(share.start, share.end) - share.start
        });
        Mark {
            position: self.bytes_before + used,
            piped_crc32: self.piped.sum(),
        }
    }

    /// Passes over what is left of the job's first `events` events. Gives `None` if there are fewer.
    pub(crate) fn skip_to(&mut self, events: u64) -> Result<Option<Mark>, ReadError> {
        while let more @ 1.. = events.saturating_sub(self.passed) {
            let skipped = self.advance(|reader, left, piped| {
                let skipped = reader.skip(more.min(left), piped)?;
                Ok((skipped > 0).then_some((skipped, ())))
            })?;
            if skipped.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(self.mark()))
    }

    fn next(&mut self, most: u64, text: &mut Vec<u8>) -> Result<Option<Piece>, ReadError> {
        self.advance(|reader, left, piped| {
            let piece = reader.next(most.min(left), text, piped)?;
            Ok(piece.map(|piece| (piece.events(), piece)))
        })
    }

    /// Whether the next piece may have to be waited for.
    fn may_wait(&self) -> bool {
        let mut next = self.inputs.iter().skip(self.current).take(2);
        next.any(|input| input.location.size().is_none())
    }

    /// Takes a `step` in the first input that has events left, and counts those that it used.
    fn advance<T>(
        &mut self,
        mut step: impl FnMut(
            &mut dyn EventReader,
            u64,
            &mut Crc,
        ) -> Result<Option<(u64, T)>, FormatError>,
    ) -> Result<Option<T>, ReadError> {
        while let Some(input) = self.inputs.get(self.current) {
            let named = |error| input.location.explain(error);
            let (reader, used) = match &mut self.open {
                Some(open) => open,
                unopened => {
                    let mut reader = input.location.open(&self.wanted).map_err(named)?;
                    let used = reader.skip(input.events.start, &mut self.piped);
                    unopened.insert((reader, used.map_err(named)?))
                }
            };
            let left = input.events.end - *used;
            if left > 0
                && let Some((events, value)) =
                    step(&mut **reader, left, &mut self.piped).map_err(named)?
            {
                *used += events;
                self.passed += events;
                return Ok(Some(value));
            }
            if *used == 0 && left > 0 && !matches!(input.location, Location::Array) {
                // A failed export looks like this.
                tracing::warn!("{} has no events", input.location.name());
            }
            self.bytes_before += input.bytes.end - input.bytes.start;
            self.open = None;
            self.current += 1;
        }
        Ok(None)
    }
}
