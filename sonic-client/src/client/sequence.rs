//! A sequence, in its model's own types.

use std::fmt;
use std::marker::PhantomData;

use super::Responses;
use crate::kind::{Stateful, StatefulDecoupled};
use crate::{AnyModel, Result, untyped};

/// One sequence of a stateful model, from [`Model::sequence`](crate::Model::sequence).
///
/// A sequence has a correlation id of its own, marks its first and last steps, and stays on the
/// server that took the first. Each step is one entry, and borrows the sequence until it is answered.
///
/// A step that may have run is never sent again. If one fails, or is dropped before its answer, the
/// sequence is [lost](crate::Error::SequenceLost), and every later step says so.
///
/// Dropping a sequence that has not ended frees its place on the server. Triton ends one only by a
/// step, so the model then sees a last step of zeros.
pub struct Sequence<M: AnyModel> {
    pub(super) untyped: untyped::Sequence,
    pub(super) bindings: PhantomData<fn() -> M>,
}

impl<M: AnyModel<Kind = Stateful>> Sequence<M> {
    /// Runs the next step.
    ///
    /// # Errors
    ///
    /// [`SequenceLost`](crate::Error::SequenceLost), unless the inputs or options could not be sent. The sequence
    /// can then go on.
    pub async fn step(&mut self, inputs: M::Inputs) -> Result<M::Outputs> {
        let outputs = self.untyped.step(M::unwrap_inputs(inputs), false);
        outputs.await.map(M::wrap_outputs)
    }

    /// Runs the last step. The sequence is over even if that fails.
    ///
    /// # Errors
    ///
    /// As for [`step`](Self::step).
    pub async fn end(mut self, inputs: M::Inputs) -> Result<M::Outputs> {
        let outputs = self.untyped.step(M::unwrap_inputs(inputs), true);
        outputs.await.map(M::wrap_outputs)
    }
}

impl<M: AnyModel<Kind = StatefulDecoupled>> Sequence<M> {
    /// Runs the next step, and gives its responses once the first has come. They must be read to
    /// their end: dropping them sooner cancels the step, and loses the sequence.
    ///
    /// # Errors
    ///
    /// [`SequenceLost`](crate::Error::SequenceLost), unless the inputs or options could not be sent. The sequence
    /// can then go on.
    pub async fn step_stream(&mut self, inputs: M::Inputs) -> Result<Responses<'_, M>> {
        let flow =
            untyped::Sequence::step_stream(&mut self.untyped, M::unwrap_inputs(inputs), false);
        flow.await.map(Responses::new)
    }

    /// Runs the last step, and gives its responses once the first has come.
    ///
    /// # Errors
    ///
    /// As for [`step_stream`](Self::step_stream).
    pub async fn end_stream(self, inputs: M::Inputs) -> Result<Responses<'static, M>> {
        let flow = untyped::Sequence::step_stream(self.untyped, M::unwrap_inputs(inputs), true);
        flow.await.map(Responses::new)
    }
}

impl<M: AnyModel> Sequence<M> {
    /// An empty batch, for one entry.
    #[must_use]
    pub fn inputs(&self) -> M::Inputs {
        M::wrap_inputs(self.untyped.model.inputs())
    }

    /// The correlation id. A model that wants text gets these digits.
    #[must_use]
    pub fn id(&self) -> u64 {
        self.untyped.id
    }

    /// The version of the model that the sequence runs on, from its first step to its last.
    #[must_use]
    pub fn version(&self) -> Option<String> {
        self.untyped.version()
    }
}

impl<M: AnyModel> fmt::Debug for Sequence<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence")
            .field("model", &self.untyped.model.name())
            .field("id", &self.id())
            .finish_non_exhaustive()
    }
}
