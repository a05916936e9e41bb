//! A series of requests that share state on one server.

use std::borrow::BorrowMut;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use sonic_proto::inference::infer_parameter::ParameterChoice;

use super::Model;
use crate::call::{CallContext, Flow, Home, Part};
use crate::tensor::{InputBatch, OutputBatch};
use crate::{Attempt, CallError, Cause, Datatype, Error, Result};

/// One sequence of a stateful model. [The typed one](crate::Sequence) has its rules.
pub struct Sequence {
    /// The model, which gives the inputs of a step.
    pub model: Model,
    /// The correlation id.
    pub id: u64,
    home: Arc<Home>,
    has_started: bool,
    progress: Progress,
    /// The latest step, whose shape the model is known to take.
    latest: Option<Part>,
}

enum Progress {
    BetweenSteps,
    /// A step is out, or was dropped while it was.
    InStep,
    Lost(CallError),
    Ended,
}

#[expect(clippy::missing_errors_doc, reason = "the typed sequence lists them")]
impl Sequence {
    pub(super) fn new(model: Model) -> Self {
        Self {
            id: next_id(model.signature().sequence),
            model,
            home: Arc::default(),
            has_started: false,
            progress: Progress::BetweenSteps,
            latest: None,
        }
    }

    /// Runs the next step of a model that answers once.
    pub async fn step(&mut self, batch: InputBatch, is_last: bool) -> Result<OutputBatch> {
        let caller = Arc::clone(&self.model.caller);
        if let Some(double) = &self.model.double {
            self.model.context()?;
            caller.check_entries(batch.len())?;
            return double.call(batch);
        }
        let answered = caller.call_whole(self.begin(batch, is_last)?).await;
        self.settle(answered, is_last)
    }

    /// Runs the next step of a decoupled model. The responses hold `owner` until they end.
    pub async fn step_stream<'a>(
        mut owner: impl BorrowMut<Self> + Send + 'a,
        batch: InputBatch,
        is_last: bool,
    ) -> Result<Flow<'a>> {
        let sequence = owner.borrow_mut();
        let caller = Arc::clone(&sequence.model.caller);
        if let Some(double) = &sequence.model.double {
            sequence.model.context()?;
            return double.open(&caller, batch);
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
        let outputs = outputs.boxed();
        Ok(Flow { outputs, version })
    }

    /// The version of the model that the sequence runs on.
    #[must_use]
    pub fn version(&self) -> Option<String> {
        self.home
            .session
            .lock()
            .as_ref()?
            .version()
            .map(str::to_owned)
    }

    fn begin(&mut self, batch: InputBatch, is_last: bool) -> Result<&Part> {
        let reason = match &self.progress {
            Progress::BetweenSteps => {
                let whole = self.model.caller.whole(batch, &self.context(is_last)?)?;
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

    fn context(&self, is_last: bool) -> Result<CallContext> {
        let id = match self.model.signature().sequence {
            Some(Datatype::Bytes) => ParameterChoice::StringParam(self.id.to_string()),
            _ => ParameterChoice::Int64Param(self.id.cast_signed()),
        };
        let router = &self.model.caller.router;
        let first_wait = (!self.has_started).then(|| router.longest_wait_for_a_slot());
        Ok((self.model.context()?).in_sequence(id, &self.home, first_wait, is_last))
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
        (self.model.caller).error(Attempt::in_the_client(cause, problem, Duration::ZERO))
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        // Even if the first step failed, the last must not start the sequence anew.
        self.has_started = true;
        let is_open =
            self.home.session.lock().is_some() && !matches!(self.progress, Progress::Ended);
        let (true, Some(latest), Ok(context)) = (is_open, &self.latest, self.context(true)) else {
            return;
        };
        let caller = Arc::clone(&self.model.caller);
        let last = caller.blank(latest, context.without_deadline());
        // If this fails, the server ends the sequence once it has been idle for long enough.
        let executor = &self.model.pool().executor;
        let turn = Arc::clone(&self.home.turn);
        executor.spawn(async move {
            drop(turn.lock().await);
            caller.discard(&last).await;
        });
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
