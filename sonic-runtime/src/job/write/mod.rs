//! Writes results and rejects on a thread of their own, and keeps the state that `--resume` needs.

mod destination;
mod identity;
mod sink;
mod state;

use std::io;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread;

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, Semaphore, oneshot};

pub(super) use self::destination::Destination;
pub(super) use self::identity::{Identity, ModelIdentity};
pub(super) use self::sink::Sink;
use super::read::Mark;
use super::report::Console;

/// Why a job ended.
#[derive(Debug)]
pub(super) enum Stop {
    Finished,
    /// Nobody reads the results any more.
    PipeClosed,
    Signal(u8),
    Failed(String),
}

/// What became of some events.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub(super) written: u64,
    pub(super) dropped: u64,
    pub(super) rejected: u64,
}

impl Tally {
    pub(super) fn events(self) -> u64 {
        (self.written.saturating_add(self.dropped)).saturating_add(self.rejected)
    }

    fn add(&mut self, more: Self) {
        self.written += more.written;
        self.dropped += more.dropped;
        self.rejected += more.rejected;
    }
}

/// The whole lines of consecutive events.
#[derive(Default)]
pub(super) struct Lines {
    pub(super) results: Vec<u8>,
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
    queue: mpsc::Sender<Lines>,
    signs: Arc<Signs>,
    ended: oneshot::Receiver<Outcome>,
}

/// How the thread holds up or stops the job.
struct Signs {
    /// A permit for each event that may be in flight or waiting to be written.
    room: Semaphore,
    failed: Notify,
}

impl Writer {
    pub(super) fn start(mut sink: Sink, console: Console, window: usize) -> io::Result<Self> {
        let (queue, lines) = mpsc::channel();
        let (outcome, ended) = oneshot::channel();
        let signs = Arc::new(Signs {
            room: Semaphore::new(window.saturating_mul(2).min(Semaphore::MAX_PERMITS)),
            failed: Notify::new(),
        });
        let own = Arc::clone(&signs);
        thread::Builder::new()
            .name("sonic-write".to_owned())
            .spawn(move || {
                let stop = drain(&lines, &mut sink, &console, &own.room).err();
                own.failed.notify_one();
                _ = outcome.send(sink.close(stop));
            })?;
        Ok(Self {
            queue,
            signs,
            ended,
        })
    }

    /// Waits until there is room for one more event's lines.
    pub(super) async fn reserve(&self) {
        if let Ok(permit) = self.signs.room.acquire().await {
            permit.forget();
        }
    }

    pub(super) fn send(&self, lines: Lines) {
        if lines.tally.events() > 0 {
            // If the thread has ended, `finish` tells why.
            _ = self.queue.send(lines);
        }
    }

    /// Completes if nothing more can be written.
    pub(super) async fn failed(&self) {
        self.signs.failed.notified().await;
    }

    /// Writes what is left. A failure to write takes the place of `stop`.
    pub(super) async fn finish(self, stop: Stop) -> Outcome {
        drop(self.queue);
        let mut outcome = self.ended.await.expect("the writer does not panic");
        if matches!(outcome.stop, Stop::Finished) {
            outcome.stop = stop;
        }
        outcome
    }
}

fn drain(
    queue: &mpsc::Receiver<Lines>,
    sink: &mut Sink,
    console: &Console,
    room: &Semaphore,
) -> Result<(), Stop> {
    let mut events = 0;
    loop {
        match queue.recv_timeout(sink.checkpoint_if_due()?) {
            Ok(mut lines) => {
                for more in queue.try_iter() {
                    lines.results.extend(more.results);
                    lines.rejects.extend(more.rejects);
                    lines.tally.add(more.tally);
                    lines.reached = more.reached;
                }
                sink.write(&lines, console)?;
                room.add_permits(usize::try_from(lines.tally.events()).unwrap_or(0));
                events += lines.tally.events();
                console.advance(events, lines.reached.position);
            }
            Err(mpsc::RecvTimeoutError::Timeout) => {}
            Err(mpsc::RecvTimeoutError::Disconnected) => return Ok(()),
        }
    }
}
