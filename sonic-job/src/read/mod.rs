//! Turns the job's inputs into one sequence of events.
//!
//! A [`Source`] is one open input. It hands out pieces in order, which costs little, and any
//! thread then decodes a piece while others take the next.

mod ahead;
#[cfg(feature = "parquet")]
mod batches;
mod boundary;
mod decode;
#[cfg(feature = "parquet")]
mod guard;
#[cfg(feature = "host")]
pub(crate) mod hosted;
mod input;
#[cfg(feature = "parquet")]
mod ipc;
mod layout;
mod open;
mod origin;
#[cfg(feature = "parquet")]
mod parquet;
mod shard;
mod text;

use std::ops::Range;
use std::sync::Arc;

use flate2::Crc;

pub(crate) use self::ahead::{STACK_BYTES, next_task, tasks_ahead};
pub(crate) use self::decode::{Divide, Task, Work};
#[cfg(feature = "parquet")]
pub(crate) use self::guard::unwinding;
pub(crate) use self::input::{Input, Location};
pub(crate) use self::origin::{Mark, Origin, Place};
pub(crate) use self::shard::Shard;
#[cfg(feature = "parquet")]
use crate::columnar::Table;
use crate::event::Field;
use crate::keep::Keep;
use crate::root::Root;
#[cfg(feature = "parquet")]
use sonic_client::Cores;
use sonic_client::settings_file::JobSettings;

/// What the job takes from its inputs.
pub(crate) struct Wanted {
    pub(crate) event: Field,
    /// Whether `--column` binds any of its fields, which takes a walk of its type to find out.
    is_bound: bool,
    pub(crate) keep: Vec<Keep>,
    /// What reads ROOT files, or else the command that would.
    pub(crate) root: Result<Arc<dyn Root>, String>,
}

impl Wanted {
    pub(crate) fn new(
        mut event: Field,
        settings: &JobSettings,
        root: Result<Arc<dyn Root>, String>,
    ) -> Result<Arc<Self>, String> {
        for (field, column) in &settings.columns {
            (event.bind(field, column))
                .map_err(|why| format!("cannot bind the column `{column}`: {why}"))?;
        }
        let keep = Keep::all(&settings.keep)?;
        Ok(Arc::new(Self {
            is_bound: event.is_bound(),
            event,
            keep,
            root,
        }))
    }

    /// Each field from the column of its own name, and nothing else.
    pub(crate) fn unbound(event: Field) -> Arc<Self> {
        Arc::new(Self {
            event,
            is_bound: false,
            keep: Vec::new(),
            root: Err(String::new()),
        })
    }
}

/// One open input. `piped` is the checksum of what has come through pipes.
pub(crate) trait Source: Send {
    /// The next events, `most` or fewer. JSON goes into `text`, which is empty.
    fn next(
        &mut self,
        most: u64,
        text: &mut Vec<u8>,
        piped: &mut Crc,
    ) -> Result<Option<Piece>, String>;

    /// Passes over `events` events, or all that are left. Returns how many.
    fn skip(&mut self, events: u64, piped: &mut Crc) -> Result<u64, String>;

    /// How many of the file's bytes have been used.
    fn position(&self) -> u64;

    /// Those of the columns to keep, if the format has types.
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
    Rows(Rows),
}

#[cfg(feature = "parquet")]
pub(crate) struct Rows {
    /// How many of the input's rows come before them.
    before: u64,
    /// Where they are in the table.
    range: Range<usize>,
    /// About how much memory they take.
    bytes: usize,
    #[expect(clippy::type_complexity, reason = "an alias would only hide it")]
    table: Box<dyn FnOnce(&Cores) -> Result<Arc<Table>, String> + Send>,
}

/// A piece has about this much memory, so that it stays in a core's cache, and at most these rows.
#[cfg(feature = "parquet")]
fn rows_per_piece(row_bytes: usize) -> usize {
    ((1 << 20) / row_bytes.max(1)).clamp(1, 256)
}

/// About how far into a file of `size` bytes and `rows` rows a row is.
#[cfg(feature = "parquet")]
fn position_of(row: u64, rows: u64, size: u64) -> u64 {
    let done = u128::from(size) * u128::from(row) / u128::from(rows.max(1));
    done.try_into().unwrap_or(size)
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

/// The inputs, one after another.
pub(crate) struct Sequence {
    inputs: Arc<[Input]>,
    wanted: Arc<Wanted>,
    current: usize,
    /// The current input, and how many of its events have been taken or passed over.
    open: Option<(Box<dyn Source>, u64)>,
    /// The job's share of the inputs before the current one.
    bytes_before: u64,
    /// How many of the job's events have been taken or passed over.
    passed: u64,
    piped: Crc,
    /// Whether an input with no events is usual.
    may_be_empty: bool,
}

impl Sequence {
    pub(crate) fn new(inputs: Arc<[Input]>, wanted: Arc<Wanted>) -> Self {
        Self {
            inputs,
            wanted,
            current: 0,
            open: None,
            bytes_before: 0,
            passed: 0,
            piped: Crc::new(),
            may_be_empty: false,
        }
    }

    /// The events of a source that is open already.
    #[cfg(feature = "host")]
    pub(crate) fn of_source(name: &str, source: Box<dyn Source>, wanted: Arc<Wanted>) -> Self {
        let location = Location::Remote {
            url: name.into(),
            file: super::root::Remote::default(),
        };
        Self {
            open: Some((source, 0)),
            may_be_empty: true,
            ..Self::new([Input::whole(location)].into(), wanted)
        }
    }

    pub(crate) fn keep(&self) -> &[Keep] {
        &self.wanted.keep
    }

    pub(crate) fn inputs(&self) -> Arc<[Input]> {
        Arc::clone(&self.inputs)
    }

    pub(crate) fn mark(&self) -> Mark {
        let used = self.open.as_ref().map_or(0, |(source, _)| {
            let share = &self.inputs[self.current].bytes;
            source.position().clamp(share.start, share.end) - share.start
        });
        Mark {
            position: self.bytes_before + used,
            piped_crc32: self.piped.sum(),
        }
    }

    /// Passes over what is left of the job's first `events` events. Gives `None` if there are fewer.
    pub(crate) fn skip_to(&mut self, events: u64) -> Result<Option<Mark>, String> {
        while let more @ 1.. = events.saturating_sub(self.passed) {
            let skipped = self.advance(|source, left, piped| {
                let skipped = source.skip(more.min(left), piped)?;
                Ok((skipped > 0).then_some((skipped, ())))
            })?;
            if skipped.is_none() {
                return Ok(None);
            }
        }
        Ok(Some(self.mark()))
    }

    fn next(&mut self, most: u64, text: &mut Vec<u8>) -> Result<Option<Piece>, String> {
        self.advance(|source, left, piped| {
            let piece = source.next(most.min(left), text, piped)?;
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
        mut step: impl FnMut(&mut dyn Source, u64, &mut Crc) -> Result<Option<(u64, T)>, String>,
    ) -> Result<Option<T>, String> {
        while let Some(input) = self.inputs.get(self.current) {
            let named = |problem| input.location.explain(problem);
            let (source, used) = match &mut self.open {
                Some(open) => open,
                unopened => {
                    let mut source = input.location.open(&self.wanted).map_err(named)?;
                    let used = source
                        .skip(input.events.start, &mut self.piped)
                        .map_err(named)?;
                    unopened.insert((source, used))
                }
            };
            let left = input.events.end - *used;
            if left > 0
                && let Some((events, value)) =
                    step(&mut **source, left, &mut self.piped).map_err(named)?
            {
                *used += events;
                self.passed += events;
                return Ok(Some(value));
            }
            if *used == 0 && left > 0 && !self.may_be_empty {
                // That is how a failed export looks.
                tracing::warn!("{} has no events", input.location.name());
            }
            self.bytes_before += input.bytes.end - input.bytes.start;
            self.open = None;
            self.current += 1;
        }
        Ok(None)
    }
}
