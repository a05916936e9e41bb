//! The failures of one call.

use std::time::Duration;

use tokio::time::Instant;

use super::decide::{History, decide, is_hopeless};
use super::{Action, Rules, Step, Witness};
use crate::failure::{Failure, Fault, Pushback, Reach};
use crate::{Attempt, CallError, Cause};

/// The longest pushback that is obeyed in full.
const LONGEST_HOLD: Duration = Duration::from_hours(1);

/// A failed attempt.
#[derive(Clone, Debug)]
pub(crate) struct Setback {
    pub(crate) attempt: Attempt,
    /// Whether waiting is unlikely to change it.
    pub(crate) hopeless: bool,
}

pub(crate) struct Record {
    rules: Rules,
    setbacks: Vec<Setback>,
    /// As of the latest failure.
    history: History,
    /// When the `retry_window` began.
    failing_since: Option<Instant>,
    held_until: Option<Instant>,
    /// The servers that the call has stopped waiting for.
    abandoned: Vec<String>,
}

impl Record {
    pub(crate) fn new(rules: Rules) -> Self {
        Self {
            rules,
            setbacks: Vec::new(),
            history: History::default(),
            failing_since: None,
            held_until: None,
            abandoned: Vec::new(),
        }
    }

    pub(crate) fn tries(&self) -> u32 {
        self.history.tries
    }

    /// Uses up a try for a request that is being sent.
    pub(crate) fn start_try(&mut self) {
        self.history.tries = self.history.tries.saturating_add(1);
    }

    /// Whether the request may be sent to another server while it is still out.
    pub(crate) fn may_hedge(&self) -> bool {
        let allowed = self.rules.allowed_tries;
        self.rules.repeatable
            && self.rules.hedged
            && allowed.is_none_or(|all| self.history.tries < all)
    }

    pub(crate) fn is_clean(&self) -> bool {
        self.setbacks.is_empty()
    }

    /// How little this call has to hope of `server`: 0 if it has not failed there.
    pub(crate) fn aversion(&self, server: &str) -> usize {
        // Once a witness has failed, the server that was only late is the better hope.
        let witness_failed = self.history.witness == Some(Witness::Unanswered);
        if self.is_hopeless(server) {
            usize::MAX
        } else if self.has_abandoned(server) && !witness_failed {
            usize::MAX - 1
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

    /// The servers whose model raised an error.
    pub(crate) fn failed_models(&self) -> impl Iterator<Item = &str> {
        let attempts = self.setbacks.iter().map(|setback| &setback.attempt);
        let raised = attempts.filter(|attempt| attempt.cause == Cause::ModelFailed);
        raised.map(|attempt| attempt.server.as_str())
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
            model_failures: self.history.model_failures
                + u32::from(failure.fault == Fault::ModelFailed),
            witness: None,
            divisible,
            bad_replies: self
                .count(&attempt.server, Cause::BadReply)
                .saturating_add(1),
            untried_server: (others.clone())
                .any(|(other, in_use)| *in_use && self.aversion(other) == 0),
            others_hopeless: others.all(|(other, _)| self.is_hopeless(other)),
            ..self.history
        };
        let action = self.decide(failure);
        if action.call == Step::Redeliver {
            self.history.tries = self.history.tries.saturating_sub(1);
            self.history.redeliveries += 1;
        } else {
            let hopeless = is_hopeless(failure, action.server, &self.history);
            self.setbacks.push(Setback { attempt, hopeless });
        }
        action
    }

    /// Decides again on the latest `failure`, now that its witness is in.
    pub(crate) fn witnessed(&mut self, failure: &Failure, mut witness: Witness) -> Step {
        // A server that has failed an earlier witness proves little by passing this one.
        if self.history.doubted && witness == Witness::Answered {
            witness = Witness::AnsweredInDoubt;
        }
        self.history.witness = Some(witness);
        self.history.doubted |= witness != Witness::Answered;
        self.history.proof += witness.proof();
        if witness != Witness::Unanswered {
            // The retry window counts only the time in which no server works.
            self.failing_since = None;
        }
        self.decide(failure).call
    }

    /// Notes a search that found every server out of use, for these reasons. It is one try.
    pub(crate) fn found_no_server(&mut self, reasons: Vec<Setback>) -> Step {
        self.start_try();
        let mut all_hopeless = true;
        for reason in reasons {
            self.excuse_first_stall(&reason.attempt);
            all_hopeless &= reason.hopeless;
            self.setbacks.push(reason);
        }
        self.history.untried_server = false;
        self.history.others_hopeless = all_hopeless;
        let failure = Failure::new(Fault::NoServer, "").reached(Reach::Refused);
        self.decide(&failure).call
    }

    /// Notes a failure that ends the call whatever else is known.
    pub(crate) fn end_with(&mut self, attempt: Attempt) {
        let hopeless = true;
        self.setbacks.push(Setback { attempt, hopeless });
    }

    /// The error for a call whose `step` is its last.
    pub(crate) fn error(&mut self, model: &str, step: Step) -> CallError {
        let setbacks = self.setbacks.drain(..);
        let mut attempts: Vec<_> = setbacks.map(|setback| setback.attempt).collect();
        if let Some(last) = attempts.last_mut().filter(|_| step == Step::Reject) {
            last.cause = Cause::Rejected;
        }
        CallError {
            model: model.to_owned(),
            attempts,
        }
    }

    fn decide(&mut self, failure: &Failure) -> Action {
        let now = Instant::now();
        self.history.failing_for = now - *self.failing_since.get_or_insert(now);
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

    fn count(&self, server: &str, cause: Cause) -> u32 {
        let alike = self.on(server).filter(|own| own.attempt.cause == cause);
        alike.count().try_into().unwrap_or(u32::MAX)
    }

    fn is_hopeless(&self, server: &str) -> bool {
        self.on(server)
            .next_back()
            .is_some_and(|last| last.hopeless)
    }
}
