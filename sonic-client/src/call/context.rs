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

/// What the steps of one sequence share.
#[derive(Default)]
pub(crate) struct Home {
    /// Where the latest step was sent, if one has been.
    pub(crate) session: Mutex<Option<Arc<Session>>>,
    /// Held for a step that was abandoned but still runs, which a later one could overtake.
    pub(crate) turn: Arc<tokio::sync::Mutex<()>>,
}

/// A call's options from when it starts, and its place in a sequence. The default has neither.
#[derive(Clone, Default)]
pub(crate) struct CallContext {
    /// `None` if the call's requests carry nothing but tensors.
    pub(super) extras: Option<Arc<Extras>>,
    pub(super) deadline: Option<Deadline>,
    pub(super) step: Option<SequenceStep>,
    /// Whether the entries are of several events, which the caller can send in smaller groups.
    pub(crate) has_several_events: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub(super) at: Instant,
    limit: Duration,
}

#[derive(Clone)]
pub(super) struct SequenceStep {
    pub(super) home: Arc<Home>,
    /// Until it has been taken, the first step may go to any server.
    pub(super) is_first: bool,
}

impl CallContext {
    /// The context of a call that starts now.
    pub(crate) fn new(options: &CallOptions) -> Result<Self> {
        options.check()?;
        let deadline = |limit| {
            let at = Instant::now().checked_add(limit)?;
            Some(Deadline { at, limit })
        };
        let has_extras = options.extras != Extras::default();
        Ok(Self {
            extras: has_extras.then(|| Arc::new(options.extras.clone())),
            deadline: options.deadline.and_then(deadline),
            ..Self::default()
        })
    }

    /// Makes the call the next step of a sequence. The first step, and no other, is given the
    /// longest that it may wait in the server's queue.
    pub(crate) fn in_sequence(
        mut self,
        id: ParameterChoice,
        home: &Arc<Home>,
        first_wait: Option<Duration>,
        is_last: bool,
    ) -> Self {
        let (is_first, extras) = (first_wait.is_some(), self.extras_mut());
        if let Some(limit) = first_wait {
            extras.limit_queueing(limit);
        }
        let flags = [
            ("sequence_id", id),
            ("sequence_start", ParameterChoice::BoolParam(is_first)),
            ("sequence_end", ParameterChoice::BoolParam(is_last)),
        ];
        (extras.parameters).extend(flags.map(|(name, value)| (name.to_owned(), value)));
        let home = Arc::clone(home);
        self.step = Some(SequenceStep { home, is_first });
        self
    }

    /// The context of a request that no one call waits for.
    pub(crate) fn without_deadline(mut self) -> Self {
        self.deadline = None;
        self
    }

    /// The context of a probe that repeats this call's request. The model may need the call's
    /// parameters, and a proxy its headers.
    pub(super) fn of_probe(&self) -> Self {
        let mut probe = Self::default();
        probe.extras.clone_from(&self.extras);
        probe.extras_mut().id.clear();
        probe
    }

    pub(super) fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_default())
    }

    /// Whether the call is a step of a sequence, and not its first.
    pub(super) fn is_a_later_step(&self) -> bool {
        self.step.as_ref().is_some_and(|step| !step.is_first)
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
