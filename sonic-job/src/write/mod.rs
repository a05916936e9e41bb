//! Writes results and rejects on a thread of their own, with the checkpoints that `--resume` needs.

mod apart;
mod appender;
mod bad_files;
mod csv;
mod draft;
mod each;
mod files;
mod journal;
mod jsonl;
mod outlet;
#[cfg(feature = "parquet")]
mod parquet;
mod rejects;
mod sink;
#[cfg(feature = "parquet")]
mod spool;

use std::io;
use std::sync::{Arc, mpsc};
use std::thread::{self, Thread};
use std::time::Duration;

use tokio::sync::{Semaphore, oneshot, watch};
use tokio::task::spawn_blocking;

#[cfg(feature = "host")]
pub(crate) use self::apart::check_apart;
pub(crate) use self::apart::check_not_searched;
pub(crate) use self::bad_files::BadFileList;
#[cfg(feature = "host")]
pub(crate) use self::each::is_begun;
pub(crate) use self::each::outputs;
pub(crate) use self::journal::Journal;
pub(crate) use self::outlet::{Opened, Outlet};
use crate::outcome::{Lack, Outcome, Recipient, Results, Row, Stop};
use crate::product::Datum;
use crate::read::no_thread;
use crate::report::Console;
use crate::resume::ModelIdentity;

/// How long the results for a file gather. Waking the thread for each costs more than writing it.
const NAP: Duration = Duration::from_millis(5);

pub(crate) struct Writer {
    queue: mpsc::Sender<Results>,
    /// A permit for each event that may be in flight or waiting to be written.
    room: Arc<Semaphore>,
    /// With fewer permits left, the thread is woken from its nap.
    little_room: usize,
    thread: Thread,
    /// The thread holds the other end for as long as it writes.
    writing: watch::Sender<()>,
    /// The journal, and either whether its sink lacks types or why it could not be written.
    ended: oneshot::Receiver<(Journal, Result<bool, Stop>)>,
}

impl Writer {
    /// `window` is the most events that are in flight.
    pub(crate) fn start(mut journal: Journal, console: Console, window: usize) -> io::Result<Self> {
        let (queue, results) = mpsc::channel();
        let (end, ended) = oneshot::channel();
        let permits = window.saturating_mul(2).min(Semaphore::MAX_PERMITS);
        let room = Arc::new(Semaphore::new(permits));
        let ((writing, is_writing), own_room) = (watch::channel(()), Arc::clone(&room));
        let thread = thread::Builder::new().name("sonic-write".to_owned());
        let thread = thread
            .spawn(move || {
                let drained = drain(&results, &mut journal, &console, &own_room);
                drop(is_writing);
                let lacks_types = drained.map(|()| journal.lacks_types());
                _ = end.send((journal, lacks_types));
            })
            .map_err(no_thread)?;
        Ok(Self {
            queue,
            room,
            little_room: permits / 4,
            thread: thread.thread().clone(),
            writing,
            ended,
        })
    }

    /// Completes if nothing more can be written.
    pub(crate) async fn failed(&self) {
        self.writing.closed().await;
    }

    /// Writes what is left. A failure to write takes the place of `stop`. The types that the results
    /// do not show come from the `first_rows` of the whole job, or else from the `sample`.
    pub(crate) async fn finish<Rows: Future<Output = Vec<Row>>>(
        self,
        mut stop: Stop,
        models: Vec<ModelIdentity>,
        first_rows: impl FnOnce(Lack) -> Rows,
        sample: impl Future<Output = Vec<Datum>>,
    ) -> Outcome {
        const NO_PANIC: &str = "the writer does not panic";
        drop(self.queue);
        self.thread.unpark();
        let (mut journal, lacks_types) = self.ended.await.expect(NO_PANIC);
        match lacks_types {
            Err(failure) => stop = failure,
            Ok(lacks_types) if matches!(stop, Stop::Finished) => {
                let lack = lacks_types.then_some(Lack::Products);
                if let Some(lack) = lack.or(journal.sink.lacks_as_a_part()) {
                    journal.sink.learn_rows(first_rows(lack).await);
                }
                if journal.lacks_types() {
                    journal.sink.learn_types(sample.await);
                }
            }
            Ok(_) => {}
        }
        let closing = spawn_blocking(move || journal.close(stop, &models));
        closing.await.expect(NO_PANIC)
    }
}

impl Recipient for Writer {
    async fn reserve(&self, events: usize) {
        if self.room.available_permits() < self.little_room + events {
            self.thread.unpark();
        }
        let permit = (self
            .room
            .acquire_many(events.try_into().unwrap_or(u32::MAX)))
        .await;
        permit.expect("the semaphore is never closed").forget();
    }

    fn send(&self, results: Results) {
        if !results.fates.is_empty() || !results.bad_files.is_empty() {
            // If the thread has ended, `finish` tells why.
            _ = self.queue.send(results);
        }
    }
}

fn drain(
    queue: &mpsc::Receiver<Results>,
    journal: &mut Journal,
    console: &Console,
    room: &Semaphore,
) -> Result<(), Stop> {
    let mut next = None;
    loop {
        let wait = journal.checkpoint_if_due()?;
        let mut results = match next.take().map_or_else(|| queue.recv_timeout(wait), Ok) {
            Ok(results) => results,
            Err(mpsc::RecvTimeoutError::Timeout) => continue,
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
        };
        next = queue.try_iter().find_map(|more| results.append(more));
        let (taken, position) = (results.fates.len(), results.reached.position);
        journal.write(results)?;
        room.add_permits(taken);
        console.advance(taken as u64, position);
        // Somebody may be waiting for each result of an output that is no file.
        if next.is_none() && journal.is_resumable() {
            thread::park_timeout(NAP);
        }
    }
}
