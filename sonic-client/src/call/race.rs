//! One try, and the hedges that are sent while it is late. The first answer wins.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::Poll;
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt};
use futures_util::stream::{FuturesUnordered, StreamExt};
use tokio::time::Instant;

use super::Caller;
use super::attempt::Alarm;
use super::part::Part;
use super::reply::Reply;
use super::request::Request;
use crate::failure::Failure;
use crate::pool::{Flight, Lease, Session};
use crate::retry::{Next, Record};

/// The most servers that have one request at a time.
const MOST_FLIGHTS: usize = 3;

/// A try that has failed, and what is to follow.
pub(super) struct FailedTry {
    pub(super) session: Arc<Session>,
    pub(super) failure: Failure,
    pub(super) on_wire: Duration,
    pub(super) next: Next,
}

/// How a request has ended, of which the router has yet to be told.
pub(super) struct Outcome {
    pub(super) lease: Lease,
    pub(super) queued: Duration,
    pub(super) result: Result<Reply, Failure>,
}

impl Request<'_> {
    pub(super) async fn send(
        &mut self,
        lease: Lease,
        queued: Duration,
        alarm: Option<&Alarm>,
    ) -> Outcome {
        let session = lease.session();
        let result = self.attempt(session, lease.flight.sent_at, alarm).await;
        if result.is_ok() {
            self.record_losses(&session.plan);
        }
        Outcome {
            lease,
            queued,
            result,
        }
    }
}

impl Caller {
    /// `request` must fit the server of `lease`, and be converted for it.
    pub(super) async fn race(
        &self,
        mut lease: Lease,
        waiting_since: Instant,
        request: &mut Request<'_>,
        record: &mut Record,
    ) -> Result<Reply, FailedTry> {
        let part = request.part;
        request.earlier_tries = record.start_try();
        lease.flight.sent_at = Instant::now();
        let queued = lease.flight.sent_at - waiting_since;
        let look_after = lease.look_after.filter(|_| record.may_hedge());
        let alarm = look_after.map(Alarm::new);
        let flight = alarm.is_some().then(|| lease.flight.clone());

        let mut first = pin!(request.send(lease, queued, alarm.as_ref()));
        let timely = poll_fn(|context| match first.as_mut().poll(context) {
            Poll::Pending if alarm.as_ref().is_some_and(Alarm::has_rung) => Poll::Ready(None),
            polled => polled.map(Some),
        });
        if let Some(outcome) = timely.await {
            return self.report(outcome, part, record);
        }
        let flight = flight.expect("it is kept if there is an alarm");
        Box::pin(self.race_hedges(first, flight, part, record)).await
    }

    async fn race_hedges(
        &self,
        first: Pin<&mut (impl Future<Output = Outcome> + Send)>,
        flight: Flight,
        part: &Part,
        record: &mut Record,
    ) -> Result<Reply, FailedTry> {
        let mut out = FuturesUnordered::<BoxFuture<Outcome>>::new();
        out.push(first.boxed());
        // The requests that are out, in the order in which they were sent.
        let mut flights = vec![flight];
        let mut fits_elsewhere = true;
        let mut last_failed = None::<FailedTry>;
        loop {
            let may_hedge = fits_elsewhere && flights.len() < MOST_FLIGHTS && record.may_hedge();
            let failed = (last_failed.as_ref()).map(|failed| (failed.failure.fault, failed.next));
            tokio::select! {
                biased;
                Some(outcome) = out.next() => {
                    let session = outcome.lease.session();
                    let is_own = |flight: &Flight| Arc::ptr_eq(&flight.session, session);
                    let position = flights.iter().position(is_own).expect("it was out");
                    let refund = flights.remove(position).is_refundable;
                    match self.report(outcome, part, record) {
                        Ok(reply) => {
                            self.router.overtaken(&flights[..position], refund);
                            return Ok(reply);
                        }
                        Err(failed) if flights.is_empty() => return Err(failed),
                        Err(failed) => last_failed = Some(failed),
                    }
                }
                hedge = self.router.hedge(&flights, record, failed), if may_hedge => {
                    let Some(mut lease) = hedge else {
                        self.router.overtaken(&flights, true);
                        for flight in &flights {
                            record.abandon(&flight.session.peer.label);
                            self.router.examine(&flight.session);
                        }
                        return Err(last_failed.expect("only a call that has failed abandons"));
                    };
                    let Some(mut request) = self.prepare_hedge(part, lease.session()) else {
                        fits_elsewhere = false;
                        continue;
                    };
                    request.earlier_tries = record.start_try();
                    self.pool.stats.lock().hedges += 1;
                    lease.flight.sent_at = Instant::now();
                    flights.push(lease.flight.clone());
                    let hedge = async move { request.send(lease, Duration::ZERO, None).await };
                    out.push(hedge.boxed());
                }
            }
        }
    }

    /// Gives `None` if that server could not take the part as one request.
    fn prepare_hedge<'a>(&'a self, part: &'a Part, session: &Session) -> Option<Request<'a>> {
        if !matches!(self.split(part, session), Ok(None)) {
            return None;
        }
        let mut request = Request::new(self, part);
        request.prepare(&session.plan).ok().map(|()| request)
    }

    /// Tells the router how a request has ended, and frees its permit only after that.
    pub(super) fn report(
        &self,
        outcome: Outcome,
        part: &Part,
        record: &mut Record,
    ) -> Result<Reply, FailedTry> {
        let (router, flight) = (&self.router, &outcome.lease.flight);
        let session = &flight.session;
        let server = &session.peer.label;
        let failure = match outcome.result {
            Ok(mut reply) => {
                router.answered(flight);
                let mut stats = router.pool.stats.lock();
                stats.record_reply(server, reply.size);
                if !session.has_served.swap(true, Ordering::Relaxed) {
                    let plan = &session.plan;
                    stats.record_converters(&plan.model, plan.converters.to_string(), server);
                    stats.engines.extend(plan.engine.clone());
                }
                drop(stats);
                if let Some(rest) = &mut reply.rest {
                    rest.lease = Some(outcome.lease);
                }
                return Ok(reply);
            }
            Err(failure) => failure,
        };
        let mut attempt = failure.at(server, flight.sent_at.elapsed());
        attempt.queued = outcome.queued;
        tracing::debug!("an attempt failed on {attempt}");
        let mut others = router.others(session);
        // No other server has the state of a sequence that has begun.
        if part.context.is_a_later_step() {
            others.clear();
        }
        let divisible = self.can_divide(part);
        let action = record.failed(&failure, attempt.clone(), &others, divisible);
        let on_wire = attempt.on_wire;
        router.carry_out(action.server, session, &failure, attempt);
        Err(FailedTry {
            session: Arc::clone(session),
            failure,
            on_wire,
            next: action.call,
        })
    }
}
