//! Calls without a producer.

use std::fmt;
use std::marker::PhantomData;

use tracing::Instrument;

use super::{Responses, Sequence};
use crate::kind::{Decoupled, TakesSequences};
use crate::{AnyModel, CallOptions, Result, SonicModel, untyped};

/// A model on the servers: fill its inputs, and get its outputs.
///
/// A model comes from [`Client::model`](crate::Client::model), and clones share their buffers and
/// servers. How it is called depends on its [kind](crate::kind).
pub struct Model<M> {
    #[doc(hidden)]
    pub untyped: untyped::Model,
    bindings: PhantomData<fn() -> M>,
}

/// A model's outputs or a producer's product, and which version of the model it came from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Versioned<T> {
    /// What the call gave.
    pub value: T,
    /// One version, unless the call took several requests during a rollout: then the lowest is first.
    /// The list is empty if there were no entries or the server knows no versions.
    pub versions: Vec<String>,
}

impl<M> Model<M> {
    pub(crate) fn new(untyped: untyped::Model) -> Self {
        let bindings = PhantomData;
        Self { untyped, bindings }
    }

    /// An empty batch, whose memory comes from this model's pool.
    #[must_use]
    pub fn inputs(&self) -> M::Inputs
    where
        M: AnyModel,
    {
        M::wrap_inputs(self.untyped.inputs())
    }

    /// Runs the model on every entry, and gives the outputs in the same order.
    ///
    /// No entries make no request. Entries of different shapes, or more than a server takes, make
    /// several. Dropping the future abandons them, and affects no other call. One that is
    /// kept but no longer polled keeps its place among the server's `max_in_flight`.
    ///
    /// # Errors
    ///
    /// If an input was not filled or cannot be sent, or if retries have not led to an answer.
    pub async fn infer(&self, inputs: M::Inputs) -> Result<M::Outputs>
    where
        // rustc shows the trait's advice only for a bound on the method, not on the `impl`.
        M: SonicModel,
    {
        let outputs = self.untyped.infer(M::unwrap_inputs(inputs), None);
        outputs.await.map(M::wrap_outputs)
    }

    /// Begins a sequence. Nothing is sent until its first step.
    #[must_use]
    pub fn sequence(&self) -> Sequence<M>
    where
        M: AnyModel<Kind: TakesSequences>,
    {
        Sequence {
            untyped: self.untyped.sequence(),
            bindings: PhantomData,
        }
    }

    /// A handle to the same model, all of whose calls have these options. This handle's options
    /// fill the gaps. A handle is cheap enough to make for each call.
    #[must_use]
    pub fn with(&self, options: CallOptions) -> Self {
        Self::new(self.untyped.with(options))
    }

    /// Asks the servers now, and returns as soon as one has a model that matches. It suits a
    /// service's readiness probe.
    ///
    /// # Errors
    ///
    /// If none has, with each server's reason. Nothing is retried.
    pub async fn ready(&self) -> Result<()> {
        self.untyped.ready().await
    }

    /// The model's name on the servers.
    #[must_use]
    pub fn name(&self) -> &str {
        self.untyped.name()
    }

    /// The version that every call uses, unless the servers so far know no versions. If the
    /// `latest` is followed, it is the highest in use.
    #[must_use]
    pub fn version(&self) -> Option<String> {
        self.untyped.version()
    }

    /// Whether the network is a stand-in, which has the real one's interface and nothing else.
    #[must_use]
    pub fn is_stand_in(&self) -> bool {
        self.untyped.is_stand_in()
    }
}

impl<M: SonicModel> Model<M> {
    /// Like [`infer`](Self::infer), and tells which version answered.
    ///
    /// # Errors
    ///
    /// As for [`infer`](Self::infer).
    pub async fn infer_versioned(&self, inputs: M::Inputs) -> Result<Versioned<M::Outputs>> {
        let batch = M::unwrap_inputs(inputs);
        let mut versions = Vec::new();
        let outputs = self.untyped.infer(batch, Some(&mut versions)).await?;
        let value = M::wrap_outputs(outputs);
        Ok(Versioned { value, versions })
    }

    /// Like [`infer`](Self::infer), on a task of its own. Its request then ends, and frees its
    /// place on the server, even while nobody polls this future.
    pub(super) async fn infer_on_task(&self, inputs: M::Inputs) -> Result<M::Outputs> {
        let (model, batch) = (self.untyped.clone(), M::unwrap_inputs(inputs));
        let call = async move { model.infer(batch, None).await }.in_current_span();
        let outputs = self.untyped.pool().executor.run(call).await?;
        outputs.map(M::wrap_outputs)
    }

    /// Like [`infer`](Self::infer), from a thread that may block.
    ///
    /// # Errors
    ///
    /// As for [`infer`](Self::infer).
    pub fn infer_blocking(&self, inputs: M::Inputs) -> Result<M::Outputs> {
        self.untyped.pool().executor.block_on(self.infer(inputs))?
    }
}

impl<M: AnyModel<Kind = Decoupled>> Model<M> {
    /// Sends the entries as one request, and gives its responses once the first has come.
    ///
    /// Until then the request is retried as [`infer`](Self::infer) would.
    ///
    /// # Errors
    ///
    /// If the entries do not make one request, or if retries have not led to a response.
    pub async fn infer_stream(&self, inputs: M::Inputs) -> Result<Responses<'static, M>> {
        let flow = self.untyped.infer_stream(M::unwrap_inputs(inputs));
        flow.await.map(Responses::new)
    }
}

impl<M> Clone for Model<M> {
    fn clone(&self) -> Self {
        Self::new(self.untyped.clone())
    }
}

impl<M> fmt::Debug for Model<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.untyped.fmt(f)
    }
}
