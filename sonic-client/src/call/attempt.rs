//! One try of one request on one server.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::{Buf, Bytes};
use http::HeaderMap;
use tokio::time::Instant;
use tracing::Instrument;

use super::Caller;
use super::part::Part;
use super::reply::Reply;
use super::request::Request;
use super::terms::Deadline;
use crate::check::{Target, Version};
use crate::failure::{Failure, Fault, Reach};
use crate::pool::Session;
use crate::transport::{Chunks, mark_as_retry, request_headers, without_secrets};

/// The server is given this much longer than the call's deadline. If its clock ran ahead, a
/// deadline that was merely short would be taken for a server that hangs.
const DEADLINE_GRACE: Duration = Duration::from_millis(5);

/// Tells whoever polls an attempt that it has been out for a while. The attempt sets it off, so
/// that a request needs only one timer at a time.
pub(super) struct Alarm {
    after: Duration,
    has_rung: AtomicBool,
}

impl Alarm {
    pub(super) fn new(after: Duration) -> Self {
        let has_rung = AtomicBool::new(false);
        Self { after, has_rung }
    }

    pub(super) fn has_rung(&self) -> bool {
        self.has_rung.load(Ordering::Relaxed)
    }
}

impl Caller {
    /// The `timeout` covers everything up to the last byte of the reply, or of the first response.
    pub(super) async fn attempt(
        &self,
        session: &Arc<Session>,
        request: &mut Request<'_>,
        started: Instant,
        alarm: Option<&Alarm>,
    ) -> Result<Reply, Failure> {
        let pool = &self.router.pool;
        let (limit, deadline) = (self.router.target.timeout, request.part.deadline());
        let part = request.part;
        let span = tracing::debug_span!(
            "attempt",
            server = session.peer.label,
            entries = request.part.entries
        );
        // Pinned first, since each wrapper would otherwise copy the whole future.
        let exchange = pin!(self.exchange(session, request));
        let mut exchange = exchange.instrument(span);
        let mut alarm = alarm.filter(|alarm| limit.is_zero() || alarm.after < limit);
        let ended = loop {
            let wait = alarm.map_or(limit, |alarm| alarm.after);
            let wake_at = earliest(started, wait, deadline);
            match (
                pool.executor.until(wake_at, &mut exchange).await,
                alarm.take(),
            ) {
                (None, Some(alarm)) => alarm.has_rung.store(true, Ordering::Relaxed),
                (ended, _) => break ended,
            }
        };
        let failure = match ended {
            Some(Ok(reply)) => {
                session.meters.answered(started);
                return Ok(reply);
            }
            ended => self.failure_since(started, deadline, ended.and_then(Result::err)),
        };
        let failure = self.in_view_of(session, part, failure);
        session.meters.failed(&failure);
        Err(failure)
    }

    /// The failure of a wait since `started`, which ended with `failure` or else by a timer. The
    /// server enforces time limits too, and may get there first, under any code.
    pub(super) fn failure_since(
        &self,
        started: Instant,
        deadline: Option<Deadline>,
        failure: Option<Failure>,
    ) -> Failure {
        let limit = self.router.target.timeout;
        match (deadline, failure) {
            (Some(deadline), _) if deadline.has_passed() => deadline.failure(),
            (_, Some(failure)) if limit.is_zero() || started.elapsed() < limit => failure,
            _ => Failure::timed_out("timeout", limit),
        }
    }

    /// A failure can mean more or less than it says, given what was asked.
    fn in_view_of(&self, session: &Session, part: &Part, mut failure: Failure) -> Failure {
        let target = &self.router.target;
        if let Some(extras) = part.extras() {
            failure.message = extras.without_credentials(failure.message);
        }
        if let Some(headers) = part.extras().map(|own| &own.headers)
            && !headers.is_empty()
            && failure.fault == Fault::Denied
            && !failure.is_the_connections()
        {
            failure.fault = Fault::CallDenied;
            failure.message = without_secrets(failure.message, headers);
        }
        if failure.fault == Fault::UnknownSequence {
            return failure.and(&format!(
                "; unless it has restarted, the server has dropped the sequence as idle: the \
                 model's `max_sequence_idle_microseconds` allows {:?} from one step's arrival to \
                 the next, and the time that a step runs counts too",
                session.scheduling.sequence_idle
            ));
        }
        if failure.fault == Fault::NoSlot && !part.step().is_some_and(|step| step.is_first) {
            failure.fault = Fault::Overloaded;
        }
        if failure.says_that_it_lacks(&target.name) {
            if target.version == Version::Latest {
                (failure.fault, failure.reach) = (Fault::StaleVersion, Reach::Undelivered);
            }
        } else if failure.by_phrase && part.step().is_some_and(|step| !step.is_first) {
            // A model can run a step, and then pass on the refusal of another that it has called.
            // A first step would only start the sequence anew.
            failure.reach = Reach::MayHaveRun;
        }
        failure
    }

    async fn exchange(
        &self,
        session: &Arc<Session>,
        request: &mut Request<'_>,
    ) -> Result<Reply, Failure> {
        let settings = &self.router.pool.settings;
        if session.plan.decoupled {
            return Box::pin(self.exchange_streamed(session, request)).await;
        }
        if settings.use_shared_memory
            && request.may_share
            && !session.peer.is_fallback
            && request.has_a_tensor_to_share(&session.plan)
            && session.peer.regions.are_usable_on(&session.connection)
            && let Some(reply) = Box::pin(self.exchange_shared(session, request)).await?
        {
            return Ok(reply);
        }
        let body = request.inline_body(session, settings.compression, &self.pools.requests);
        let message = self.transmit(session, request, body, 0).await?;
        Reply::check_inline(session, message, request.part.entries)
    }

    pub(super) fn transmit<'a>(
        &'a self,
        session: &'a Session,
        request: &Request<'_>,
        body: Chunks,
        shared_bytes: usize,
    ) -> impl Future<Output = Result<(Bytes, usize), Failure>> + use<'a> {
        let headers = self.depart(session, request, body.remaining() + shared_bytes);
        let limit = self.router.pool.settings.max_reply_bytes;
        (session.connection).infer(headers, body, limit, &self.pools.replies)
    }

    /// Counts a request of that many `bytes` as sent, and gives its headers.
    pub(super) fn depart(
        &self,
        session: &Session,
        request: &Request<'_>,
        bytes: usize,
    ) -> HeaderMap {
        let pool = &self.router.pool;
        {
            let mut stats = pool.stats.lock();
            stats.requests += 1;
            stats.bytes_sent += bytes as u64;
        }
        session.meters.sent();
        let mut headers = match request.part.deadline() {
            None => self.headers.clone(),
            Some(deadline) => {
                let left = deadline.at.saturating_duration_since(Instant::now());
                let left = left.saturating_add(DEADLINE_GRACE);
                let limit = Some(wire_timeout(&self.router.target)).filter(|own| !own.is_zero());
                let limit = limit.map_or(left, |limit| limit.min(left));
                request_headers(limit, pool.settings.compression)
            }
        };
        if let Some(extras) = request.part.extras() {
            headers.extend(extras.headers.clone());
        }
        if request.earlier_tries > 0 {
            mark_as_retry(&mut headers, request.earlier_tries);
        }
        headers
    }
}

/// What the server is told of `timeout`. For a stream it is between responses, which gRPC cannot say.
pub(super) fn wire_timeout(target: &Target) -> Duration {
    if target.signature.decoupled {
        Duration::ZERO
    } else {
        target.timeout
    }
}

/// The end of a wait of `limit` from `started`, where zero is no limit, or the deadline if sooner.
pub(super) fn earliest(
    started: Instant,
    limit: Duration,
    deadline: Option<Deadline>,
) -> Option<Instant> {
    let own = started.checked_add(limit).filter(|_| !limit.is_zero());
    own.into_iter().chain(deadline.map(|own| own.at)).min()
}
