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
use crate::pool::{Flight, Hedge, Lease, Session};
use crate::retry::{Record, Step};

/// The most servers that have one request at a time.
const MOST_FLIGHTS: usize = 3;

/// A try that has failed, and what is to follow.
pub(super) struct Loss {
    pub(super) session: Arc<Session>,
    pub(super) failure: Failure,
    pub(super) on_wire: Duration,
    pub(super) step: Step,
}

pub(super) struct Landing {
    pub(super) lease: Lease,
    pub(super) queued: Duration,
    pub(super) result: Result<Reply, Failure>,
}

impl Caller {
    /// `request` must fit the server of `lease`, and be converted for it.
    pub(super) async fn race(
        &self,
        mut lease: Lease,
        waiting_since: Instant,
        request: &mut Request<'_>,
        record: &mut Record,
    ) -> Result<Reply, Loss> {
        let part = request.part;
        request.earlier_tries = record.tries();
        record.start_try();
        lease.flight.sent_at = Instant::now();
        let queued = lease.flight.sent_at - waiting_since;
        let alarm = lease
            .look_after
            .filter(|_| record.may_hedge())
            .map(Alarm::new);
        let flight = alarm.is_some().then(|| lease.flight.clone());

        let mut first = pin!(self.fly(lease, queued, request, alarm.as_ref()));
        let timely = poll_fn(|context| match first.as_mut().poll(context) {
            Poll::Pending if alarm.as_ref().is_some_and(Alarm::has_rung) => Poll::Ready(None),
            polled => polled.map(Some),
        });
        if let Some(landing) = timely.await {
            return self.land(landing, part, record);
        }
        let flight = flight.expect("it is kept if there is an alarm");
        Box::pin(self.race_hedges(first, flight, part, record)).await
    }

    async fn race_hedges(
        &self,
        first: Pin<&mut (impl Future<Output = Landing> + Send)>,
        flight: Flight,
        part: &Part,
        record: &mut Record,
    ) -> Result<Reply, Loss> {
        let mut out = FuturesUnordered::<BoxFuture<(Landing, bool)>>::new();
        out.push(first.map(|landing| (landing, false)).boxed());
        // The requests that are out, in the order in which they were sent.
        let mut flights = vec![flight];
        let mut fits_elsewhere = true;
        let mut last_loss = None::<Loss>;
        loop {
            let may_hedge = fits_elsewhere && flights.len() < MOST_FLIGHTS && record.may_hedge();
            let loss = (last_loss.as_ref()).map(|loss| (loss.failure.fault, loss.step));
            tokio::select! {
                biased;
                Some((landing, refundable)) = out.next() => {
                    let is_own = |flight: &Flight| Arc::ptr_eq(&flight.session, landing.lease.session());
                    let position = flights.iter().position(is_own).expect("it was out");
                    flights.remove(position);
                    match self.land(landing, part, record) {
                        Ok(reply) => {
                            self.router.overtaken(flights[..position].iter(), refundable);
                            return Ok(reply);
                        }
                        Err(loss) if flights.is_empty() => return Err(loss),
                        Err(loss) => last_loss = Some(loss),
                    }
                }
                hedge = self.router.hedge(&flights, record, loss), if may_hedge => {
                    let Some(Hedge { mut lease, refundable }) = hedge else {
                        self.router.overtaken(flights.iter(), true);
                        for flight in &flights {
                            record.abandon(&flight.session.peer.label);
                            self.router.examine(&flight.session);
                        }
                        return Err(last_loss.expect("only a call that has failed abandons"));
                    };
                    let Some(mut request) = self.prepare_hedge(part, lease.session()) else {
                        fits_elsewhere = false;
                        continue;
                    };
                    request.earlier_tries = record.tries();
                    record.start_try();
                    self.router.pool.stats.lock().hedges += 1;
                    lease.flight.sent_at = Instant::now();
                    flights.push(lease.flight.clone());
                    out.push(Box::pin(async move {
                        (self.fly(lease, Duration::ZERO, &mut request, None).await, refundable)
                    }));
                }
            }
        }
    }

    /// Gives `None` if that server could not take the part as one request.
    fn prepare_hedge<'a>(&self, part: &'a Part, session: &Session) -> Option<Request<'a>> {
        if !matches!(self.split(part, session), Ok(None)) {
            return None;
        }
        let mut request = Request::new(part);
        let settings = &self.router.pool.settings;
        let converted = request.prepare(&session.plan, &self.pools.converted, settings);
        converted.ok().map(|()| request)
    }

    pub(super) async fn fly(
        &self,
        lease: Lease,
        queued: Duration,
        request: &mut Request<'_>,
        alarm: Option<&Alarm>,
    ) -> Landing {
        let Flight {
            session, sent_at, ..
        } = &lease.flight;
        let result = self.attempt(session, request, *sent_at, alarm).await;
        if result.is_ok() {
            request.record_losses(&session.plan, &self.router.pool.stats);
        }
        Landing {
            lease,
            queued,
            result,
        }
    }

    /// Tells the router how a request has ended, and frees its slot only after that.
    pub(super) fn land(
        &self,
        landing: Landing,
        part: &Part,
        record: &mut Record,
    ) -> Result<Reply, Loss> {
        let (router, flight) = (&self.router, &landing.lease.flight);
        let session = &flight.session;
        let server = &session.peer.label;
        let failure = match landing.result {
            Ok(mut reply) => {
                router.answered(flight);
                let mut stats = router.pool.stats.lock();
                stats.record_reply(server, reply.size);
                if !session.has_served.swap(true, Ordering::Relaxed) {
                    let plan = &session.plan;
                    stats.record_converters(&plan.model, plan.converters.to_string(), server);
                }
                drop(stats);
                if let Some(rest) = &mut reply.rest {
                    rest.lease = Some(landing.lease);
                }
                return Ok(reply);
            }
            Err(failure) => failure,
        };
        let attempt = failure.at(server, landing.queued, flight.sent_at.elapsed());
        tracing::debug!("an attempt failed on {attempt}");
        let others = match part.step() {
            Some(step) if !step.is_first => Vec::new(),
            _ => router.others(session),
        };
        let divisible = self.can_divide(part);
        let action = record.failed(&failure, attempt.clone(), &others, divisible);
        let on_wire = attempt.on_wire;
        router.carry_out(action.server, session, &failure, attempt);
        Err(Loss {
            session: Arc::clone(session),
            failure,
            on_wire,
            step: action.call,
        })
    }
}
