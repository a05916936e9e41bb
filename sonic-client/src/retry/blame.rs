//! What the experiments on one event have shown so far, server by server.

use std::collections::BTreeMap;

use super::Rules;
use super::experiment::{Evidence, Finding, PROOF, Question};
use crate::failure::{Failure, Fault};

/// The calls of a merged request are then sent one by one, so a false suspicion costs little.
const PROOF_FOR_A_MERGED_REQUEST: u32 = 3;

pub(crate) const OVERSIZED: &str = "One entry is too large. Leaving out large events would bias \
    the results, so they count as bad events only with `reject_oversized = true`.";

pub(super) const NO_CONTROL: &str = "The event is not blamed, since there is no request that is \
    known to be good to compare it with.";

pub(super) const TOO_FEW_TRIES: &str =
    "`allowed_tries` leaves too few tries to show whether the event is to blame.";

pub(super) const NOT_REPEATABLE: &str =
    "A step of a sequence cannot be repeated, so nothing can show whether the event is to blame.";

#[derive(Default)]
pub(super) struct Blame {
    evidence: BTreeMap<String, Evidence>,
    /// Those of this round, in which each server in use has one experiment. Proof is kept for good.
    findings: BTreeMap<String, Finding>,
    latest: Option<Finding>,
    rounds: u32,
    /// Whether waiting has not made room for an entry of this size.
    pub(super) stays_too_large: bool,
}

impl Blame {
    pub(super) fn question(
        &self,
        server: &str,
        failure: &Failure,
        rules: &Rules,
        tries: u32,
    ) -> Question {
        let is_a_stated_limit = failure.fault == Fault::RequestTooLarge;
        Question {
            is_new: !self.evidence.contains_key(server),
            suspects_values: failure.fault == Fault::ModelFailed,
            blames_size: rules.reject_oversized && (self.stays_too_large || is_a_stated_limit),
            proof: if rules.merged {
                PROOF_FOR_A_MERGED_REQUEST
            } else {
                PROOF
            },
            tries_left: (rules.allowed_tries).map_or(u32::MAX, |all| all.saturating_sub(tries)),
        }
    }

    pub(super) fn evidence(&self, server: &str) -> Evidence {
        self.evidence.get(server).copied().unwrap_or_default()
    }

    pub(super) fn weigh(&mut self, server: &str, evidence: Evidence) {
        self.evidence.insert(server.to_owned(), evidence);
    }

    pub(super) fn find(&mut self, server: &str, finding: Option<Finding>) {
        self.latest = finding;
        self.findings
            .extend(finding.map(|finding| (server.to_owned(), finding)));
    }

    /// Gives the number of rounds so far.
    pub(super) fn start_next_round(&mut self) -> u32 {
        self.findings
            .retain(|_, finding| *finding == Finding::BadEvent);
        self.rounds = self.rounds.saturating_add(1);
        self.rounds
    }

    pub(super) fn has_finding(&self, server: &str) -> bool {
        self.findings.contains_key(server)
    }

    pub(super) fn has_found(&self, finding: Finding) -> bool {
        self.findings.values().any(|own| *own == finding)
    }

    /// Whether the event is shown to be bad on at least one server.
    pub(super) fn is_proven(&self) -> bool {
        self.has_found(Finding::BadEvent)
    }

    pub(super) fn has_just_met_a_broken_server(&self) -> bool {
        self.latest == Some(Finding::BrokenServer)
    }

    pub(super) fn describe_proof(&self) -> String {
        let answered: u32 = self
            .evidence
            .values()
            .map(|own| own.controls_answered)
            .sum();
        format!("The event is to blame, since {answered} controls were answered meanwhile.")
    }
}
