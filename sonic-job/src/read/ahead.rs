//! Reads and decodes on threads of their own, a bounded way ahead of the events in flight.
//!
//! Each thread in turn books its place in a queue and takes a piece, then decodes the piece while
//! the next thread takes another.

use std::future::ready;
use std::sync::Arc;
use std::{io, thread};

use futures_util::stream::{self, Stream, StreamExt};
use parking_lot::Mutex;
use sonic_client::Cores;
use tokio::sync::{Semaphore, mpsc, oneshot};

use super::decode::{Decoder, Divide, Task, Tasks};
use super::{Events, Piece, ReadError};

/// The most bytes that the events between reading and writing may have had in their files.
const BUDGET: u32 = 64 << 20;
/// How much free memory the allocator may keep for each thread.
const KEPT_BYTES: usize = 32 << 20;
const MAX_THREADS: usize = 8;
/// An event's type may hold large arrays, which serde builds on the stack.
pub(crate) const STACK_BYTES: usize = 32 << 20;

struct Shared {
    /// `None` once the inputs have ended.
    turn: Mutex<Option<Turn>>,
    memory: Arc<Semaphore>,
    divide: Divide,
    keep_originals: bool,
    cores: Cores,
}

struct Turn {
    events: Events,
    queue: mpsc::Sender<oneshot::Receiver<Tasks>>,
}

/// The threads end when the inputs do, or when the stream is dropped.
pub(crate) fn tasks_ahead(
    events: Events,
    divide: Divide,
    keep_originals: bool,
    cores: &Cores,
) -> io::Result<impl Stream<Item = Result<Task, ReadError>> + use<>> {
    keep_freed_memory();
    let threads = cores.count().get().min(MAX_THREADS);
    let mut progress = Progress::at(events.done_in_current());
    let (queue, booked) = mpsc::channel(2 * threads);
    let shared = Arc::new(Shared {
        turn: Mutex::new(Some(Turn { events, queue })),
        memory: Arc::new(Semaphore::new(BUDGET as usize)),
        divide,
        keep_originals,
        cores: cores.clone(),
    });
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
            })
            .map_err(no_thread)?;
    }
    let pieces = stream::unfold(booked, |mut booked| async move {
        let panicked = |_| vec![Err(ReadError::Panicked)];
        let tasks = booked.recv().await?.await.unwrap_or_else(panicked);
        Some((tasks, booked))
    });
    let tasks = pieces.flat_map(stream::iter);
    Ok(tasks.filter_map(move |task| ready(progress.admit(task))))
}

/// glibc hands freed memory back to the kernel, and each piece would fault it in again. But once
/// it has freed a large block, it keeps up to twice as much, as `man mallopt` describes.
fn keep_freed_memory() {
    let mut block = Vec::<u8>::new();
    _ = block.try_reserve_exact(KEPT_BYTES / 2);
    drop(std::hint::black_box(block));
}

/// Follows the tasks in order. Later pieces of a bad file may be decoded before its damage is seen.
struct Progress {
    input: usize,
    /// How many of that input's events have been admitted.
    events: u64,
    is_bad: bool,
}

impl Progress {
    fn at((input, events): (usize, u64)) -> Self {
        Self {
            input,
            events,
            is_bad: false,
        }
    }

    /// Leaves out what follows the damage in a bad file, and tells how many events came before it.
    fn admit(&mut self, mut task: Result<Task, ReadError>) -> Option<Result<Task, ReadError>> {
        let input = match &task {
            Ok(task) => task.envelopes.first_spot().input,
            Err(ReadError::Bad(file)) => file.input,
            Err(_) => return Some(task),
        };
        if input != self.input {
            *self = Self::at((input, 0));
        }
        match &mut task {
            _ if self.is_bad => return None,
            Ok(task) => self.events += task.envelopes.len() as u64,
            Err(ReadError::Bad(file)) => (file.events, self.is_bad) = (self.events, true),
            Err(_) => {}
        }
        Some(task)
    }
}

/// The system's own words, "Resource temporarily unavailable", do not say which.
#[expect(clippy::needless_pass_by_value, reason = "it is for `map_err`")]
pub(crate) fn no_thread(error: io::Error) -> io::Error {
    io::Error::other(format!(
        "cannot start a thread, so the limit on memory or on processes is too low: {error}"
    ))
}

/// Makes a task of the next event on this thread, and reads no further.
pub(crate) fn next_task(
    events: &mut Events,
    divide: &Divide,
    cores: &Cores,
) -> Result<Option<Task>, ReadError> {
    let mut text = Vec::new();
    let Some(piece) = events.next(1, &mut text)? else {
        return Ok(None);
    };
    let mut tasks = (divide.tasks)(piece, &Decoder::new(events, &text, cores));
    tasks.pop().transpose()
}

impl Shared {
    fn decode_piece(&self, text: &mut Vec<u8>) -> Option<()> {
        let mut turn = self.turn.lock();
        let Turn { events, queue } = turn.as_mut()?;
        // Booked first, so that a panic cannot pass for the end of the events.
        let (place, booking) = oneshot::channel();
        queue.blocking_send(booking).ok()?;
        let core = (!events.may_wait()).then(|| self.cores.take());
        let piece = match events.next(self.divide.events_per_piece(), text) {
            Ok(Some(piece)) => piece,
            Err(bad @ ReadError::Bad(_)) => return place.send(vec![Err(bad)]).ok(),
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
        let bytes = u32::try_from(bytes).map_or(BUDGET, |bytes| bytes.min(BUDGET));
        let memory = pollster::block_on(Arc::clone(&self.memory).acquire_many_owned(bytes));
        let decoder = Decoder {
            memory: Some(Arc::new(memory.expect("the semaphore is never closed"))),
            keep_originals: self.keep_originals,
            repeated: events.take_repeated(&piece),
            ..Decoder::new(events, text, &self.cores)
        };
        drop(turn);
        place.send((self.divide.tasks)(piece, &decoder)).ok()
    }
}
