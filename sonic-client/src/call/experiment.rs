//! Sends the requests that an experiment asks for.
//!
//! The event and its controls travel alike, inline and with the same headers, so that only their
//! values tell them apart.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::Caller;
use super::part::Part;
use super::race::{Landing, Loss};
use super::reply::Reply;
use super::request::Request;
use crate::Attempt;
use crate::failure::{Failure, Fault};
use crate::pool::{Flight, Lease, SizeClass};
use crate::retry::{Control, Halt, Occasion, Record, Step, Subject, verdict};

/// A refusal can take far longer than an answer, so a request is late only after so many times that.
const SLOWEST_REFUSAL: u32 = 4;

/// A part that one server has refused.
struct Suspect<'a> {
    caller: &'a Caller,
    part: &'a Part,
    loss: &'a Loss,
    request: Request<'a>,
    /// Taken once the event has been refused a second time.
    permit: Option<SemaphorePermit<'a>>,
}

impl Caller {
    /// Follows up a `loss` that calls for an experiment, in which the part may yet be answered.
    pub(super) async fn experiment(
        &self,
        part: &Part,
        loss: &Loss,
        record: &mut Record,
    ) -> Result<Reply, Loss> {
        let (session, size) = (&loss.session, part.size());
        let mut request = Request::new(part);
        request.may_share = false;
        request.earlier_tries = record.tries();
        // These values have been allowed for this server before.
        _ = request.prepare(
            &session.plan,
            &self.pools.converted,
            &self.router.pool.settings,
        );
        let mut suspect = Suspect {
            caller: self,
            part,
            loss,
            request,
            permit: None,
        };

        // Values that differ from those that are kept give the controls more to mix.
        self.known_good.renew();
        let is_indivisible = !self.can_divide(part);
        if is_indivisible && size >= self.oversized.load(Relaxed) {
            record.expect_to_stay_too_large();
        }
        let had_stayed = record.stays_too_large();
        let server = &session.peer.label;
        let action = match record.experiment(server, &loss.failure, &mut suspect).await {
            Ok(action) => action,
            Err(landing) => {
                let answered = self.land(landing, part, record);
                return answered.inspect(|_| session.note_cleared_event());
            }
        };
        if action.call == Step::Reject {
            session.note_bad_event();
        }
        if is_indivisible && record.stays_too_large() && !had_stayed {
            self.oversized.fetch_min(size, Relaxed);
        }
        if self.known_good.is_empty() {
            self.router.pool.lacks_a_control.notify_one();
        }
        let attempt = loss.failure.at(server, Duration::ZERO, loss.on_wire);
        (self.router).carry_out(action.server, session, &loss.failure, attempt);
        Err(Loss {
            session: Arc::clone(session),
            failure: loss.failure.clone(),
            step: action.call,
            ..*loss
        })
    }
}

impl Suspect<'_> {
    async fn lease(&self, part: &Part) -> Result<Lease, Halt<Landing>> {
        let leasing = (self.caller.router).lease_in(&self.loss.session, SizeClass::of(part.size()));
        let mut lease = leasing.await.ok_or(Halt::Interrupted(None))?;
        lease.flight.sent_at = Instant::now();
        Ok(lease)
    }

    /// Zero is no limit but `timeout`.
    fn patience(&self, flight: &Flight) -> Duration {
        let router = &self.caller.router;
        match router.probe_limit(flight) {
            _ if router.pool.settings.skips_bad_events => Duration::ZERO,
            Duration::ZERO => Duration::ZERO,
            limit => limit.max(self.loss.on_wire.saturating_mul(SLOWEST_REFUSAL)),
        }
    }

    /// Whether this is the kind of failure that the experiment is about.
    fn is_a_refusal(&self, failure: &Failure) -> bool {
        let first = &self.loss.failure;
        !failure.asks_for_a_wait()
            && (failure.fault == Fault::ModelFailed
                || (failure.may_be_about_size() && first.may_be_about_size()))
    }

    fn interrupt(&self, failure: &Failure, occasion: Occasion, since: Instant) -> Halt<Landing> {
        let session = &self.loss.session;
        let attempt = failure.at(&session.peer.label, Duration::ZERO, since.elapsed());
        let verdict = verdict(failure, occasion);
        (self.caller.router).carry_out(verdict, session, failure, attempt.clone());
        Halt::Interrupted(Some(attempt))
    }
}

impl Subject for Suspect<'_> {
    type Landing = Landing;

    async fn begin(&mut self) {
        self.permit = Some(self.loss.session.scheduling.begin_experiment().await);
    }

    async fn resend(&mut self) -> Result<Attempt, Halt<Landing>> {
        let (pool, session, since) = (&self.caller.router.pool, &self.loss.session, Instant::now());
        let _turn = session.scheduling.take_turn(self.permit.is_none()).await;
        let lease = self.lease(self.part).await?;
        let (sent_at, patience) = (lease.flight.sent_at, self.patience(&lease.flight));
        pool.stats.lock().retries += 1;
        let flying = (self.caller).fly(lease, sent_at - since, &mut self.request, None);
        let landing = pool
            .executor
            .within(patience, flying)
            .await
            .ok_or(Halt::Late)?;
        match &landing.result {
            Err(failure) if self.is_a_refusal(failure) => {
                Ok(failure.at(&session.peer.label, landing.queued, sent_at.elapsed()))
            }
            _ => Err(Halt::Landed(landing)),
        }
    }

    async fn send(&mut self, control: Control) -> Result<Option<bool>, Halt<Landing>> {
        let (caller, session) = (self.caller, &self.loss.session);
        let Some(part) = caller.control(control, self.part, session) else {
            return Ok(None);
        };
        let _turn = session.scheduling.take_turn(false).await;
        let lease = self.lease(&part).await?;
        let flight = &lease.flight;
        let sending = caller.send_as_a_test(flight, &part, self.request.earlier_tries);
        let ending = caller
            .router
            .pool
            .executor
            .within(self.patience(flight), sending);
        match ending.await.ok_or(Halt::Late)? {
            Ok(()) => Ok(Some(true)),
            Err(failure)
                if self.is_a_refusal(&failure) || failure.fault == Fault::RequestTooLarge =>
            {
                session.scheduling.note_failed_good_request();
                Ok(Some(false))
            }
            Err(failure) => Err(self.interrupt(&failure, Occasion::Request, flight.sent_at)),
        }
    }

    async fn check_model(&mut self) -> Result<(), Halt<Landing>> {
        let started = Instant::now();
        let checked = self.caller.router.check_again(&self.loss.session).await;
        checked.map_err(|failure| self.interrupt(&failure, Occasion::Rejoining, started))
    }

    fn knows_good_values(&self) -> bool {
        !self.caller.known_good.is_empty()
    }

    fn others(&self) -> Vec<(String, bool)> {
        self.caller.router.others(&self.loss.session)
    }
}
