//! One try of one request on one server.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::time::Instant;
use tracing::Instrument;

use super::context::Deadline;
use super::reply::Reply;
use super::request::Request;
use crate::check::Version;
use crate::failure::{Failure, Fault, Reach};
use crate::meters::count_failed_request;
use crate::pool::Session;
use crate::transport::{Answer, Payload, Terms, without_secrets};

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

impl Request<'_> {
    /// The `timeout` covers everything up to the last byte of the reply, or of the first response.
    pub(super) async fn attempt(
        &mut self,
        session: &Arc<Session>,
        started: Instant,
        alarm: Option<&Alarm>,
    ) -> Result<Reply, Failure> {
        let (caller, entries, server) = (self.caller, self.part.entries, &session.peer.label);
        let (limit, deadline) = (caller.router.target.timeout, self.part.context.deadline);
        let span = tracing::debug_span!("attempt", server, entries);
        let ended = {
            // Pinned first, since each wrapper would otherwise copy the whole future.
            let exchange = pin!(self.exchange(session));
            let mut exchange = exchange.instrument(span);
            let mut alarm = alarm.filter(|alarm| limit.is_zero() || alarm.after < limit);
            loop {
                let wake_at = earliest(started, alarm.map_or(limit, |own| own.after), deadline);
                let ended = caller.pool.executor.until(wake_at, &mut exchange).await;
                match (ended, alarm.take()) {
                    (None, Some(alarm)) => alarm.has_rung.store(true, Ordering::Relaxed),
                    (ended, _) => break ended,
                }
            }
        };
        let agreed = |reply: Reply| match &reply.named_version {
            Some(named) => caller.router.agree_on_reply(named).map(|()| reply),
            None => Ok(reply),
        };
        let failure = match ended.map(|ended| ended.and_then(agreed)) {
            Some(Ok(reply)) => {
                session.meters.duration.record(started.elapsed());
                return Ok(reply);
            }
            ended => failure_since(started, limit, deadline, ended.and_then(Result::err)),
        };
        let failure = self.in_view_of(session, session.connection.hide_secrets(failure));
        count_failed_request(&session.plan.model, server, &failure);
        Err(failure)
    }

    /// A failure can mean more or less than it says, given what was asked.
    fn in_view_of(&self, session: &Session, mut failure: Failure) -> Failure {
        let (target, context) = (&self.caller.router.target, &self.part.context);
        if let Some(extras) = &context.extras {
            failure.message = without_secrets(failure.message, extras.credentials());
            let is_denied = failure.fault == Fault::Denied && !failure.is_the_connections();
            if is_denied && !extras.headers.is_empty() {
                failure.fault = Fault::CallDenied;
                failure.message = without_secrets(failure.message, &extras.headers);
            }
        }
        if failure.fault == Fault::UnknownSequence {
            return failure.and(&format!(
                "; unless it has restarted, the server has dropped the sequence as idle: the \
                 model's `max_sequence_idle_microseconds` allows {:?} from one step's arrival to \
                 the next, and the time that a step runs counts too",
                session.scheduling.sequence_idle
            ));
        }
        if failure.fault == Fault::NoSlot && context.step.as_ref().is_none_or(|own| !own.is_first) {
            failure.fault = Fault::Overloaded;
        }
        if failure.says_that_it_lacks(&target.name) {
            if target.version == Version::Latest {
                (failure.fault, failure.reach) = (Fault::StaleVersion, Reach::Undelivered);
            }
        } else if failure.by_phrase && context.is_a_later_step() {
            // A model can run a step, and then pass on the refusal of another that it has called.
            // A first step would only start the sequence anew.
            failure.reach = Reach::MayHaveRun;
        }
        failure
    }

    async fn exchange(&mut self, session: &Arc<Session>) -> Result<Reply, Failure> {
        if session.plan.decoupled {
            return Box::pin(self.exchange_streamed(session)).await;
        }
        if self.caller.pool.settings.use_shared_memory
            && self.may_share
            && session.can_share_memory()
            && self.has_a_tensor_to_share(&session.plan)
            && let Some(reply) = Box::pin(self.exchange_shared(session)).await?
        {
            return reply.linked_to(|| self.part.lengths());
        }
        let payload = self.inline_payload(session)?;
        let answer = self.transmit(session, payload, 0).await?;
        Reply::check_inline(session, &answer, self.part.entries)?.linked_to(|| self.part.lengths())
    }

    pub(super) fn transmit<'a>(
        &'a self,
        session: &'a Session,
        payload: Payload,
        shared_bytes: usize,
    ) -> impl Future<Output = Result<Answer, Failure>> + 'a {
        let terms = self.depart(session, payload.size() + shared_bytes);
        (session.stub).infer(payload, terms, &self.caller.buffers.replies, |reply| {
            let step = self.part.context.step.as_ref();
            let turn = step.and_then(|step| Arc::clone(&step.home.turn).try_lock_owned().ok());
            self.caller.router.see_out(session, async move {
                reply.await;
                drop(turn);
            });
        })
    }

    /// Counts a request of that many `bytes` as sent, and gives its terms.
    pub(super) fn depart(&self, session: &Session, bytes: usize) -> Terms<'_> {
        let caller = self.caller;
        {
            let mut stats = caller.pool.stats.lock();
            stats.requests += 1;
            stats.bytes_sent += bytes as u64;
        }
        session.meters.requests.increment(1);
        let time_left = |deadline: Deadline| {
            let left = deadline.at.saturating_duration_since(Instant::now());
            left.saturating_add(DEADLINE_GRACE)
        };
        Terms {
            time_left: self.part.context.deadline.map(time_left),
            headers: self.part.extras().map(|extras| &extras.headers),
            earlier_tries: self.earlier_tries,
        }
    }
}

/// The failure of a wait since `started`, which ended with `failure` or else by a timer. The server
/// enforces time limits too, and may get there first, under any code.
pub(super) fn failure_since(
    started: Instant,
    limit: Duration,
    deadline: Option<Deadline>,
    failure: Option<Failure>,
) -> Failure {
    match (deadline, failure) {
        (Some(deadline), _) if deadline.has_passed() => deadline.failure(),
        (_, Some(failure)) if limit.is_zero() || started.elapsed() < limit => failure,
        _ => Failure::timed_out("timeout", limit),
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
