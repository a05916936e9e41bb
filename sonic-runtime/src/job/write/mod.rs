//! Writes results and rejects on a thread of their own, and keeps the state that `--resume` needs.

mod destination;
mod fields;
mod files;
mod identity;
mod jsonl;
mod output;
#[cfg(feature = "parquet")]
mod parquet;
mod rejects;
mod sink;
mod stamp;
mod state;
mod target;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore, oneshot};

pub(super) use self::destination::{Destination, Surroundings};
pub(super) use self::identity::{Identity, ModelIdentity};
pub(super) use self::jsonl::append_line;
pub(super) use self::output::Output;
pub(super) use self::rejects::Reject;
pub(super) use self::sink::Row;
use super::read::Mark;
use super::report::Console;

/// Why a job ended.
#[derive(Debug)]
pub(super) enum Stop {
    Finished,
    /// Nobody reads the results any more.
    PipeClosed,
    Signal(u8),
    AllRejected,
    Failed(String),
}

/// What became of some events.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) written: u64,
    pub(super) dropped: u64,
    pub(super) rejected: u64,
    /// Those of the written ones whose product has a NaN or an infinity.
    #[serde(default)]
    pub(super) not_finite: u64,
}

impl Tally {
    pub(super) fn events(self) -> u64 {
        (self.written.saturating_add(self.dropped)).saturating_add(self.rejected)
    }

    fn add(&mut self, more: Self) {
        self.written += more.written;
        self.dropped += more.dropped;
        self.rejected += more.rejected;
        self.not_finite += more.not_finite;
    }
}

/// What consecutive events gave.
#[derive(Default)]
pub(super) struct Results {
    pub(super) rows: Vec<Row>,
    /// Whole lines of the rejects file.
    pub(super) rejects: Vec<u8>,
    pub(super) tally: Tally,
    /// After the last of them.
    pub(super) reached: Mark,
}

/// What the summary tells.
pub(super) struct Outcome {
    pub(super) stop: Stop,
    /// With those of earlier runs.
    pub(super) total: Tally,
    /// The number of events that earlier runs did.
    pub(super) resumed: u64,
    /// The rejects file, if any event went there.
    pub(super) rejects: Option<PathBuf>,
    /// The output, if it can be resumed.
    pub(super) resumable: Option<PathBuf>,
}

pub(super) struct Writer {
    queue: mpsc::Sender<Results>,
    signs: Arc<Signs>,
    /// The output, and why nothing more could be written to it.
    ended: oneshot::Receiver<(Output, Option<Stop>)>,
}

/// How the thread holds up or stops the job.
struct Signs {
    /// A permit for each event that may be in flight or waiting to be written.
    room: Semaphore,
    failed: Notify,
}

impl Writer {
    pub(super) fn start(mut output: Output, console: Console, window: usize) -> io::Result<Self> {
        let (queue, results) = mpsc::channel();
        let (end, ended) = oneshot::channel();
        let signs = Arc::new(Signs {
            room: Semaphore::new(window.saturating_mul(2).min(Semaphore::MAX_PERMITS)),
            failed: Notify::new(),
        });
        let own = Arc::clone(&signs);
        thread::Builder::new()
            .name("sonic-write".to_owned())
            .spawn(move || {
                let stop = drain(&results, &mut output, &console, &own.room).err();
                own.failed.notify_one();
                _ = end.send((output, stop));
            })?;
        Ok(Self {
            queue,
            signs,
            ended,
        })
    }

    /// Waits until there is room for one more event's result.
    pub(super) async fn reserve(&self) {
        if let Ok(permit) = self.signs.room.acquire().await {
            permit.forget();
        }
    }

    pub(super) fn send(&self, results: Results) {
        if results.tally.events() > 0 {
            // If the thread has ended, `finish` tells why.
            _ = self.queue.send(results);
        }
    }

    /// Completes if nothing more can be written.
    pub(super) async fn failed(&self) {
        self.signs.failed.notified().await;
    }

    /// Writes what is left. A failure to write takes the place of `stop`.
    pub(super) async fn finish(self, stop: Stop, models: Vec<ModelIdentity>) -> Outcome {
        drop(self.queue);
        let (output, failure) = self.ended.await.expect("the writer does not panic");
        let closing =
            tokio::task::spawn_blocking(move || output.close(failure.unwrap_or(stop), &models));
        closing.await.expect("the writer does not panic")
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
                    results.rows.extend(more.rows);
                    results.rejects.extend(more.rejects);
                    results.tally.add(more.tally);
                    results.reached = more.reached;
                }
                let (count, position) = (results.tally.events(), results.reached.position);
                output.write(results)?;
                room.add_permits(usize::try_from(count).unwrap_or(0));
                events += count;
                console.advance(events, position);
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
