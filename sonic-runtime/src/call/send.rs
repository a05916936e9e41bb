//! Carries out the decisions that follow a part's failures, until it is answered or given up.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::time::Instant;

use super::Caller;
use super::assemble::ReplyRows;
use super::part::Part;
use super::reply::Reply;
use super::request::Request;
use crate::Result;
use crate::failure::Fault;
use crate::pool::{Session, SizeClass};
use crate::retry::{Record, Rules, Step, Witness};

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
        let mut trial = None;
        loop {
            let waiting_since = Instant::now();
            let later_step = part.step().filter(|step| !step.is_first);
            let leased = match later_step.and_then(|step| step.home.lock().clone()) {
                Some(home) => Box::pin(router.lease_at(home, SizeClass::of(size))).await,
                None => router.lease(SizeClass::of(size), record).await,
            };
            let (step, loss) = match leased {
                Err(reasons) => (record.found_no_server(reasons), None),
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
                    match self.race(lease, waiting_since, &mut request, record).await {
                        Ok(reply) => {
                            if part.step().is_none() {
                                self.known_good.offer(part, size, router.target.signature);
                            }
                            return Ok(Delivery::Answered(reply));
                        }
                        Err(loss) => (loss.step, Some(loss)),
                    }
                }
            };

            let step = match (step, loss) {
                (Step::CallWitness, Some(loss)) => {
                    if trial.is_none() {
                        trial = Some(self.trial.lock().await);
                    }
                    let witness = Box::pin(self.call_witness(&loss.session, part)).await;
                    trial.take_if(|_| witness == Witness::Unanswered);
                    record.witnessed(&loss.failure, witness)
                }
                (step, Some(loss)) if loss.failure.fault == Fault::ModelFailed => step,
                (step, loss) => {
                    trial = None;
                    if let Some(loss) = loss
                        && loss.failure.fault == Fault::RequestTooLarge
                    {
                        note_limit(&loss.session, size, &loss.failure.message);
                    }
                    step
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
                Step::Reject | Step::GiveUp | Step::CallWitness => {
                    return Err(record.error(&router.target.name, step).into());
                }
            }
        }
    }

    /// Splits the part if one request to this server cannot carry it.
    pub(super) fn split(&self, part: &Part, session: &Session) -> Result<Option<Vec<Part>>> {
        let smaller = part.split(&session.plan, self.router.pool.settings.max_request_bytes)?;
        let too_large = session.too_large.load(Ordering::Relaxed);
        let was_refused = || too_large < usize::MAX && part.entries > 1 && part.size() >= too_large;
        Ok(smaller.or_else(|| was_refused().then(|| part.halves())))
    }
}

/// Remembers that a request of `size` is too large, so that the next is split before it is sent.
fn note_limit(session: &Session, size: usize, reason: &str) {
    if session.too_large.fetch_min(size, Ordering::Relaxed) == usize::MAX {
        tracing::warn!(
            "{} turned down {size} bytes for model `{}`, so requests are split where they can be; \
             raise its limit, or set `max_request_bytes`: {reason}",
            session.peer.label,
            session.plan.model
        );
    }
}
