//! A model on the servers, whatever its types.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::{Observer, Sequence};
use crate::call::double::Double;
use crate::call::{CallContext, Caller, Flow};
use crate::pool::{Pool, Router};
use crate::settled::Settled;
use crate::tensor::{InputBatch, OutputBatch, Signature};
use crate::{CallOptions, Error, Result};

/// A model on the servers. [The typed one](crate::Model) describes the methods that both have.
#[derive(Clone)]
pub struct Model {
    pub(super) caller: Arc<Caller>,
    options: Option<Arc<CallOptions>>,
    observer: Arc<OnceLock<Arc<dyn Observer>>>,
    /// What answers in place of a server, in a test.
    pub(super) double: Option<Double>,
}

#[expect(clippy::missing_errors_doc, reason = "the typed model lists them")]
impl Model {
    pub(crate) fn new(router: Arc<Router>, double: Option<Double>) -> Self {
        Self {
            caller: Arc::new(Caller::new(router)),
            options: None,
            observer: Arc::default(),
            double,
        }
    }

    /// The signature that the servers have been checked against.
    #[must_use]
    pub fn signature(&self) -> &'static Signature {
        self.caller.router.target.signature
    }

    /// An empty batch, whose memory comes from this model's pool.
    #[must_use]
    pub fn inputs(&self) -> InputBatch {
        self.caller.new_batch()
    }

    /// Calls a plain model. `versions` gets each version that has answered.
    pub async fn infer(
        &self,
        batch: InputBatch,
        versions: Option<&mut Vec<String>>,
    ) -> Result<OutputBatch> {
        self.call(batch, self.context()?, versions).await
    }

    /// Calls a plain model on the entries of several events. It gives `None` if one of them may be
    /// at fault, which a call with only that event can prove.
    pub async fn infer_events(&self, batch: InputBatch) -> Result<Option<OutputBatch>> {
        let mut context = self.context()?;
        context.has_several_events = true;
        match self.call(batch, context, None).await {
            Err(Error::Call(error)) if self.caller.may_depend_on_data(error.cause()) => Ok(None),
            Err(error) if error.is_event_specific() => Ok(None),
            outputs => outputs.map(Some),
        }
    }

    async fn call(
        &self,
        batch: InputBatch,
        context: CallContext,
        versions: Option<&mut Vec<String>>,
    ) -> Result<OutputBatch> {
        if let Some(double) = &self.double {
            return double.call(batch);
        }
        let observed = (self.observer.get()).map(|observer| (observer, batch.clone()));
        let outputs = self.caller.call(batch, context, versions).await?;
        if let Some((observer, inputs)) = observed {
            let options = self.options.as_deref();
            observer.observe(inputs, options, &outputs).await?;
        }
        Ok(outputs)
    }

    /// Calls a decoupled model.
    pub async fn infer_stream(&self, batch: InputBatch) -> Result<Flow<'static>> {
        let context = self.context()?;
        match &self.double {
            None => self.caller.open(&self.caller.whole(batch, &context)?).await,
            Some(double) => double.open(&self.caller, batch),
        }
    }

    /// Begins a sequence of a stateful model.
    #[must_use]
    pub fn sequence(&self) -> Sequence {
        Sequence::new(Self {
            double: self.double.as_ref().map(Double::with_fresh_state),
            ..self.clone()
        })
    }

    /// A handle to the same model, all of whose calls have these options.
    #[must_use]
    pub fn with(&self, options: CallOptions) -> Self {
        Self {
            options: Some(Arc::new(options.over(self.options.as_deref()))),
            ..self.clone()
        }
    }

    /// Shows `observer` the calls of this handle and of its clones, unless they have one already.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        _ = self.observer.set(observer);
    }

    /// Asks the servers now, and returns as soon as one has a model that matches.
    pub async fn ready(&self) -> Result<()> {
        if self.double.is_some() {
            return Ok(());
        }
        let router = Arc::clone(&self.caller.router);
        let asking = async move { router.ready().await };
        self.pool().executor.run(asking).await?
    }

    /// Fails if a server is seen to have loaded other weights while it answered.
    pub async fn confirm_weights(&self) -> Result<()> {
        self.caller.router.confirm_weights().await
    }

    /// The model's name on the servers.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.caller.router.target.name
    }

    /// The version that every call uses.
    #[must_use]
    pub fn version(&self) -> Option<String> {
        self.caller.router.version()
    }

    /// Whether a server in use does not list its tensors, so that only its replies can be checked.
    #[must_use]
    pub fn has_assumed_tensors(&self) -> bool {
        let sessions = self.caller.router.sessions();
        sessions.iter().any(|session| session.plan.is_assumed)
    }

    /// Whether the network is a stand-in.
    #[must_use]
    pub fn is_stand_in(&self) -> bool {
        self.caller.router.is_stand_in()
    }

    /// What each kind of server that has been accepted computes, the first one first.
    #[must_use]
    pub fn settled(&self) -> Vec<Settled> {
        self.caller.router.settled()
    }

    /// The names of the inputs, and of the outputs that the settings ask for.
    pub fn tensors_in_use(&self) -> impl Iterator<Item = &'static str> {
        let signature = self.signature();
        let outputs = self.caller.router.target.outputs.iter();
        let outputs = outputs.map(|&index| &signature.outputs[index]);
        signature.inputs.iter().chain(outputs).map(|spec| spec.name)
    }

    /// For each tensor, what the client converts it with for the servers in use, or `none`.
    #[must_use]
    pub fn converters(&self) -> BTreeMap<String, BTreeSet<String>> {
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

    /// The context of a call that starts now.
    pub(super) fn context(&self) -> Result<CallContext> {
        let Some(options) = self.options.as_deref() else {
            return Ok(CallContext::default());
        };
        options.check_secrets(&self.pool().settings.servers)?;
        CallContext::new(options)
    }

    pub(crate) fn pool(&self) -> &Pool {
        &self.caller.router.pool
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Model")
            .field("name", &self.name())
            .field("version", &self.version())
            .finish_non_exhaustive()
    }
}
