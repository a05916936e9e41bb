//! The failures of one call.

use std::time::Duration;

use tokio::time::Instant;

use super::blame::{Blame, NO_CONTROL, NOT_REPEATABLE, OVERSIZED, TOO_FEW_TRIES};
use super::decide::{History, decide, is_hopeless, is_out_of_time};
use super::experiment::{Experiment, Finding, Halt, Subject};
use super::{Action, Rules, Step, Verdict, backoff};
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
    blame: Blame,
    /// What the error says after its attempts.
    remark: Option<String>,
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
            blame: Blame::default(),
            remark: None,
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
        if self.is_hopeless(server) {
            usize::MAX
        } else if self.blame.is_proven() && self.blame.has_finding(server) {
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

    /// Notes that waiting has not helped an earlier entry that was no larger.
    pub(crate) fn expect_to_stay_too_large(&mut self) {
        self.blame.stays_too_large = true;
    }

    pub(crate) fn stays_too_large(&self) -> bool {
        self.blame.stays_too_large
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
        } else if failure.fault == Fault::NoSlot && action.call != Step::GiveUp {
            self.history.tries = self.history.tries.saturating_sub(1);
        } else {
            let hopeless = is_hopeless(failure, action.server, &self.history);
            self.setbacks.push(Setback { attempt, hopeless });
        }
        self.remark = self.remark_on(failure).map(str::to_owned);
        action
    }

    /// Finds out whose fault the latest `failure` is, and decides what follows. Fails with the
    /// event's own request, if that ends in another way meanwhile.
    pub(crate) async fn experiment<S: Subject>(
        &mut self,
        server: &str,
        failure: &Failure,
        subject: &mut S,
    ) -> Result<Action, S::Landing> {
        let before = self.blame.evidence(server);
        let mut experiment = Experiment {
            question: (self.blame).question(server, failure, &self.rules, self.history.tries),
            evidence: before,
            refusals: Vec::new(),
            subject,
        };
        let ended = experiment.run().await;

        let Experiment {
            evidence, refusals, ..
        } = experiment;
        self.blame.weigh(server, evidence);
        if evidence.controls_answered > before.controls_answered {
            self.restart_window();
        }
        for attempt in refusals {
            self.start_try();
            let hopeless = false;
            self.setbacks.push(Setback { attempt, hopeless });
        }
        let finding = match ended {
            Ok(finding) => Some(finding),
            Err(Halt::Late) => Some(Finding::Unclear),
            Err(Halt::OutOfTries) => None,
            Err(Halt::Interrupted(reason)) => {
                let hopeless = false;
                (self.setbacks).extend(reason.map(|attempt| Setback { attempt, hopeless }));
                None
            }
            Err(Halt::Landed(landing)) => {
                self.start_try();
                return Err(landing);
            }
        };
        tracing::debug!(server, ?finding, ?evidence, "an experiment has ended");
        self.remark = self.remark_on(failure).map(str::to_owned);
        Ok(Action {
            call: self.conclude(server, finding, &subject.others()),
            server: match finding {
                Some(Finding::BrokenServer) => Verdict::Eject,
                _ => Verdict::Keep,
            },
        })
    }

    fn conclude(
        &mut self,
        server: &str,
        finding: Option<Finding>,
        others: &[(String, bool)],
    ) -> Step {
        if finding == Some(Finding::TooLarge) && self.history.divisible && !self.is_out_of_tries() {
            return Step::Split;
        }
        self.blame.find(server, finding);
        let waits_for_the_late = self.rules.skips_bad_events && self.blame.is_proven();
        let is_round_over = finding.is_none()
            || others.iter().all(|(other, in_use)| {
                !in_use
                    || self.blame.has_finding(other)
                    || (self.has_abandoned(other) && !waits_for_the_late)
                    || self.is_hopeless(other)
            });
        if is_round_over && finding.is_some() && self.blame.is_proven() {
            self.remark = Some(self.blame.describe_proof());
            return Step::Reject;
        }
        if self.is_out_of_tries() {
            return Step::GiveUp;
        }
        if !is_round_over {
            return Step::Retry(Duration::ZERO);
        }

        let failing_for = self.failing_for();
        let is_too_large = self.blame.has_found(Finding::TooLarge);
        let mut is_over = is_out_of_time(failing_for, &self.rules);
        if is_too_large {
            self.blame.stays_too_large |= failing_for >= self.rules.retry_window;
            is_over = self.blame.stays_too_large && !self.rules.reject_oversized;
            self.remark = Some(OVERSIZED.to_owned());
        } else if finding == Some(Finding::NoControl) {
            self.remark = Some(NO_CONTROL.to_owned());
        }
        if is_over {
            if let Some(last) = self.setbacks.last_mut().filter(|_| is_too_large) {
                last.attempt.cause = Cause::Unsupported;
            }
            return Step::GiveUp;
        }
        let rounds = self.blame.start_next_round();
        Step::Retry(backoff(rounds, self.rules.max_backoff, fastrand::f64()))
    }

    /// Why `failure` would not be blamed on the event, were it the last.
    fn remark_on(&self, failure: &Failure) -> Option<&'static str> {
        match failure.fault {
            Fault::RequestTooLarge if !self.history.divisible && self.rules.repeatable => {
                Some(OVERSIZED)
            }
            Fault::ModelFailed if !self.rules.repeatable => Some(NOT_REPEATABLE),
            Fault::ModelFailed if self.is_out_of_tries() => Some(TOO_FEW_TRIES),
            _ => None,
        }
    }

    fn is_out_of_tries(&self) -> bool {
        (self.rules.allowed_tries).is_some_and(|all| self.history.tries >= all)
    }

    fn failing_for(&mut self) -> Duration {
        self.failing_since
            .get_or_insert_with(Instant::now)
            .elapsed()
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
        self.remark = None;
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
