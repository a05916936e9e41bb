//! Calls without a producer.

#[cfg(feature = "job")]
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use tracing::Instrument;

use super::{Responses, Sequence};
use crate::call::double::Double;
use crate::call::{Caller, Terms};
use crate::kind::{Decoupled, TakesSequences};
use crate::model::{InputBatch, OutputBatch};
use crate::pool::{Pool, Router};
use crate::{AnyModel, CallOptions, Result, SonicModel};

/// A model on the servers: fill its inputs, and get its outputs.
///
/// It comes from [`Client::model`](crate::Client::model). Clones share their buffers and servers.
///
/// How it is called depends on its [kind](crate::kind).
pub struct Model<M> {
    pub(super) caller: Arc<Caller>,
    options: Option<Arc<CallOptions>>,
    /// What answers in place of a server, in a test.
    pub(super) double: Option<Double>,
    bindings: PhantomData<fn() -> M>,
}

/// A model's outputs or a producer's product, and which version of the model it came from.
#[derive(Debug)]
#[non_exhaustive]
pub struct Versioned<T> {
    /// What the call gave.
    pub value: T,
    /// One version, unless the call took several requests during a rollout: then the lowest is first.
    /// None, if there were no entries or the server knows no versions.
    pub versions: Vec<String>,
}

impl<M: SonicModel> Model<M> {
    /// Like [`infer`](Self::infer), and tells which version answered.
    ///
    /// # Errors
    ///
    /// As for [`infer`](Self::infer).
    pub async fn infer_versioned(&self, inputs: M::Inputs) -> Result<Versioned<M::Outputs>> {
        let mut versions = Vec::new();
        let outputs = self.call(M::unwrap_inputs(inputs), Some(&mut versions));
        let value = M::wrap_outputs(outputs.await?);
        Ok(Versioned { value, versions })
    }

    /// Like [`infer`](Self::infer), on a task of its own. Its request then ends, and frees its
    /// place on the server, even while nobody polls this future.
    pub(super) async fn infer_on_task(&self, inputs: M::Inputs) -> Result<M::Outputs> {
        let (model, batch) = (self.clone(), M::unwrap_inputs(inputs));
        let call = async move { model.call(batch, None).await }.in_current_span();
        Ok(M::wrap_outputs(self.pool().executor.run(call).await?))
    }

    /// Like [`infer`](Self::infer), from a thread that may block.
    ///
    /// # Errors
    ///
    /// As for [`infer`](Self::infer).
    pub fn infer_blocking(&self, inputs: M::Inputs) -> Result<M::Outputs> {
        self.pool().executor.block_on(self.infer(inputs))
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
        let (batch, terms) = (M::unwrap_inputs(inputs), self.terms()?);
        let flow = match &self.double {
            None => self.caller.open(&self.caller.whole(batch, terms)?).await?,
            Some(double) => double.open(&self.caller, batch)?,
        };
        Ok(Responses::new(flow))
    }
}

impl<M: AnyModel> Model<M> {
    pub(crate) fn new(router: Arc<Router>, double: Option<Double>) -> Self {
        Self {
            caller: Arc::new(Caller::new(router)),
            options: None,
            double,
            bindings: PhantomData,
        }
    }

    /// An empty batch, whose memory comes from this model's pool.
    #[must_use]
    pub fn inputs(&self) -> M::Inputs {
        M::wrap_inputs(self.caller.new_batch())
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
    pub async fn infer(&self, inputs: <M as AnyModel>::Inputs) -> Result<<M as AnyModel>::Outputs>
    where
        // rustc shows the trait's advice only for a bound on the method, not on the `impl`.
        M: SonicModel,
    {
        let outputs = self
            .call(<M as AnyModel>::unwrap_inputs(inputs), None)
            .await?;
        Ok(<M as AnyModel>::wrap_outputs(outputs))
    }

    async fn call(
        &self,
        batch: InputBatch,
        versions: Option<&mut Vec<String>>,
    ) -> Result<OutputBatch> {
        let terms = self.terms()?.map(Arc::new);
        match &self.double {
            None => self.caller.call(batch, terms, versions).await,
            Some(double) => double.call(batch),
        }
    }

    /// Begins a sequence. Nothing is sent until its first step.
    #[must_use]
    pub fn sequence(&self) -> Sequence<M>
    where
        M::Kind: TakesSequences,
    {
        let double = self.double.as_ref().map(Double::with_fresh_state);
        Sequence::new(Self {
            double,
            ..self.clone()
        })
    }

    /// A handle to the same model, all of whose calls have these options. Those of this handle
    /// fill the gaps. It is cheap enough to make for each call.
    #[must_use]
    pub fn with(&self, options: CallOptions) -> Self {
        Self {
            options: Some(Arc::new(options.over(self.options.as_deref()))),
            ..self.clone()
        }
    }

    /// Asks the servers now, and returns as soon as one has a model that matches. It suits a
    /// service's readiness probe.
    ///
    /// # Errors
    ///
    /// If none has, with each server's reason. Nothing is retried.
    pub async fn ready(&self) -> Result<()> {
        if self.double.is_some() {
            return Ok(());
        }
        let router = Arc::clone(&self.caller.router);
        let asking = async move { router.ready().await };
        self.pool().executor.run(asking).await
    }

    /// The model's name on the servers.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.caller.router.target.name
    }

    /// The version that every call uses, unless the servers so far know no versions. If the
    /// `latest` is followed, it is the highest in use.
    #[must_use]
    pub fn version(&self) -> Option<String> {
        self.caller.router.version()
    }

    /// Whether the network is a stand-in, which has the real one's interface and nothing else.
    #[must_use]
    pub fn is_stand_in(&self) -> bool {
        self.caller.router.is_stand_in()
    }

    /// For each tensor, what the client converts it with for the servers in use, or `none`.
    #[cfg(feature = "job")]
    pub(crate) fn converters(&self) -> BTreeMap<String, BTreeSet<String>> {
        let mut converters = BTreeMap::<_, BTreeSet<_>>::new();
        for session in self.caller.router.sessions() {
            for tensor in session.plan.inputs.iter().chain(&session.plan.outputs) {
                let name = tensor.codec.converter().map_or("none", |used| used.name());
                let names = converters.entry(tensor.spec.name.to_owned()).or_default();
                names.insert(name.to_owned());
            }
        }
        converters
    }

    /// Those of a call that starts now, if it has options.
    pub(super) fn terms(&self) -> Result<Option<Terms>> {
        let Some(options) = self.options.as_deref() else {
            return Ok(None);
        };
        options.check_secrets(&self.pool().settings.servers)?;
        Terms::new(options).map(Some)
    }

    #[cfg(feature = "job")]
    pub(crate) fn caller(&self) -> &Arc<Caller> {
        &self.caller
    }

    pub(super) fn pool(&self) -> &Pool {
        &self.caller.router.pool
    }
}

impl<M> Clone for Model<M> {
    fn clone(&self) -> Self {
        Self {
            caller: Arc::clone(&self.caller),
            options: self.options.clone(),
            double: self.double.clone(),
            bindings: PhantomData,
        }
    }
}

impl<M: AnyModel> fmt::Debug for Model<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("Model");
        model
            .field("name", &self.name())
            .field("version", &self.version())
            .finish_non_exhaustive()
    }
}
