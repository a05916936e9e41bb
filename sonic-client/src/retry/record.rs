//! The failures of one call.

use std::time::Duration;

use tokio::time::Instant;

use super::blame::Blame;
use super::decide::{History, decide, is_hopeless};
use super::{Action, Next, Rules};
use crate::failure::{Failure, Fault, Pushback, Reach};
use crate::{Attempt, CallError, Cause};

/// The longest pushback that is obeyed in full.
const LONGEST_HOLD: Duration = Duration::from_hours(1);

/// A failed attempt.
#[derive(Clone, Debug)]
pub(crate) struct Setback {
    pub(crate) attempt: Attempt,
    /// Whether waiting is unlikely to change the outcome.
    pub(crate) hopeless: bool,
}

#[derive(Default)]
pub(crate) struct Record {
    pub(super) rules: Rules,
    pub(super) setbacks: Vec<Setback>,
    /// What was known at the latest failure.
    pub(super) history: History,
    /// When the `retry_window` began.
    failing_since: Option<Instant>,
    held_until: Option<Instant>,
    /// The servers that the call has stopped waiting for.
    abandoned: Vec<String>,
    pub(super) blame: Blame,
    /// Whether waiting has not made room for an entry of this size.
    pub(crate) stays_too_large: bool,
    /// What the error says after its attempts.
    pub(super) remark: Option<String>,
}

impl Record {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            rules,
            ..Self::default()
        }
    }

    pub(crate) fn tries(&self) -> u32 {
        self.history.tries
    }

    /// Uses up a try for a request that is being sent, and gives the number of earlier ones.
    pub(crate) fn start_try(&mut self) -> u32 {
        let earlier = self.history.tries;
        self.history.tries = earlier.saturating_add(1);
        earlier
    }

    /// Whether the request may be sent to another server while it is still out.
    pub(crate) fn may_hedge(&self) -> bool {
        self.rules.repeatable && self.rules.hedged && !self.is_out_of_tries()
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.setbacks.is_empty()
    }

    /// How little this call has to hope of `server`: 0 if it has not failed there.
    pub(crate) fn aversion(&self, server: &str) -> usize {
        if self.is_hopeless(server) {
            usize::MAX
        } else if self.blame.is_proven() && self.blame.findings.contains_key(server) {
            usize::MAX - 1
        } else if self.has_abandoned(server) && !self.blame.has_just_met_a_broken_server() {
            // Once a server has proved broken, one that was only late is the better hope.
            usize::MAX - 2
        } else {
            self.on(server).count()
        }
    }

    /// Whether `server` may get a hedge although the call has failed there.
    pub(crate) fn may_return_to(&self, server: &str) -> bool {
        let is_held = self.held_until.is_some_and(|until| Instant::now() < until);
        !(is_held || self.is_hopeless(server) || self.has_abandoned(server))
    }

    pub(crate) fn abandon(&mut self, server: &str) {
        self.abandoned.push(server.to_owned());
    }

    pub(crate) fn has_abandoned(&self, server: &str) -> bool {
        self.abandoned.iter().any(|own| own == server)
    }

    /// Starts the `retry_window` anew, since the servers have been seen to make progress.
    pub(crate) fn restart_window(&mut self) {
        self.failing_since = None;
    }

    /// Notes that a try has failed, and decides what follows. `others` has every other server,
    /// and whether it is in use.
    pub(crate) fn failed(
        &mut self,
        failure: &Failure,
        attempt: Attempt,
        others: &[(String, bool)],
        divisible: bool,
    ) -> Action {
        if let Some(Pushback::After(pause)) = failure.pushback {
            let until = Instant::now() + pause.min(LONGEST_HOLD);
            self.held_until = self.held_until.max(Some(until));
        }
        self.excuse_first_stall(&attempt);
        let mut others = others.iter();
        self.history = History {
            divisible,
            bad_replies: self.count(&attempt.server, Cause::BadReply) + 1,
            untried_server: (others.clone())
                .any(|(other, in_use)| *in_use && self.aversion(other) == 0),
            others_hopeless: others.all(|(other, _)| self.is_hopeless(other)),
            ..self.history
        };
        let action = self.decide(failure);
        if action.call == Next::Redeliver {
            self.history.tries = self.history.tries.saturating_sub(1);
            self.history.redeliveries += 1;
        } else if failure.fault == Fault::NoSlot && action.call != Next::GiveUp {
            self.history.tries = self.history.tries.saturating_sub(1);
        } else {
            let hopeless = is_hopeless(failure, action.server, &self.history);
            self.setbacks.push(Setback { attempt, hopeless });
        }
        self.remark_on(failure);
        action
    }

    /// Notes a failure for the error to list, and decides nothing.
    pub(crate) fn note(&mut self, attempt: Attempt) {
        let hopeless = false;
        self.setbacks.push(Setback { attempt, hopeless });
    }

    pub(super) fn is_out_of_tries(&self) -> bool {
        self.rules.tries_left(self.history.tries) == 0
    }

    pub(super) fn failing_for(&mut self) -> Duration {
        let since = self.failing_since.get_or_insert_with(Instant::now);
        since.elapsed()
    }

    /// Notes a search that found every server out of use, for these reasons. It is one try.
    pub(crate) fn found_no_server(&mut self, reasons: Vec<Setback>) -> Next {
        self.start_try();
        self.history.others_hopeless = reasons.iter().all(|reason| reason.hopeless);
        for reason in reasons {
            self.excuse_first_stall(&reason.attempt);
            self.setbacks.push(reason);
        }
        self.remark = None;
        self.history.untried_server = false;
        let failure = Failure::new(Fault::NoServer, "").reached(Reach::Refused);
        self.decide(&failure).call
    }

    /// The error of a call for which `next` is the end.
    pub(crate) fn error(&mut self, model: &str, next: Next) -> CallError {
        let setbacks = self.setbacks.drain(..);
        let mut attempts: Vec<_> = setbacks.map(|setback| setback.attempt).collect();
        if let Some(last) = attempts.last_mut().filter(|_| next == Next::Reject) {
            last.cause = Cause::Rejected;
        }
        CallError {
            model: model.to_owned(),
            attempts,
            remark: self.remark.take(),
        }
    }

    fn decide(&mut self, failure: &Failure) -> Action {
        let now = Instant::now();
        self.history.failing_for = self.failing_for();
        self.history.held_for = self.held_until.map_or(Duration::ZERO, |until| until - now);
        decide(failure, &self.history, &self.rules, fastrand::f64())
    }

    /// One stall can outlast the window, which would leave no time for the other servers.
    fn excuse_first_stall(&mut self, attempt: &Attempt) {
        if attempt.cause == Cause::TimedOut
            && self.count(&attempt.server, Cause::TimedOut) == 0
            && let Some(start) = &mut self.failing_since
        {
            *start += attempt.on_wire;
        }
    }

    fn on(&self, server: &str) -> impl DoubleEndedIterator<Item = &Setback> {
        (self.setbacks.iter()).filter(move |setback| setback.attempt.server == server)
    }

    fn count(&self, server: &str, cause: Cause) -> usize {
        let alike = self.on(server).filter(|own| own.attempt.cause == cause);
        alike.count()
    }

    pub(super) fn is_hopeless(&self, server: &str) -> bool {
        let last = self.on(server).next_back();
        last.is_some_and(|last| last.hopeless)
    }
}
