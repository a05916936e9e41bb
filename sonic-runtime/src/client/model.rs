//! Calls without a producer.

#[cfg(feature = "job")]
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use tracing::Instrument;

use crate::call::Caller;
use crate::pool::Pool;
use crate::{Result, SonicModel};

/// A model that has been found on a server: fill its inputs, and get its outputs.
///
/// It comes from [`Client::model`](crate::Client::model). Clones share their buffers and servers.
pub struct Model<M> {
    caller: Arc<Caller>,
    model: PhantomData<fn() -> M>,
}

impl<M: SonicModel> Model<M> {
    pub(super) fn new(caller: Caller) -> Self {
        Self {
            caller: Arc::new(caller),
            model: PhantomData,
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
    pub async fn infer(&self, inputs: M::Inputs) -> Result<M::Outputs> {
        Ok(M::wrap_outputs(
            self.caller.call(M::unwrap_inputs(inputs)).await?,
        ))
    }

    /// Like [`infer`](Self::infer), on a task of its own. Its request then ends, and frees its
    /// place on the server, even while nobody polls this future.
    pub(super) async fn infer_on_task(&self, inputs: M::Inputs) -> Result<M::Outputs> {
        let (caller, batch) = (Arc::clone(&self.caller), M::unwrap_inputs(inputs));
        let call = async move { caller.call(batch).await }.in_current_span();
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

    /// The model's name on the servers.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.caller.router.target.name
    }

    /// The version that every call uses, unless the servers so far know no versions.
    #[must_use]
    pub fn version(&self) -> Option<String> {
        self.caller.router.version()
    }

    /// Whether the network is a stand-in, which has the real one's interface and nothing else.
    #[must_use]
    pub fn is_stand_in(&self) -> bool {
        self.caller.router.is_stand_in()
    }

    /// For each tensor, the converters of the servers in use. `none` stands for no conversion.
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
            model: PhantomData,
        }
    }
}

impl<M: SonicModel> fmt::Debug for Model<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut model = f.debug_struct("Model");
        model
            .field("name", &self.name())
            .field("version", &self.version())
            .finish_non_exhaustive()
    }
}
