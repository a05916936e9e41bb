//! Writes results and rejects on a thread of their own, and keeps the state that `--resume` needs.

mod checksum;
mod destination;
mod digest;
mod examples;
mod files;
mod identity;
mod jsonl;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod rejects;
mod replay;
mod sink;
#[cfg(feature = "parquet")]
mod spool;
mod stamp;
mod state;
mod target;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;

use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::task::spawn_blocking;

pub(crate) use self::destination::{Destination, Surroundings};
pub(crate) use self::identity::{Identity, ModelIdentity};
pub(crate) use self::jsonl::append_line;
pub(crate) use self::output::Output;
pub(crate) use self::rejects::Reject;
pub(crate) use self::sink::Row;
use crate::product::Datum;
use crate::read::Mark;
use crate::report::Console;

/// Why a job ended.
#[derive(Debug)]
pub(crate) enum Stop {
    Finished,
    /// Nobody reads stdout any more.
    PipeClosed,
    Signal(u8),
    AllRejected,
    /// An event is at fault. `line` is also the number of a row.
    BadEvent {
        place: String,
        #[cfg_attr(
            not(feature = "host"),
            expect(dead_code, reason = "only a host needs it apart")
        )]
        line: u64,
        reason: String,
    },
    Failed(String),
}

impl Stop {
    /// Why the job failed, if it did.
    pub(crate) fn error(&self) -> Option<String> {
        match self {
            Self::Finished | Self::PipeClosed | Self::Signal(_) => None,
            Self::AllRejected => Some("every event was rejected".to_owned()),
            Self::BadEvent { place, reason, .. } => Some(format!("{place}: {reason}")),
            Self::Failed(reason) => Some(reason.clone()),
        }
    }
}

/// What became of some events.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub(crate) written: u64,
    pub(crate) dropped: u64,
    pub(crate) rejected: u64,
    /// Those of the written ones whose product has a NaN or an infinity.
    #[serde(default)]
    pub(crate) not_finite: u64,
}

impl Tally {
    pub(crate) fn events(self) -> u64 {
        (self.written.saturating_add(self.dropped)).saturating_add(self.rejected)
    }

    fn add(&mut self, more: Self) {
        self.written += more.written;
        self.dropped += more.dropped;
        self.rejected += more.rejected;
        self.not_finite += more.not_finite;
    }
}

/// What became of one event.
#[derive(Clone, Copy)]
pub(crate) enum Fate {
    Written { had_entries: bool },
    Dropped { had_entries: bool },
    Rejected,
}

/// What consecutive events gave.
#[derive(Default)]
pub(crate) struct Results {
    /// How many tasks the events were in. Each has reserved room.
    pub(crate) tasks: usize,
    pub(crate) fates: Vec<Fate>,
    /// One for each written event, or in an aligned output for every event.
    pub(crate) rows: Vec<Row>,
    /// Whole lines of the rejects file.
    pub(crate) rejects: Vec<u8>,
    pub(crate) tally: Tally,
    /// After the last of them.
    pub(crate) reached: Mark,
}

/// What the summary tells.
pub(crate) struct Outcome {
    pub(crate) stop: Stop,
    /// With those of earlier runs.
    pub(crate) total: Tally,
    /// The number of events that earlier runs did.
    pub(crate) resumed: u64,
    /// The rejects file, if any event went there.
    pub(crate) rejects: Option<PathBuf>,
    /// The output, if it can be resumed.
    pub(crate) resumable: Option<PathBuf>,
}

/// Takes the results of consecutive events.
pub(crate) trait Recipient {
    /// Waits until there is room for one more task's results.
    async fn reserve(&self);

    fn send(&self, results: Results);
}

pub(crate) struct Writer {
    queue: mpsc::Sender<Results>,
    /// A permit for each task that may be in flight or waiting to be written.
    room: Arc<Semaphore>,
    /// The thread holds the other end for as long as it writes.
    writing: watch::Sender<()>,
    /// The output, and why nothing more could be written to it.
    ended: oneshot::Receiver<(Output, Option<Stop>)>,
}

impl Writer {
    pub(crate) fn start(mut output: Output, console: Console, window: usize) -> io::Result<Self> {
        let (queue, results) = mpsc::channel();
        let (end, ended) = oneshot::channel();
        let room = Arc::new(Semaphore::new(
            window.saturating_mul(2).min(Semaphore::MAX_PERMITS),
        ));
        let ((writing, is_writing), own_room) = (watch::channel(()), Arc::clone(&room));
        thread::Builder::new()
            .name("sonic-write".to_owned())
            .spawn(move || {
                let stop = drain(&results, &mut output, &console, &own_room).err();
                drop(is_writing);
                _ = end.send((output, stop));
            })?;
        Ok(Self {
            queue,
            room,
            writing,
            ended,
        })
    }

    /// Completes if nothing more can be written.
    pub(crate) async fn failed(&self) {
        self.writing.closed().await;
    }

    /// Writes what is left. A failure to write takes the place of `stop`. `sample` gives products
    /// whose types stand in for those that the results do not show.
    pub(crate) async fn finish(
        self,
        stop: Stop,
        models: Vec<ModelIdentity>,
        sample: impl Future<Output = Vec<Datum>>,
    ) -> Outcome {
        const NO_PANIC: &str = "the writer does not panic";
        drop(self.queue);
        let (mut output, failure) = self.ended.await.expect(NO_PANIC);
        let stop = failure.unwrap_or(stop);
        let is_finished = matches!(stop, Stop::Finished) && !output.has_rejected_all();
        let asking = spawn_blocking(move || (is_finished && output.sink.lacks_types(), output));
        let (lacks_types, mut output) = asking.await.expect(NO_PANIC);
        if lacks_types {
            output.sink.learn_types(sample.await);
        }
        spawn_blocking(move || output.close(stop, &models))
            .await
            .expect(NO_PANIC)
    }
}

impl Recipient for Writer {
    async fn reserve(&self) {
        if let Ok(permit) = self.room.acquire().await {
            permit.forget();
        }
    }

    fn send(&self, results: Results) {
        if results.tally.events() > 0 {
            // If the thread has ended, `finish` tells why.
            _ = self.queue.send(results);
        }
    }
}

fn drain(
    queue: &mpsc::Receiver<Results>,
    output: &mut Output,
    console: &Console,
    room: &Semaphore,
) -> Result<(), Stop> {
    let mut events = 0;
    loop {
        match queue.recv_timeout(output.checkpoint_if_due()?) {
            Ok(mut results) => {
                for more in queue.try_iter() {
                    results.tasks += more.tasks;
                    results.fates.extend(more.fates);
                    results.rows.extend(more.rows);
                    results.rejects.extend(more.rejects);
                    results.tally.add(more.tally);
                    results.reached = more.reached;
                }
                let (count, position) = (results.tally.events(), results.reached.position);
                let tasks = results.tasks;
                output.write(results)?;
                room.add_permits(tasks);
                events += count;
                console.advance(events, position);
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
