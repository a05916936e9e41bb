//! Reads and parses on threads of their own, a bounded way ahead of the events in flight.
//!
//! Each thread in turn books its place in a queue and takes some text, then parses the text while
//! it is still in that core's cache.

use std::num::NonZero;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;
use std::{io, thread};

use futures_util::stream::{self, Stream, StreamExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::text::MAX_EVENT_BYTES;
use super::{Mark, Origin, Record, Records, Spot};
use crate::job::json;
use crate::{Error, Result};

/// The most bytes of text that the events between reading and writing may have had.
const BUDGET: u32 = 64 << 20;
/// Small events change threads in groups, as that costs more than parsing one.
const CHUNK_BYTES: usize = 64 << 10;
const CHUNK_EVENTS: usize = 256;
const MAX_THREADS: usize = 8;
/// An event's type may hold large arrays, which serde builds on the stack.
const STACK_BYTES: usize = 32 << 20;

/// Consecutive events. An error is one after which the inputs cannot be read.
pub(in crate::job) type Chunk<E> = Vec<Result<Parsed<E>, String>>;

pub(in crate::job) struct Parsed<E> {
    pub(in crate::job) event: Result<E>,
    pub(in crate::job) origin: Origin,
}

struct Shared<E> {
    /// `None` once the inputs have ended.
    turn: Mutex<Option<Turn<E>>>,
    memory: Arc<Semaphore>,
    keep_text: bool,
}

struct Turn<E> {
    records: Records,
    queue: mpsc::Sender<oneshot::Receiver<Chunk<E>>>,
}

/// One event within a thread's text.
struct Span {
    range: Range<usize>,
    record: Record,
    input: usize,
    mark: Mark,
}

/// The threads end when the inputs do, or when the stream is dropped.
pub(in crate::job) fn parse_ahead<E: DeserializeOwned + Send + 'static>(
    records: Records,
    keep_text: bool,
) -> io::Result<impl Stream<Item = Chunk<E>>> {
    let threads = thread::available_parallelism()
        .map_or(1, NonZero::get)
        .min(MAX_THREADS);
    let (queue, booked) = mpsc::channel(2 * threads);
    let shared = Arc::new(Shared {
        turn: Mutex::new(Some(Turn { records, queue })),
        memory: Arc::new(Semaphore::new(BUDGET as usize)),
        keep_text,
    });
    for _ in 0..threads {
        let shared = Arc::clone(&shared);
        thread::Builder::new()
            .name("sonic-read".to_owned())
            .stack_size(STACK_BYTES)
            .spawn(move || {
                let mut text = Vec::new();
                while shared.parse_chunk(&mut text).is_some() {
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

/// Holds the first chunks back until there are `events` events, or the input pauses.
///
/// The client keeps as many buffers as were ever in use at once. Starting with a full window takes
/// them in the job's first second, and not at some hiccup of a server hours later.
pub(in crate::job) async fn primed<E>(
    chunks: impl Stream<Item = Chunk<E>>,
    events: usize,
) -> impl Stream<Item = Chunk<E>> {
    const PAUSE: Duration = Duration::from_millis(250);
    let mut chunks = Box::pin(chunks.fuse());
    let (mut first, mut bytes) = (Vec::new(), 0);
    while first.len() < events
        && bytes < BUDGET as usize / 2
        && let Ok(Some(chunk)) = tokio::time::timeout(PAUSE, chunks.next()).await
    {
        let memory = chunk
            .iter()
            .flatten()
            .find_map(|parsed| parsed.origin.memory.as_ref());
        bytes += memory.map_or(0, |memory| memory.num_permits());
        first.extend(chunk);
    }
    stream::iter([first]).chain(chunks)
}

impl<E: DeserializeOwned> Shared<E> {
    fn parse_chunk(&self, text: &mut Vec<u8>) -> Option<()> {
        let mut guard = self.turn.lock();
        let Turn { records, queue } = guard.as_mut()?;
        // Booked first, so that a panic cannot pass for the end of the events.
        let (place, booking) = oneshot::channel();
        queue.blocking_send(booking).ok()?;
        let mut spans = Vec::new();
        let more = take(records, text, &mut spans);
        let bytes = u32::try_from(text.len()).map_or(BUDGET, |bytes| bytes.min(BUDGET));
        let memory = pollster::block_on(Arc::clone(&self.memory).acquire_many_owned(bytes));
        let memory = memory.ok().map(Arc::new);
        if more != Ok(true) {
            *guard = None;
        }
        drop(guard);

        let parsed = spans.into_iter().map(|span| {
            let text = &text[span.range];
            let mut spot = span.record.spot;
            Ok(Parsed {
                event: parse(text, &span.record, &mut spot),
                origin: Origin {
                    input: span.input,
                    spot,
                    mark: span.mark,
                    text: if self.keep_text {
                        text.into()
                    } else {
                        Box::default()
                    },
                    memory: memory.clone(),
                },
            })
        });
        place.send(parsed.chain(more.err().map(Err)).collect()).ok()
    }
}

/// Takes the next chunk's text, and tells whether more may follow.
fn take(records: &mut Records, text: &mut Vec<u8>, spans: &mut Vec<Span>) -> Result<bool, String> {
    loop {
        let start = text.len();
        let Some(record) = records.next(text)? else {
            return Ok(false);
        };
        spans.push(Span {
            range: start..text.len(),
            record,
            input: records.current,
            mark: records.mark(),
        });
        if text.len() >= CHUNK_BYTES || spans.len() == CHUNK_EVENTS || !records.has_arrived() {
            return Ok(true);
        }
    }
}

/// Moves `spot` to the line of a mistake, in an event that spans several.
fn parse<E: DeserializeOwned>(text: &[u8], record: &Record, spot: &mut Spot) -> Result<E> {
    if record.too_long {
        let limit = MAX_EVENT_BYTES >> 20;
        return Err(Error::event(format!(
            "the line is too long: an event may have {limit} MiB"
        )));
    }
    json::parse(text).map_err(|problem| {
        let lines = memchr::memchr_iter(b'\n', &text[..problem.offset()]).count() as u64;
        match spot {
            Spot::Line(line) | Spot::Element { line, .. } => *line += lines,
            #[cfg(feature = "parquet")]
            Spot::Row(_) => {}
        }
        Error::event(problem)
    })
}
