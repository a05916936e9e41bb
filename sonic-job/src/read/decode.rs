//! A piece on a reader's thread, where a stage makes it into tasks.

use std::any::Any;
use std::sync::Arc;

use sonic_client::{Cores, Error};
use tokio::sync::OwnedSemaphorePermit;

use super::boundary::may_hold_others;
use super::layout::MAX_EVENT_BYTES;
use super::origin::{Original, Spot};
use super::text::Span;
use super::{Input, Mark, Origin, Piece, Wanted};
use crate::event::{Problem, Seed};
use crate::json;
use crate::keep::Kept;

/// Consecutive events that a stage answers together.
pub(crate) struct Task {
    /// One for each event.
    pub(crate) origins: Vec<Origin>,
    pub(crate) work: Work,
}

/// The events of a task, in a form that only their stage knows.
pub(crate) type Work = Box<dyn Any + Send>;

/// The tasks of one piece. After an error, the inputs cannot be read any further.
pub(crate) type Tasks = Vec<Result<Task, String>>;

/// Makes a piece into tasks.
pub(crate) type Divide = Arc<dyn Fn(Piece, &Decoder<'_>) -> Tasks + Send + Sync>;

/// All that it takes to decode one piece.
pub(crate) struct Decoder<'a> {
    pub(super) text: &'a [u8],
    pub(super) inputs: &'a [Input],
    pub(super) input: usize,
    pub(super) mark: Mark,
    pub(super) memory: Arc<OwnedSemaphorePermit>,
    pub(super) wanted: &'a Wanted,
    pub(super) keep_originals: bool,
    pub(super) cores: &'a Cores,
}

impl Decoder<'_> {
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

    fn parse<E: Send + 'static>(&self, span: &Span, seed: impl Seed<E>) -> Result<Task, String> {
        let text = &self.text[span.range.clone()];
        let checked = if span.too_long {
            let limit = MAX_EVENT_BYTES >> 20;
            Err(Problem::new(format!(
                "the line is too long: an event may have {limit} MiB"
            )))
        } else {
            json::text(text)
        };
        let (event, kept) = match checked {
            Ok(text) => self.event_and_kept(text, seed),
            Err(problem) => (Err(problem), Kept::Values(Vec::new())),
        };
        let mut spot = span.spot;
        // In an event that spans lines, a mistake has a line of its own.
        if let (Err(problem), Spot::Line(line) | Spot::Element { line, .. }) = (&event, &mut spot) {
            *line += memchr::memchr_iter(b'\n', &text[..problem.offset()]).count() as u64;
        }
        let is_event = |text: &str| self.event_and_kept(text, seed).0.is_ok();
        if let Err(problem) = &event
            && may_hold_others(text, span.is_line, is_event)
        {
            let place = spot.within(&self.inputs[self.input]);
            return Err(format!(
                "{place}: {problem}; it is not clear where this event ends, so it cannot be skipped"
            ));
        }
        let original = self.keep_originals.then(|| Original::Text(text.into()));
        let mut origin = self.origin(spot, kept, original);
        origin.mark.piped_crc32 = span.piped_crc32;
        Ok(Task::of_one(event, origin))
    }

    fn event_and_kept<E>(&self, text: &str, seed: impl Seed<E>) -> (Result<E, Problem>, Kept) {
        let Wanted {
            event,
            is_bound,
            keep,
            ..
        } = self.wanted;
        let (event, members) = if *is_bound {
            json::parse_bound(text, event, seed)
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

    #[cfg(feature = "parquet")]
    fn decode_rows<E: Send + 'static>(&self, piece: super::Rows, seed: impl Seed<E>) -> Tasks {
        let table = match (piece.table)(self.cores) {
            Ok(table) => table,
            Err(problem) => {
                let name = self.inputs[self.input].location.name();
                return vec![Err(format!(
                    "{name}: from row {}: {problem}",
                    piece.before + 1
                ))];
            }
        };
        let _core = self.cores.take();
        let decode = |(row, number)| {
            let kept = Kept::Row(Arc::clone(&table.kept), row);
            let original = (self.keep_originals).then(|| Original::Row(Arc::clone(&table), row));
            let origin = self.origin(Spot::Row(number), kept, original);
            Ok(Task::of_one(table.event(row, seed), origin))
        };
        piece.range.zip(piece.before + 1..).map(decode).collect()
    }

    fn origin(&self, spot: Spot, kept: Kept, original: Option<Original>) -> Origin {
        Origin {
            input: self.input,
            spot,
            mark: self.mark,
            kept,
            original,
            _memory: Arc::clone(&self.memory),
        }
    }
}

impl Task {
    fn of_one<E: Send + 'static>(event: Result<E, Problem>, origin: Origin) -> Self {
        Self {
            origins: vec![origin],
            work: Box::new(event.map_err(Error::event)),
        }
    }
}
