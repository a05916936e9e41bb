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
use super::race::{FailedTry, Outcome};
use super::reply::Reply;
use super::request::Request;
use crate::Attempt;
use crate::failure::{Failure, Fault};
use crate::pool::{Flight, Lease, Router, SizeClass};
use crate::retry::{ControlKind, Halt, Next, Occasion, Record, Subject};

/// A refusal can take far longer than an answer, so a request is late only after so many times that.
const SLOWEST_REFUSAL: u32 = 4;

/// A part that one server has refused.
struct Suspect<'a> {
    failed: &'a FailedTry,
    request: Request<'a>,
    /// The permit is taken once the event has been refused a second time.
    permit: Option<SemaphorePermit<'a>>,
}

impl Caller {
    /// Follows up a `failed` try that calls for an experiment, in which the part may yet be answered.
    pub(super) async fn experiment(
        &self,
        part: &Part,
        mut failed: FailedTry,
        record: &mut Record,
    ) -> Result<Reply, FailedTry> {
        let (session, size) = (&failed.session, part.size());
        let mut request = Request::new(self, part);
        request.may_share = false;
        request.earlier_tries = record.tries();
        // These values have been allowed for this server before.
        _ = request.prepare(&session.plan);
        let mut suspect = Suspect {
            failed: &failed,
            request,
            permit: None,
        };

        // Values that differ from those that are kept give the controls more to mix.
        self.known_good.renew();
        let is_indivisible = !self.can_divide(part);
        // Waiting has not helped an earlier entry that was no larger.
        record.stays_too_large |= is_indivisible && size >= self.smallest_oversized.load(Relaxed);
        let had_stayed = record.stays_too_large;
        let server = &session.peer.label;
        let experiment = record.experiment(server, &failed.failure, &mut suspect);
        let action = match experiment.await {
            Ok(action) => action,
            Err(outcome) => {
                let answered = self.report(outcome, part, record);
                return answered.inspect(|_| session.note_cleared_event());
            }
        };
        if action.call == Next::Reject {
            session.note_bad_event();
        }
        if is_indivisible && record.stays_too_large && !had_stayed {
            self.smallest_oversized.fetch_min(size, Relaxed);
        }
        if !self.router.has_answer() {
            self.pool.lacks_a_control.notify_one();
        }
        let attempt = failed.failure.at(server, failed.on_wire);
        (self.router).carry_out(action.server, session, &failed.failure, attempt);
        drop(suspect);
        failed.next = action.call;
        Err(failed)
    }
}

impl Suspect<'_> {
    fn router(&self) -> &Arc<Router> {
        &self.request.caller.router
    }

    async fn lease(&self, part: &Part) -> Result<Lease, Halt<Outcome>> {
        let leasing = (self.router()).lease_in(&self.failed.session, SizeClass::of(part.size()));
        leasing.await.ok_or(Halt::Interrupted(None))
    }

    /// How long to wait for a request. Zero is no limit but `timeout`.
    fn patience(&self, flight: &Flight) -> Duration {
        match self.router().probe_limit(flight) {
            _ if self.router().pool.settings.skips_bad_events => Duration::ZERO,
            Duration::ZERO => Duration::ZERO,
            limit => limit.max(self.failed.on_wire.saturating_mul(SLOWEST_REFUSAL)),
        }
    }

    fn interrupt(&self, failure: &Failure, occasion: Occasion, since: Instant) -> Halt<Outcome> {
        let attempt = (self.router()).fail(&self.failed.session, failure, occasion, since);
        Halt::Interrupted(Some(attempt))
    }

    /// Whether `failure` is of the kind that the experiment is about.
    fn is_a_refusal(&self, failure: &Failure) -> bool {
        let first = &self.failed.failure;
        !failure.asks_for_a_wait()
            && (failure.fault == Fault::ModelFailed
                || (failure.may_be_about_size() && first.may_be_about_size()))
    }
}

impl Subject for Suspect<'_> {
    type Outcome = Outcome;

    async fn begin(&mut self) {
        self.permit = Some(self.failed.session.scheduling.begin_experiment().await);
    }

    async fn resend(&mut self) -> Result<Attempt, Halt<Outcome>> {
        let (pool, session) = (&self.request.caller.pool, &self.failed.session);
        let since = Instant::now();
        let _turn = session.scheduling.take_turn(self.permit.is_none()).await;
        let lease = self.lease(self.request.part).await?;
        let (sent_at, patience) = (lease.flight.sent_at, self.patience(&lease.flight));
        pool.stats.lock().retries += 1;
        let sending = self.request.send(lease, sent_at - since, None);
        let outcome = pool.executor.within(patience, sending).await;
        let outcome = outcome.ok_or(Halt::Late)?;
        match &outcome.result {
            Err(failure) if self.is_a_refusal(failure) => {
                let mut refusal = failure.at(&session.peer.label, sent_at.elapsed());
                refusal.queued = outcome.queued;
                Ok(refusal)
            }
            _ => Err(Halt::Ended(outcome)),
        }
    }

    async fn send(&mut self, control: ControlKind) -> Result<Option<bool>, Halt<Outcome>> {
        let (caller, session) = (self.request.caller, &self.failed.session);
        let Some(part) = caller.control(control, self.request.part, session) else {
            return Ok(None);
        };
        let _turn = session.scheduling.take_turn(false).await;
        let lease = self.lease(&part).await?;
        let (flight, tries) = (&lease.flight, self.request.earlier_tries);
        let sending = caller.send_as_a_test(flight, &part, tries, self.patience(flight));
        match sending.await.ok_or(Halt::Late)? {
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

    async fn check_model(&mut self) -> Result<(), Halt<Outcome>> {
        let started = Instant::now();
        let checked = self.router().check_again(&self.failed.session).await;
        checked.map_err(|failure| self.interrupt(&failure, Occasion::Rejoining, started))
    }

    fn knows_good_values(&self) -> bool {
        self.router().has_answer()
    }

    fn others(&self) -> Vec<(String, bool)> {
        self.router().others(&self.failed.session)
    }
}
