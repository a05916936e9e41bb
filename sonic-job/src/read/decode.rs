//! A piece on a reader's thread, where a stage makes it into tasks.

use std::any::Any;
use std::sync::Arc;

use sonic_client::{Cores, Error};
use tokio::sync::OwnedSemaphorePermit;

#[cfg(feature = "parquet")]
use super::arrow::Rows;
use super::boundary::may_hold_others;
use super::csv::Row;
use super::envelope::{Envelopes, Original, Spot, Unit};
use super::head::MAX_EVENT_BYTES;
use super::text::Span;
use super::{Envelope, Events, InputFile, Mark, PIECE_EVENTS, Piece, ReadError, Wanted};
#[cfg(feature = "parquet")]
use crate::columnar::Table;
use crate::event::{Problem, Seed};
use crate::json;
use crate::keep::Kept;

/// Consecutive events that a stage answers together.
pub(crate) struct Task {
    pub(crate) envelopes: Envelopes,
    pub(crate) work: Work,
}

/// The events of a task, in a form that only their stage knows.
pub(crate) type Work = Box<dyn Any + Send>;

/// The tasks of one piece. After an error, the inputs cannot be read any further.
pub(crate) type Tasks = Vec<Result<Task, ReadError>>;

/// Makes a piece into tasks.
#[derive(Clone)]
pub(crate) struct Divide {
    /// The most events that a task has.
    pub(crate) events_per_task: usize,
    #[expect(clippy::type_complexity, reason = "an alias would only hide it")]
    pub(super) tasks: Arc<dyn Fn(Piece, &Decoder<'_>) -> Tasks + Send + Sync>,
}

impl Divide {
    pub(crate) fn new(
        events_per_task: usize,
        tasks: impl Fn(Piece, &Decoder<'_>) -> Tasks + Send + Sync + 'static,
    ) -> Self {
        Self {
            events_per_task,
            tasks: Arc::new(tasks),
        }
    }

    /// The most events for a piece, which is a whole number of tasks.
    pub(super) fn events_per_piece(&self) -> u64 {
        let task = self.events_per_task as u64;
        task * (PIECE_EVENTS / task).max(1)
    }
}

/// All that it takes to decode one piece.
pub(crate) struct Decoder<'a> {
    pub(super) text: &'a [u8],
    pub(super) inputs: Arc<[InputFile]>,
    pub(super) input: usize,
    pub(super) mark: Mark,
    pub(super) memory: Option<Arc<OwnedSemaphorePermit>>,
    pub(super) wanted: Arc<Wanted>,
    pub(super) keep_originals: bool,
    /// How many of the piece's first events an earlier run has done.
    pub(super) repeated: usize,
    pub(super) cores: &'a Cores,
}

impl<'a> Decoder<'a> {
    /// A decoder for the piece that `events` has just given.
    pub(super) fn new(events: &Events, text: &'a [u8], cores: &'a Cores) -> Self {
        Self {
            text,
            inputs: events.inputs(),
            input: events.current,
            mark: events.mark(),
            memory: None,
            wanted: Arc::clone(&events.wanted),
            keep_originals: false,
            repeated: 0,
            cores,
        }
    }

    /// Makes a task of each event, whose work is a `Result<E>`.
    pub(crate) fn each<E: Send + 'static>(&self, piece: Piece, seed: impl Seed<E>) -> Tasks {
        match piece {
            Piece::Text(spans) => {
                let _core = self.cores.take();
                spans.iter().map(|span| self.parse(span, seed)).collect()
            }
            #[cfg(feature = "parquet")]
            Piece::Rows(rows) => self.decode_rows(rows, seed),
        }
    }

    fn parse<E: Send + 'static>(&self, span: &Span, seed: impl Seed<E>) -> Result<Task, ReadError> {
        let text = &self.text[span.range.clone()];
        let checked = if span.too_long {
            let limit = MAX_EVENT_BYTES >> 20;
            Err(Problem::new(format!(
                "the line is too long: an event may have {limit} MiB"
            )))
        } else {
            json::text(text)
        };
        let (event, kept) = match (checked, &span.row) {
            (_, Some(row)) if !span.too_long => self.event_and_cells(row, seed),
            (Ok(text), _) => self.event_and_kept(text, seed),
            (Err(problem), _) => (Err(problem), Kept::Values(Vec::new())),
        };
        // In an event that spans lines, a mistake has a line of its own.
        let sound = &text[..event.as_ref().err().map_or(0, Problem::offset)];
        let line = span.line + memchr::memchr_iter(b'\n', sound).count() as u64;
        let original = self.keep_originals.then(|| Original::Text(text.into()));
        let mut envelope = self.envelope(line, span.unit, kept, original);
        envelope.mark.piped_crc32 = span.piped_crc32;
        let is_event = |text: &str| self.event_and_kept(text, seed).0.is_ok();
        let is_unbounded = || match &span.row {
            Some(row) => row.may_hold_others(),
            None => may_hold_others(text, span.is_line, is_event),
        };
        match event {
            Err(problem) if is_unbounded() => {
                let place = envelope.spot.within(&self.inputs);
                let error = ReadError::Unbounded { place, problem };
                Err(self.inputs[self.input].blame(self.input, error))
            }
            event => Ok(Task::of_one(event, envelope)),
        }
    }

    fn event_and_kept<E>(&self, text: &str, seed: impl Seed<E>) -> (Result<E, Problem>, Kept) {
        let keep = &self.wanted.keep;
        let (event, members) = if self.wanted.is_bound {
            json::parse_bound(text, &self.wanted.event, seed)
        } else if keep.is_empty() {
            (json::parse_seed(text, seed), Vec::new())
        } else {
            json::parse_with_members(text, seed)
        };
        match Kept::from_json(keep, text, members) {
            Ok(kept) => (event, kept),
            Err(problem) => (event.and(Err(problem)), Kept::Values(Vec::new())),
        }
    }

    fn event_and_cells<E>(&self, row: &Row, seed: impl Seed<E>) -> (Result<E, Problem>, Kept) {
        let event = row.json().and_then(|text| {
            if self.wanted.is_bound {
                json::parse_bound(&text, &self.wanted.event, seed).0
            } else {
                // An offset into the JSON says nothing about the file.
                json::parse_seed(&text, seed).map_err(|problem| problem.at(0))
            }
        });
        match row.kept() {
            Ok(kept) => (event, kept),
            Err(problem) => (event.and(Err(problem)), Kept::Values(Vec::new())),
        }
    }

    #[cfg(feature = "parquet")]
    fn decode_rows<E: Send + 'static>(&self, piece: Rows, seed: impl Seed<E>) -> Tasks {
        let (range, before) = (piece.range.clone(), piece.before);
        let table = match self.table(piece) {
            Ok(table) => table,
            Err(error) => return vec![Err(error)],
        };
        let _core = self.cores.take();
        let task = |(row, number)| {
            let kept = Kept::Row(Arc::clone(&table.kept), row);
            let original = (self.keep_originals).then(|| Original::Row(Arc::clone(&table), row));
            let envelope = self.envelope(number, Unit::Row, kept, original);
            Ok(Task::of_one(table.event(row, seed), envelope))
        };
        range.zip(before + 1..).map(task).collect()
    }

    #[cfg(feature = "parquet")]
    pub(super) fn table(&self, piece: Rows) -> Result<Arc<Table>, ReadError> {
        (piece.table)(self.cores).map_err(|error| {
            let error = super::FormatError::FromRow(piece.before + 1, error.into());
            self.inputs[self.input].explain(self.input, error)
        })
    }

    fn envelope(&self, line: u64, unit: Unit, kept: Kept, original: Option<Original>) -> Envelope {
        let input = self.input;
        Envelope {
            spot: Spot { input, line, unit },
            mark: self.mark,
            kept,
            original,
            _memory: self.memory.clone(),
        }
    }
}

impl Task {
    fn of_one<E: Send + 'static>(event: Result<E, Problem>, envelope: Envelope) -> Self {
        Self {
            envelopes: Envelopes::Each(vec![envelope]),
            work: Box::new(event.map_err(Error::event)),
        }
    }
}
