//! Carries out the decisions that follow a part's failures, until it is answered or given up.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::Caller;
use super::assemble::ReplyRows;
use super::part::Part;
use super::race::FailedTry;
use super::reply::Reply;
use super::request::Request;
use crate::failure::Fault;
use crate::pool::{Session, SizeClass};
use crate::retry::{Next, OVERSIZED, Record, Rules};
use crate::{Attempt, Cause, Result};

/// How the tries of a part have ended, short of an error.
pub(super) enum Delivery {
    Answered(Reply),
    /// The part has to go as these smaller parts.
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
            repeatable: part.context.step.is_none(),
            hedged: !self.router.target.signature.decoupled,
            bound: part.context.is_a_later_step(),
            merged: part.is_merged() || part.context.has_several_events,
            may_hold_a_control: part.context.has_several_events,
            ..Rules::new(&self.pool.settings)
        });
        let deadline = {
            let trying = pin!(self.keep_trying(part, &mut record));
            let Some(deadline) = part.context.deadline else {
                return trying.await;
            };
            if !deadline.has_passed()
                && let Some(ended) = self.pool.executor.until(Some(deadline.at), trying).await
            {
                return ended;
            }
            deadline
        };
        record.note(deadline.in_the_client());
        Err(record.error(&self.router.target.name, Next::GiveUp).into())
    }

    async fn keep_trying(self: &Arc<Self>, part: &Part, record: &mut Record) -> Result<Delivery> {
        let (router, pool, size) = (&self.router, &self.pool, part.size());
        let mut request = Request::new(self, part);
        let mut steps_seen = 0;
        loop {
            let waiting_since = Instant::now();
            let later_step = part.context.step.as_ref().filter(|step| !step.is_first);
            let leased = match later_step.and_then(|step| step.home.session.lock().clone()) {
                Some(home) => Box::pin(router.lease_at(home, SizeClass::of(size))).await,
                None => router.lease(SizeClass::of(size), record).await,
            };
            let next = match leased {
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
                    request.prepare(&lease.session().plan)?;
                    if let Some(step) = &part.context.step {
                        *step.home.session.lock() = Some(Arc::clone(lease.session()));
                    }
                    let mut ended = self.race(lease, waiting_since, &mut request, record).await;
                    let failed = loop {
                        match ended {
                            Ok(reply) => {
                                self.note_answer(part, size);
                                return Ok(Delivery::Answered(reply));
                            }
                            Err(failed) if failed.next == Next::Experiment => {
                                ended = Box::pin(self.experiment(part, failed, record)).await;
                            }
                            Err(failed) => break failed,
                        }
                    };
                    note_size(&failed, size);
                    let steps = self.steps.load(Relaxed);
                    if failed.failure.fault == Fault::NoSlot && steps != steps_seen {
                        steps_seen = steps;
                        record.restart_window();
                    }
                    failed.next
                }
            };
            match next {
                Next::Redeliver => {}
                Next::Split => return Ok(Delivery::Split(part.halves())),
                Next::Retry(pause) => {
                    pool.stats.lock().retries += 1;
                    if !pause.is_zero() {
                        pool.executor.sleep(pause).await;
                    }
                }
                Next::Reject | Next::GiveUp | Next::Experiment => {
                    return Err(record.error(&router.target.name, next).into());
                }
            }
        }
    }

    fn note_answer(&self, part: &Part, size: usize) {
        if part.context.step.is_some() {
            self.steps.fetch_add(1, Relaxed);
            return;
        }
        (self.known_good).offer(part, size, self.router.target.signature);
        let oversized = self.smallest_oversized.load(Relaxed);
        if size >= oversized.saturating_mul(part.entries) {
            self.smallest_oversized.store(usize::MAX, Relaxed);
        }
    }

    pub(super) fn can_divide(&self, part: &Part) -> bool {
        part.entries > 1 && self.router.target.signature.is_plain()
    }

    /// Splits the part if one request to this server cannot carry it.
    pub(super) fn split(&self, part: &Part, session: &Session) -> Result<Option<Vec<Part>>> {
        let settings = &self.pool.settings;
        let smaller = match part.split(&session.plan, settings.max_request_bytes) {
            Err(error) if !settings.reject_oversized => {
                let (cause, problem) = (Cause::Unsupported, error.to_string());
                let attempt = Attempt::in_the_client(cause, problem, Duration::ZERO);
                return Err(self.error(attempt).remarking(OVERSIZED).into());
            }
            smaller => smaller?,
        };
        let is_too_large = || part.entries > 1 && session.ceiling.is_reached_by(|| part.size());
        Ok(smaller.or_else(|| is_too_large().then(|| part.halves())))
    }
}

/// Remembers that a request of `size` is too large, so that the next is split before it is sent.
fn note_size(failed: &FailedTry, size: usize) {
    let (session, failure) = (&failed.session, &failed.failure);
    let (server, model, reason) = (&session.peer.label, &session.plan.model, &failure.message);
    if failure.fault == Fault::RequestTooLarge {
        if session.ceiling.note_limit(size) {
            tracing::warn!(
                "{server} turned down {size} bytes for model `{model}`, so requests are split where \
                 they can be; raise its limit, or set `max_request_bytes`: {reason}"
            );
        }
    } else if failed.next == Next::Split && session.ceiling.note_shortage(size) {
        tracing::warn!(
            "{server} fails on {size} bytes for model `{model}` and not on fewer, so requests are \
             split for a while: {reason}"
        );
    }
}
