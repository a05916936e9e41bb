//! What sets one call's requests apart from those of a call with no options.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use tokio::time::Instant;

use super::options::{CallOptions, Extras};
use crate::failure::{Failure, Fault};
use crate::pool::Session;
use crate::{Attempt, Cause, Result};

/// Where the latest step of a sequence was sent, if one has been.
pub(crate) type Home = Arc<Mutex<Option<Arc<Session>>>>;

#[derive(Clone, Default)]
pub(crate) struct Terms {
    pub(super) sent: Extras,
    pub(super) deadline: Option<Deadline>,
    pub(super) step: Option<SequenceStep>,
}

#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub(super) at: Instant,
    pub(super) limit: Duration,
}

#[derive(Clone)]
pub(super) struct SequenceStep {
    pub(super) home: Home,
    /// Until it has been taken, the first step may go to any server.
    pub(super) is_first: bool,
}

impl Terms {
    /// For a call that starts now.
    pub(crate) fn new(options: &CallOptions) -> Result<Self> {
        options.check()?;
        let deadline = |limit| {
            let at = Instant::now().checked_add(limit)?;
            Some(Deadline { at, limit })
        };
        Ok(Self {
            sent: options.sent.clone(),
            deadline: options.deadline.and_then(deadline),
            step: None,
        })
    }

    /// Makes the call the next step of a sequence.
    pub(crate) fn in_sequence(
        mut self,
        id: ParameterChoice,
        home: &Home,
        is_first: bool,
        is_last: bool,
    ) -> Self {
        let flags = [
            ("sequence_id", id),
            ("sequence_start", ParameterChoice::BoolParam(is_first)),
            ("sequence_end", ParameterChoice::BoolParam(is_last)),
        ];
        (self.sent.parameters).extend(flags.map(|(name, value)| (name.to_owned(), value)));
        let home = Arc::clone(home);
        self.step = Some(SequenceStep { home, is_first });
        self
    }

    /// Has the server refuse the request once it has been queued for `limit`, if not sooner.
    pub(crate) fn queued_for_at_most(mut self, limit: Duration) -> Self {
        let mut limit = i64::try_from(limit.as_micros().max(1)).unwrap_or(i64::MAX);
        if let Some(ParameterChoice::Int64Param(own)) = self.sent.parameters.get("timeout") {
            limit = limit.min(*own);
        }
        (self.sent.parameters).insert("timeout".to_owned(), ParameterChoice::Int64Param(limit));
        self
    }

    /// For a request that no one call waits for.
    pub(crate) fn without_deadline(self) -> Self {
        Self {
            deadline: None,
            ..self
        }
    }

    /// Those of a probe that repeats this call's request. The model may need its parameters, and a
    /// proxy its headers.
    pub(super) fn of_probe(&self) -> Self {
        let mut sent = self.sent.clone();
        sent.id.clear();
        Self {
            sent,
            ..Self::default()
        }
    }
}

impl Deadline {
    pub(super) fn has_passed(self) -> bool {
        Instant::now() >= self.at
    }

    pub(super) fn failure(self) -> Failure {
        let problem = format!("the call's deadline of {:?} has passed", self.limit);
        Failure::new(Fault::PastDeadline, problem)
    }

    /// The failure of a call that is waiting, and has no request out.
    pub(super) fn in_the_client(self) -> Attempt {
        Attempt::in_the_client(Cause::TimedOut, self.failure().message, self.limit)
    }
}
