//! Carries out the decisions that follow a part's failures, until it is answered or given up.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::time::Instant;

use super::Caller;
use super::assemble::Piece;
use super::part::Part;
use super::request::Request;
use crate::Result;
use crate::failure::Fault;
use crate::pool::{Session, SizeClass};
use crate::retry::{Record, Rules, Step, Witness};

impl Caller {
    pub(super) async fn send(self: &Arc<Self>, part: Part) -> Result<Vec<Piece>> {
        let (router, pool) = (&self.router, &self.router.pool);
        let (size, strict) = (part.size(), pool.settings.strict_conversion);
        let mut request = Request::new(&part);
        let mut record = Record::new(Rules::new(&pool.settings));
        let mut trial = None;
        let smaller = loop {
            let waiting_since = Instant::now();
            let (step, loss) = match router.lease(SizeClass::of(size), &record).await {
                Err(reasons) => (record.found_no_server(reasons), None),
                Ok(lease) => {
                    if router.wants_probes() {
                        self.start_probes(size);
                    }
                    // Limits and converters differ between servers, so this waits for the choice.
                    if let Some(smaller) = self.split(&part, lease.session())? {
                        break smaller;
                    }
                    request.convert(&lease.session().plan, &self.pools.converted, strict)?;
                    match self
                        .race(lease, waiting_since, &mut request, &mut record)
                        .await
                    {
                        Ok(reply) => {
                            self.known_good.offer(&part, size, router.target.signature);
                            return Ok(Piece::cut(&part, reply));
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
                    let witness = Box::pin(self.call_witness(&loss.session, &part)).await;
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
                Step::Split => break part.halves(),
                Step::Retry(pause) => {
                    pool.stats.lock().retries += 1;
                    if !pause.is_zero() {
                        pool.executor.sleep(pause).await;
                    }
                }
                Step::Reject | Step::GiveUp | Step::CallWitness => {
                    return Err(record.into_error(&router.target.name, step).into());
                }
            }
        };
        drop((request, trial));
        self.send_all(smaller).await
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
