//! Reads and decodes on threads of their own, a bounded way ahead of the events in flight.
//!
//! Each thread in turn books its place in a queue and takes a piece, then decodes the piece while
//! the next thread takes another.

use std::sync::Arc;
use std::{io, thread};

use futures_util::stream::{self, Stream};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use super::boundary::may_hold_others;
use super::layout::MAX_EVENT_BYTES;
use super::origin::{Original, Spot};
use super::text::Span;
use super::{Mark, Origin, Piece, Sequence, Wanted};
use crate::event::Problem;
use crate::json;
use crate::keep::Kept;
use sonic_client::{Cores, Error, Result};

/// The most bytes that the events between reading and writing may have had in their files.
const BUDGET: u32 = 64 << 20;
const MAX_THREADS: usize = 8;
/// An event's type may hold large arrays, which serde builds on the stack.
pub(crate) const STACK_BYTES: usize = 32 << 20;

/// Consecutive events. An error is one after which the inputs cannot be read.
pub(crate) type Chunk<E> = Vec<Result<Decoded<E>, String>>;

pub(crate) struct Decoded<E> {
    pub(crate) event: Result<E>,
    pub(crate) origin: Origin,
}

struct Shared<E> {
    /// `None` once the inputs have ended.
    turn: Mutex<Option<Turn<E>>>,
    memory: Arc<Semaphore>,
    inputs: Arc<[super::Input]>,
    wanted: Arc<Wanted>,
    keep_originals: bool,
    cores: Cores,
}

struct Turn<E> {
    sequence: Sequence,
    queue: mpsc::Sender<oneshot::Receiver<Chunk<E>>>,
}

/// What the events of one piece have in common.
struct Taken {
    input: usize,
    mark: Mark,
    memory: Arc<OwnedSemaphorePermit>,
}

/// The threads end when the inputs do, or when the stream is dropped.
pub(crate) fn decode_ahead<E: DeserializeOwned + Send + 'static>(
    sequence: Sequence,
    keep_originals: bool,
    cores: &Cores,
) -> io::Result<impl Stream<Item = Chunk<E>> + use<E>> {
    let threads = cores.count().get().min(MAX_THREADS);
    let (queue, booked) = mpsc::channel(2 * threads);
    let shared = Arc::new(Shared::new(&sequence, keep_originals, cores));
    *shared.turn.lock() = Some(Turn { sequence, queue });
    for _ in 0..threads {
        let shared = Arc::clone(&shared);
        thread::Builder::new()
            .name("sonic-read".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                let mut text = Vec::new();
                while shared.decode_piece(&mut text).is_some() {
                    text.clear();
                    text.shrink_to(BUDGET as usize / MAX_THREADS);
                }
            })?;
    }
    Ok(stream::unfold(booked, |mut booked| async move {
        let panicked = |_| vec![Err("a thread that reads the events panicked".to_owned())];
        let chunk = booked.recv().await?.await.unwrap_or_else(panicked);
        Some((chunk, booked))
    }))
}

/// Decodes one event on this thread, and reads no further.
pub(crate) fn decode_next<E: DeserializeOwned>(
    sequence: &mut Sequence,
    cores: &Cores,
) -> Result<Option<Decoded<E>>, String> {
    let (shared, mut text) = (Shared::new(sequence, false, cores), Vec::new());
    let Some(piece) = sequence.next(1, &mut text)? else {
        return Ok(None);
    };
    let taken = shared.take(sequence, 0);
    shared.decode(piece, &text, &taken).pop().transpose()
}

impl<E: DeserializeOwned> Shared<E> {
    fn new(sequence: &Sequence, keep_originals: bool, cores: &Cores) -> Self {
        Self {
            turn: Mutex::new(None),
            memory: Arc::new(Semaphore::new(BUDGET as usize)),
            inputs: Arc::clone(&sequence.inputs),
            wanted: Arc::clone(&sequence.wanted),
            keep_originals,
            cores: cores.clone(),
        }
    }

    fn decode_piece(&self, text: &mut Vec<u8>) -> Option<()> {
        let mut turn = self.turn.lock();
        let Turn { sequence, queue } = turn.as_mut()?;
        // Booked first, so that a panic cannot pass for the end of the events.
        let (place, booking) = oneshot::channel();
        queue.blocking_send(booking).ok()?;
        let core = (!sequence.may_wait()).then(|| self.cores.take());
        let piece = match sequence.next(u64::MAX, text) {
            Ok(Some(piece)) => piece,
            ended => {
                *turn = None;
                _ = place.send(ended.err().map(Err).into_iter().collect());
                return None;
            }
        };
        drop(core);
        let bytes = match &piece {
            Piece::Text(_) => text.len(),
            #[cfg(feature = "parquet")]
            Piece::Rows(rows) => rows.bytes,
        };
        let taken = self.take(sequence, bytes);
        drop(turn);
        place.send(self.decode(piece, text, &taken)).ok()
    }

    /// Waits until there is memory for the piece that `sequence` has just given.
    fn take(&self, sequence: &Sequence, bytes: usize) -> Taken {
        let bytes = u32::try_from(bytes).map_or(BUDGET, |bytes| bytes.min(BUDGET));
        let memory = pollster::block_on(Arc::clone(&self.memory).acquire_many_owned(bytes));
        Taken {
            input: sequence.current,
            mark: sequence.mark(),
            memory: Arc::new(memory.expect("the semaphore is never closed")),
        }
    }

    fn decode(&self, piece: Piece, text: &[u8], taken: &Taken) -> Chunk<E> {
        match piece {
            Piece::Text(spans) => {
                let _core = self.cores.take();
                spans
                    .iter()
                    .map(|span| self.parse(text, span, taken))
                    .collect()
            }
            #[cfg(feature = "parquet")]
            Piece::Rows(rows) => self.decode_rows(rows, taken),
        }
    }

    fn parse(&self, text: &[u8], span: &Span, taken: &Taken) -> Result<Decoded<E>, String> {
        let text = &text[span.range.clone()];
        let checked = if span.too_long {
            let limit = MAX_EVENT_BYTES >> 20;
            Err(Problem::new(format!(
                "the line is too long: an event may have {limit} MiB"
            )))
        } else {
            json::text(text)
        };
        let (event, kept) = match checked {
            Ok(text) => self.event_and_kept(text),
            Err(problem) => (Err(problem), Kept::Values(Vec::new())),
        };
        let mut spot = span.spot;
        // In an event that spans lines, a mistake has a line of its own.
        if let (Err(problem), Spot::Line(line) | Spot::Element { line, .. }) = (&event, &mut spot) {
            *line += memchr::memchr_iter(b'\n', &text[..problem.offset()]).count() as u64;
        }
        let is_event = |text: &str| self.event_and_kept(text).0.is_ok();
        if let Err(problem) = &event
            && may_hold_others(text, span.is_line, is_event)
        {
            let place = spot.within(&self.inputs[taken.input]);
            return Err(format!(
                "{place}: {problem}; it is not clear where this event ends, so it cannot be skipped"
            ));
        }
        let mut decoded = taken.event(event, spot, kept);
        decoded.origin.mark.piped_crc32 = span.piped_crc32;
        decoded.origin.original = self.keep_originals.then(|| Original::Text(text.into()));
        Ok(decoded)
    }

    fn event_and_kept(&self, text: &str) -> (Result<E, Problem>, Kept) {
        let Wanted {
            event,
            is_bound,
            keep,
            ..
        } = &*self.wanted;
        let (event, members) = if *is_bound {
            json::parse_bound(text, event)
        } else if keep.is_empty() {
            (json::parse(text), Vec::new())
        } else {
            json::parse_with_members(text)
        };
        match Kept::from_json(keep, text, members) {
            Ok(kept) => (event, kept),
            Err(problem) => (event.and(Err(problem)), Kept::Values(Vec::new())),
        }
    }

    #[cfg(feature = "parquet")]
    fn decode_rows(&self, piece: super::Rows, taken: &Taken) -> Chunk<E> {
        let table = match (piece.table)(&self.cores) {
            Ok(table) => table,
            Err(problem) => {
                let name = self.inputs[taken.input].location.name();
                return vec![Err(format!(
                    "{name}: from row {}: {problem}",
                    piece.before + 1
                ))];
            }
        };
        let _core = self.cores.take();
        let decode = |(row, number)| {
            let kept = Kept::Row(Arc::clone(&table.kept), row);
            let mut decoded = taken.event(table.event(row), Spot::Row(number), kept);
            decoded.origin.original = self
                .keep_originals
                .then(|| Original::Row(Arc::clone(&table), row));
            Ok(decoded)
        };
        piece.range.zip(piece.before + 1..).map(decode).collect()
    }
}

impl Taken {
    fn event<E>(&self, event: Result<E, Problem>, spot: Spot, kept: Kept) -> Decoded<E> {
        Decoded {
            event: event.map_err(Error::event),
            origin: Origin {
                input: self.input,
                spot,
                mark: self.mark,
                kept,
                original: None,
                _memory: Arc::clone(&self.memory),
            },
        }
    }
}
