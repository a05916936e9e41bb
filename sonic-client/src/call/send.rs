//! Carries out the decisions that follow a part's failures, until it is answered or given up.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::Caller;
use super::assemble::ReplyRows;
use super::part::Part;
use super::race::Loss;
use super::reply::Reply;
use super::request::Request;
use crate::failure::Fault;
use crate::pool::{Session, SizeClass};
use crate::retry::{OVERSIZED, Record, Rules, Step};
use crate::{Attempt, CallError, Cause, Error, Result};

/// How the tries of a part have ended, short of an error.
pub(super) enum Delivery {
    Answered(Reply),
    /// It has to go as these smaller parts.
    Split(Vec<Part>),
}

impl Caller {
    pub(super) async fn send(self: &Arc<Self>, part: Part) -> Result<Vec<ReplyRows>> {
        match self.deliver(&part).await? {
            Delivery::Answered(reply) => Ok(ReplyRows::cut(&part, reply)),
            Delivery::Split(smaller) => self.send_all(smaller).await,
        }
    }

    pub(super) async fn deliver(self: &Arc<Self>, part: &Part) -> Result<Delivery> {
        let mut record = Record::new(Rules {
            repeatable: part.step().is_none(),
            hedged: !self.router.target.signature.decoupled,
            bound: part.step().is_some_and(|step| !step.is_first),
            merged: part.is_merged(),
            ..Rules::new(&self.router.pool.settings)
        });
        let deadline = {
            let trying = pin!(self.keep_trying(part, &mut record));
            let Some(deadline) = part.deadline() else {
                return trying.await;
            };
            let executor = &self.router.pool.executor;
            if !deadline.has_passed()
                && let Some(ended) = executor.until(Some(deadline.at), trying).await
            {
                return ended;
            }
            deadline
        };
        record.end_with(deadline.in_the_client());
        Err(record.error(&self.router.target.name, Step::GiveUp).into())
    }

    async fn keep_trying(self: &Arc<Self>, part: &Part, record: &mut Record) -> Result<Delivery> {
        let (router, pool) = (&self.router, &self.router.pool);
        let (size, settings) = (part.size(), &pool.settings);
        let mut request = Request::new(part);
        let mut steps_seen = 0;
        loop {
            let waiting_since = Instant::now();
            let later_step = part.step().filter(|step| !step.is_first);
            let leased = match later_step.and_then(|step| step.home.lock().clone()) {
                Some(home) => Box::pin(router.lease_at(home, SizeClass::of(size))).await,
                None => router.lease(SizeClass::of(size), record).await,
            };
            let step = match leased {
                Err(reasons) => record.found_no_server(reasons),
                Ok(lease) => {
                    if router.wants_probes() {
                        self.start_probes(size);
                    }
                    // Limits and converters differ between servers, so a part is split and converted
                    // only once its server is known.
                    if let Some(smaller) = self.split(part, lease.session())? {
                        return Ok(Delivery::Split(smaller));
                    }
                    request.prepare(&lease.session().plan, &self.pools.converted, settings)?;
                    if let Some(step) = part.step() {
                        *step.home.lock() = Some(Arc::clone(lease.session()));
                    }
                    let mut ended = self.race(lease, waiting_since, &mut request, record).await;
                    while let Some(loss) = ended
                        .as_ref()
                        .err()
                        .filter(|loss| loss.step == Step::Experiment)
                    {
                        ended = Box::pin(self.experiment(part, loss, record)).await;
                    }
                    match ended {
                        Ok(reply) => {
                            self.note_answer(part, size);
                            return Ok(Delivery::Answered(reply));
                        }
                        Err(loss) => {
                            note_size(&loss, size);
                            let steps = self.steps.load(Relaxed);
                            if loss.failure.fault == Fault::NoSlot && steps != steps_seen {
                                steps_seen = steps;
                                record.restart_window();
                            }
                            loss.step
                        }
                    }
                }
            };
            match step {
                Step::Redeliver => {}
                Step::Split => return Ok(Delivery::Split(part.halves())),
                Step::Retry(pause) => {
                    pool.stats.lock().retries += 1;
                    if !pause.is_zero() {
                        pool.executor.sleep(pause).await;
                    }
                }
                Step::Reject | Step::GiveUp | Step::Experiment => {
                    return Err(record.error(&router.target.name, step).into());
                }
            }
        }
    }

    fn note_answer(&self, part: &Part, size: usize) {
        if part.step().is_some() {
            self.steps.fetch_add(1, Relaxed);
            return;
        }
        (self.known_good).offer(part, size, self.router.target.signature);
        let oversized = self.oversized.load(Relaxed);
        if size >= oversized.saturating_mul(part.entries) {
            self.oversized.store(usize::MAX, Relaxed);
        }
    }

    pub(super) fn can_divide(&self, part: &Part) -> bool {
        part.entries > 1 && self.router.target.signature.is_plain()
    }

    /// Splits the part if one request to this server cannot carry it.
    pub(super) fn split(&self, part: &Part, session: &Session) -> Result<Option<Vec<Part>>> {
        let settings = &self.router.pool.settings;
        let smaller = match part.split(&session.plan, settings.max_request_bytes) {
            Err(error) if !settings.reject_oversized => return Err(self.oversized(&error).into()),
            smaller => smaller?,
        };
        let is_too_large = || part.entries > 1 && session.ceiling.is_reached_by(|| part.size());
        Ok(smaller.or_else(|| is_too_large().then(|| part.halves())))
    }

    fn oversized(&self, error: &Error) -> CallError {
        let attempt = Attempt::in_the_client(Cause::Unsupported, error.to_string(), Duration::ZERO);
        CallError {
            remark: Some(OVERSIZED.to_owned()),
            ..CallError::new(&self.router.target.name, attempt)
        }
    }
}

/// Remembers that a request of `size` is too large, so that the next is split before it is sent.
fn note_size(
    Loss {
        session,
        failure,
        step,
        ..
    }: &Loss,
    size: usize,
) {
    let (server, model, reason) = (&session.peer.label, &session.plan.model, &failure.message);
    if failure.fault == Fault::RequestTooLarge {
        if session.ceiling.note_limit(size) {
            tracing::warn!(
                "{server} turned down {size} bytes for model `{model}`, so requests are split where \
                 they can be; raise its limit, or set `max_request_bytes`: {reason}"
            );
        }
    } else if *step == Step::Split && session.ceiling.note_shortage(size) {
        tracing::warn!(
            "{server} fails on {size} bytes for model `{model}` and not on fewer, so requests are \
             split for a while: {reason}"
        );
    }
}
