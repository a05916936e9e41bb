//! A job whose decisions are all a [`Record`]'s, with the least that it takes to carry them out.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::try_join_all;
use tokio::time::{Instant, sleep, sleep_until};

use super::servers::{Request, Server};
use crate::failure::{Failure, Fault};
use crate::retry::{ControlKind, Halt, Next, Record, Rules, Subject, Verdict};
use crate::{Attempt, Settings};

const EJECTION: Duration = Duration::from_millis(500);

pub(super) struct Job {
    pub(super) servers: Vec<Server>,
    /// The lengths of the entries that have been answered.
    good_lengths: RefCell<Vec<u32>>,
    pub(super) requests: Cell<u64>,
}

/// Why an event has no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Loss {
    Rejected,
    JobStops,
}

impl Job {
    pub(super) fn new(servers: Vec<Server>) -> Self {
        Self {
            servers,
            good_lengths: RefCell::default(),
            requests: Cell::new(0),
        }
    }

    pub(super) async fn run(&self, request: Request) -> Result<(), Loss> {
        let mut record = Record::new(Rules::new(&Settings::new()));
        let failure = refusal();
        loop {
            let rank = |server: &&Server| {
                (
                    server.back_at.get().max(Instant::now()),
                    record.aversion(&server.name),
                )
            };
            let server = self.servers.iter().min_by_key(rank).unwrap();
            if !server.is_in_use() {
                sleep_until(server.back_at.get()).await;
            }
            let mut suspect = Suspect {
                job: self,
                server,
                request,
            };
            record.start_try();
            let Ok(attempt) = suspect.resend().await else {
                return Ok(());
            };
            let mut action =
                record.failed(&failure, attempt, &suspect.others(), request.entries > 1);
            if action.call == Next::Experiment {
                match record
                    .experiment(&server.name, &failure, &mut suspect)
                    .await
                {
                    Ok(next) => action = next,
                    Err(()) => return Ok(()),
                }
            }
            if action.server == Verdict::Eject {
                server.back_at.set(Instant::now() + EJECTION);
            }
            match action.call {
                Next::Retry(pause) => sleep(pause).await,
                Next::Split => {
                    let halves = [request.entries / 2, request.entries.div_ceil(2)];
                    let halves = halves.map(|entries| self.run(Request { entries, ..request }));
                    return Box::pin(try_join_all(halves)).await.map(drop);
                }
                Next::Reject => return Err(Loss::Rejected),
                Next::GiveUp => return Err(Loss::JobStops),
                step @ (Next::Redeliver | Next::Experiment) => panic!("{step:?} cannot follow"),
            }
        }
    }

    pub(super) fn suspect(&self, request: Request) -> Suspect<'_> {
        self.good_lengths.borrow_mut().push(request.length);
        Suspect {
            job: self,
            server: &self.servers[0],
            request,
        }
    }
}

fn refusal() -> Failure {
    Failure::new(Fault::ModelFailed, "")
}

pub(super) struct Suspect<'a> {
    job: &'a Job,
    server: &'a Server,
    request: Request,
}

impl Suspect<'_> {
    async fn is_answered(&self, request: Request) -> bool {
        self.job.requests.update(|count| count + 1);
        self.server.answers(request).await
    }
}

impl Subject for Suspect<'_> {
    type Outcome = ();

    async fn begin(&mut self) {}

    async fn resend(&mut self) -> Result<Attempt, Halt<()>> {
        if self.is_answered(self.request).await {
            self.job.good_lengths.borrow_mut().push(self.request.length);
            return Err(Halt::Ended(()));
        }
        Ok(refusal().at(&self.server.name, Duration::ZERO))
    }

    async fn send(&mut self, control: ControlKind) -> Result<Option<bool>, Halt<()>> {
        if !self.server.is_in_use() {
            return Err(Halt::Interrupted(None));
        }
        let own = self.request;
        let good = |entries, length| Request {
            entries,
            length,
            has_bad_values: false,
        };
        let shortest = self.job.good_lengths.borrow().iter().copied().min();
        let request = match (control, shortest) {
            (ControlKind::Twin, Some(_)) => good(own.entries, own.length),
            (ControlKind::Larger, Some(length)) if length > own.length => good(own.entries, length),
            (ControlKind::StillLarger, Some(length)) if length > own.length => {
                good(own.entries, length + u32::from(own.length > 0))
            }
            (ControlKind::Smaller, Some(length)) if own.entries > 1 || length < own.length => {
                good(1, length)
            }
            (ControlKind::Smaller, None) if own.entries > 1 => Request { entries: 1, ..own },
            _ => return Ok(None),
        };
        Ok(Some(self.is_answered(request).await))
    }

    async fn check_model(&mut self) -> Result<(), Halt<()>> {
        if self.server.passes_the_check() {
            return Ok(());
        }
        self.server.back_at.set(Instant::now() + EJECTION);
        Err(Halt::Interrupted(None))
    }

    fn knows_good_values(&self) -> bool {
        !self.job.good_lengths.borrow().is_empty()
    }

    fn others(&self) -> Vec<(String, bool)> {
        let others = (self.job.servers.iter()).filter(|other| other.name != self.server.name);
        others
            .map(|other| (other.name.clone(), other.is_in_use()))
            .collect()
    }
}
