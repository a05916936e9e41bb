//! A series of requests that share state on one server.

use std::borrow::BorrowMut;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use sonic_proto::inference::infer_parameter::ParameterChoice;

use super::{Model, Responses};
use crate::call::{Flow, Home, Terms, Whole};
use crate::kind::{Stateful, StatefulDecoupled};
use crate::model::InputBatch;
use crate::{AnyModel, Attempt, CallError, Cause, Datatype, Error, Result};

/// One sequence of a stateful model, from [`Model::sequence`].
///
/// It has a correlation id of its own, marks its first and last steps, and stays on the server that
/// took the first. Each step is one entry, and borrows the sequence until it is answered.
///
/// A step that may have run is never sent again. If one fails, or is dropped before its answer, the
/// sequence is [lost](Error::SequenceLost), and every later step says so.
///
/// Dropping a sequence that has not ended frees its place on the server. Triton ends one only by a
/// step, so the model then sees a last step of zeros.
pub struct Sequence<M: AnyModel> {
    model: Model<M>,
    id: u64,
    home: Home,
    has_started: bool,
    progress: Progress,
    /// The latest step, whose shape the model is known to take.
    latest: Option<Whole>,
}

enum Progress {
    BetweenSteps,
    /// A step is out, or was dropped while it was.
    InStep,
    Lost(CallError),
    Ended,
}

impl<M: AnyModel<Kind = Stateful>> Sequence<M> {
    /// Runs the next step.
    ///
    /// # Errors
    ///
    /// [`Error::SequenceLost`], unless the inputs or options could not be sent. The sequence
    /// can then go on.
    pub async fn step(&mut self, inputs: M::Inputs) -> Result<M::Outputs> {
        self.answer(M::unwrap_inputs(inputs), false).await
    }

    /// Runs the last step. The sequence is over even if that fails.
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step).
    pub async fn end(mut self, inputs: M::Inputs) -> Result<M::Outputs> {
        self.answer(M::unwrap_inputs(inputs), true).await
    }

    async fn answer(&mut self, batch: InputBatch, is_last: bool) -> Result<M::Outputs> {
        let caller = Arc::clone(&self.model.caller);
        if let Some(double) = &self.model.double {
            self.model.terms()?;
            caller.check_entries(batch.len())?;
            return double.call(batch).map(M::wrap_outputs);
        }
        let answered = caller.call_whole(self.begin(batch, is_last)?).await;
        self.settle(answered, is_last).map(M::wrap_outputs)
    }
}

impl<M: AnyModel<Kind = StatefulDecoupled>> Sequence<M> {
    /// Runs the next step, and gives its responses once the first has come. They must be read to
    /// their end: dropping them sooner cancels the step, and loses the sequence.
    ///
    /// # Errors
    ///
    /// [`Error::SequenceLost`], unless the inputs or options could not be sent. The sequence
    /// can then go on.
    pub async fn step_stream(&mut self, inputs: M::Inputs) -> Result<Responses<'_, M>> {
        Self::respond(self, M::unwrap_inputs(inputs), false).await
    }

    /// Runs the last step, and gives its responses once the first has come.
    ///
    /// # Errors
    ///
    /// As for [`step_stream`](Self::step_stream).
    pub async fn end_stream(self, inputs: M::Inputs) -> Result<Responses<'static, M>> {
        Self::respond(self, M::unwrap_inputs(inputs), true).await
    }

    async fn respond<'a>(
        mut owner: impl BorrowMut<Self> + Send + 'a,
        batch: InputBatch,
        is_last: bool,
    ) -> Result<Responses<'a, M>> {
        let sequence = owner.borrow_mut();
        let caller = Arc::clone(&sequence.model.caller);
        if let Some(double) = &sequence.model.double {
            sequence.model.terms()?;
            return double.open(&caller, batch).map(Responses::new);
        }
        let Flow { outputs, version } = match caller.open(sequence.begin(batch, is_last)?).await {
            Ok(flow) => flow,
            Err(error) => return sequence.settle(Err(error), is_last),
        };
        let outputs =
            stream::try_unfold((outputs, owner), move |(mut rest, mut owner)| async move {
                match rest.try_next().await {
                    Ok(Some(next)) => Ok(Some((next, (rest, owner)))),
                    ended => owner.borrow_mut().settle(ended.map(|_| None), is_last),
                }
            });
        Ok(Responses::of(outputs.boxed(), version))
    }
}

impl<M: AnyModel> Sequence<M> {
    pub(super) fn new(model: Model<M>) -> Self {
        Self {
            model,
            id: next_id(M::SIGNATURE.sequence),
            home: Home::default(),
            has_started: false,
            progress: Progress::BetweenSteps,
            latest: None,
        }
    }

    /// An empty batch, for one entry.
    #[must_use]
    pub fn inputs(&self) -> M::Inputs {
        self.model.inputs()
    }

    /// Its correlation id. A model that wants text gets these digits.
    #[must_use]
    pub fn id(&self) -> u64 {
        self.id
    }

    /// The version of the model that it runs on, from its first step to its last.
    #[must_use]
    pub fn version(&self) -> Option<String> {
        self.home.lock().as_ref()?.version().map(str::to_owned)
    }

    fn begin(&mut self, batch: InputBatch, is_last: bool) -> Result<&Whole> {
        let reason = match &self.progress {
            Progress::BetweenSteps => {
                let whole = self.model.caller.whole(batch, Some(self.terms(is_last)?))?;
                self.progress = Progress::InStep;
                return Ok(self.latest.insert(whole));
            }
            Progress::Lost(reason) => reason.clone(),
            Progress::InStep | Progress::Ended => {
                let problem = "an earlier step was dropped before its answer, and may have run";
                self.own_failure(Cause::Unavailable, problem.to_owned())
            }
        };
        Err(Error::SequenceLost {
            id: self.id,
            reason,
        })
    }

    fn terms(&self, is_last: bool) -> Result<Terms> {
        let id = match M::SIGNATURE.sequence {
            Some(Datatype::Bytes) => ParameterChoice::StringParam(self.id.to_string()),
            _ => ParameterChoice::Int64Param(self.id.cast_signed()),
        };
        let mut terms = self.model.terms()?.unwrap_or_default();
        if !self.has_started {
            terms = terms.queued_for_at_most(self.model.caller.router.longest_wait_for_a_slot());
        }
        Ok(terms.in_sequence(id, &self.home, !self.has_started, is_last))
    }

    fn settle<T>(&mut self, result: Result<T>, is_last: bool) -> Result<T> {
        self.progress = Progress::BetweenSteps;
        let reason = match result {
            Ok(answer) => {
                self.has_started = true;
                if is_last {
                    self.progress = Progress::Ended;
                }
                return Ok(answer);
            }
            Err(Error::Call(reason)) => reason,
            // The step has run, but its outputs cannot be used.
            Err(Error::Event(problem)) => self.own_failure(Cause::Rejected, problem.to_string()),
            Err(unsent) => return Err(unsent),
        };
        self.progress = Progress::Lost(reason.clone());
        Err(Error::SequenceLost {
            id: self.id,
            reason,
        })
    }

    fn own_failure(&self, cause: Cause, problem: String) -> CallError {
        CallError::new(
            self.model.name(),
            Attempt::in_the_client(cause, problem, Duration::ZERO),
        )
    }
}

impl<M: AnyModel> Drop for Sequence<M> {
    fn drop(&mut self) {
        // Even if the first step failed, the last must not start the sequence anew.
        self.has_started = true;
        let is_open = self.home.lock().is_some() && !matches!(self.progress, Progress::Ended);
        let (true, Some(latest), Ok(terms)) = (is_open, &self.latest, self.terms(true)) else {
            return;
        };
        let caller = Arc::clone(&self.model.caller);
        let last = caller.blank(latest, terms.without_deadline());
        // If this fails, the server ends the sequence once it has been idle for long enough.
        self.model
            .pool()
            .executor
            .spawn(async move { caller.discard(&last).await });
    }
}

impl<M: AnyModel> fmt::Debug for Sequence<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence")
            .field("model", &self.model.name())
            .field("id", &self.id)
            .finish_non_exhaustive()
    }
}

/// Ids count up from a random one, since all of a server's clients share them. They are positive in
/// the `datatype` that the model reads them as.
fn next_id(datatype: Option<Datatype>) -> u64 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| RandomState::new().hash_one(()).into());
    let largest = match datatype.and_then(Datatype::size) {
        Some(4) => i32::MAX as u64,
        _ => i64::MAX as u64,
    };
    1 + NEXT.fetch_add(1, Ordering::Relaxed) % largest
}
