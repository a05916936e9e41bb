//! What the experiments on one event have shown, server by server, and what follows from that.

use std::collections::BTreeMap;
use std::time::Duration;

use super::decide::is_out_of_time;
use super::experiment::{Evidence, Experiment, Finding, Halt, PROOF, Question, Subject};
use super::{Action, Next, Record, Verdict, backoff};
use crate::Cause;
use crate::failure::{Failure, Fault};

/// The calls of a rejected merged request are sent one by one, so a false suspicion costs little.
const PROOF_FOR_A_MERGED_REQUEST: u32 = 3;

pub(crate) const OVERSIZED: &str = "One entry is too large. Leaving out large events would bias \
    the results, so they count as bad events only with `reject_oversized = true`.";

const NO_CONTROL: &str = "The event is not blamed, since there is no request that is \
    known to be good to compare it with.";

const TOO_FEW_TRIES: &str =
    "`allowed_tries` leaves too few tries to show whether the event is to blame.";

const NOT_REPEATABLE: &str =
    "A step of a sequence cannot be repeated, so nothing can show whether the event is to blame.";

#[derive(Default)]
pub(super) struct Blame {
    evidence: BTreeMap<String, Evidence>,
    /// The findings of this round, in which each server in use has one experiment. Proof is kept
    /// for good.
    pub(super) findings: BTreeMap<String, Finding>,
    latest: Option<Finding>,
    rounds: u32,
}

impl Blame {
    fn has_found(&self, finding: Finding) -> bool {
        self.findings.values().any(|own| *own == finding)
    }

    /// Whether the event is shown to be bad on at least one server.
    pub(super) fn is_proven(&self) -> bool {
        self.has_found(Finding::BadEvent)
    }

    pub(super) fn has_just_met_a_broken_server(&self) -> bool {
        self.latest == Some(Finding::BrokenServer)
    }
}

impl Record {
    /// Finds out whose fault the latest `failure` is, and decides what follows. Fails with the
    /// event's own request, if that ends in another way meanwhile.
    pub(crate) async fn experiment<S: Subject>(
        &mut self,
        server: &str,
        failure: &Failure,
        subject: &mut S,
    ) -> Result<Action, S::Outcome> {
        let (rules, before) = (&self.rules, self.blame.evidence.get(server).copied());
        let is_a_stated_limit = failure.fault == Fault::RequestTooLarge;
        let question = Question {
            is_new: before.is_none(),
            suspects_values: failure.fault == Fault::ModelFailed,
            blames_size: rules.reject_oversized && (self.stays_too_large || is_a_stated_limit),
            proof: if rules.merged {
                PROOF_FOR_A_MERGED_REQUEST
            } else {
                PROOF
            },
            tries_left: rules.tries_left(self.history.tries),
        };
        let before = before.unwrap_or_default();
        let mut experiment = Experiment {
            subject,
            question,
            evidence: before,
            refusals: Vec::new(),
        };
        let ended = experiment.run().await;

        let evidence = experiment.evidence;
        self.blame.evidence.insert(server.to_owned(), evidence);
        if evidence.controls_answered > before.controls_answered {
            self.restart_window();
        }
        for attempt in experiment.refusals {
            self.start_try();
            self.note(attempt);
        }
        let finding = match ended {
            Ok(finding) => Some(finding),
            Err(Halt::Late) => Some(Finding::Unclear),
            Err(Halt::OutOfTries | Halt::Interrupted(None)) => None,
            Err(Halt::Interrupted(Some(attempt))) => {
                self.note(attempt);
                None
            }
            Err(Halt::Ended(outcome)) => {
                self.start_try();
                return Err(outcome);
            }
        };
        tracing::debug!(server, ?finding, ?evidence, "an experiment has ended");
        self.remark_on(failure);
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
    ) -> Next {
        if finding == Some(Finding::TooLarge) && self.history.divisible && !self.is_out_of_tries() {
            return Next::Split;
        }
        // The caller then sends the events in smaller groups, and so blames none of them yet.
        if finding == Some(Finding::NoControl) && self.rules.may_hold_a_control {
            return Next::Reject;
        }
        self.blame.latest = finding;
        (self.blame.findings).extend(finding.map(|finding| (server.to_owned(), finding)));
        let waits_for_the_late = self.rules.skips_bad_events && self.blame.is_proven();
        let is_round_over = finding.is_none()
            || others.iter().all(|(other, in_use)| {
                !in_use
                    || self.blame.findings.contains_key(other)
                    || (self.has_abandoned(other) && !waits_for_the_late)
                    || self.is_hopeless(other)
            });
        if is_round_over && finding.is_some() && self.blame.is_proven() {
            let evidence = self.blame.evidence.values();
            let answered: u32 = evidence.map(|own| own.controls_answered).sum();
            self.remark = Some(format!(
                "The event is to blame, since {answered} controls were answered meanwhile."
            ));
            return Next::Reject;
        }
        if self.is_out_of_tries() {
            return Next::GiveUp;
        }
        if !is_round_over {
            return Next::Retry(Duration::ZERO);
        }

        let failing_for = self.failing_for();
        let is_too_large = self.blame.has_found(Finding::TooLarge);
        let mut is_over = is_out_of_time(failing_for, &self.rules);
        if is_too_large {
            self.stays_too_large |= failing_for >= self.rules.retry_window;
            is_over = self.stays_too_large && !self.rules.reject_oversized;
            self.remark = Some(OVERSIZED.to_owned());
        } else if finding == Some(Finding::NoControl) {
            self.remark = Some(NO_CONTROL.to_owned());
        }
        if is_over {
            if let Some(last) = self.setbacks.last_mut().filter(|_| is_too_large) {
                last.attempt.cause = Cause::Unsupported;
            }
            return Next::GiveUp;
        }
        let blame = &mut self.blame;
        blame.findings.retain(|_, own| *own == Finding::BadEvent);
        blame.rounds = blame.rounds.saturating_add(1);
        let pause = backoff(blame.rounds, self.rules.max_backoff, fastrand::f64());
        Next::Retry(pause)
    }

    /// Has the error say why `failure` is not blamed on the event, should it be the last.
    pub(super) fn remark_on(&mut self, failure: &Failure) {
        let remark = match failure.fault {
            Fault::RequestTooLarge if !self.history.divisible && self.rules.repeatable => {
                Some(OVERSIZED)
            }
            Fault::ModelFailed if !self.rules.repeatable => Some(NOT_REPEATABLE),
            Fault::ModelFailed if self.is_out_of_tries() => Some(TOO_FEW_TRIES),
            _ => None,
        };
        self.remark = remark.map(str::to_owned);
    }
}
