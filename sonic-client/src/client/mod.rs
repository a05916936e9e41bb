//! The client, and the handles that it gives out.

mod connected;
mod control;
mod model;
mod responses;
mod sequence;

use std::fmt;
use std::sync::Arc;

pub use self::connected::Connected;
pub use self::control::{Control, IndexEntry, ModelState, ModelStatistics, Tally};
pub use self::model::{Model, Versioned};
pub use self::responses::Responses;
pub use self::sequence::Sequence;
use crate::check::{ServedModel, Target};
use crate::pool::{Pool, Router, first_served};
use crate::tensor::Signature;
use crate::{AnyModel, Producer, Result, Settings, Stats, untyped};

/// A pool of servers, with one connection to each, for any number of models and producers.
///
/// Clones share everything. A client that is created inside a tokio runtime does its I/O there,
/// and works for as long as that runtime runs. One that is created outside starts one thread.
/// Either way, its futures can be polled by any executor, and dropping one is safe.
#[derive(Clone)]
pub struct Client {
    pool: Arc<Pool>,
}

impl Client {
    /// Checks the settings. No server is contacted until a model is asked for.
    ///
    /// # Errors
    ///
    /// If an address, a certificate, a secret or another setting cannot be used.
    pub fn new(settings: Settings) -> Result<Self> {
        Ok(Self {
            pool: Arc::new(Pool::new(settings)?),
        })
    }

    /// Finds a server whose model matches `M`, for calls without a producer.
    ///
    /// # Errors
    ///
    /// If the model's settings do not fit it, or no server has a matching model in time.
    pub async fn model<M: AnyModel>(&self) -> Result<Model<M>> {
        self.untyped_model(M::SIGNATURE).await.map(Model::new)
    }

    /// A handle that contacts no server until it is used, for a service that may start before them.
    ///
    /// The handle's calls wait for a server as they would during an outage, and [`Model::ready`]
    /// tells whether there is one. The local fallback never serves it in place of a missing model.
    ///
    /// # Errors
    ///
    /// If the model's settings do not fit it.
    pub fn model_lazy<M: AnyModel>(&self) -> Result<Model<M>> {
        let target = Target::new(M::SIGNATURE, &self.pool.settings)?;
        let router = Router::lazy(Arc::clone(&self.pool), target)?;
        Ok(Model::new(untyped::Model::new(router, None)))
    }

    /// Like [`model`](Self::model), from a thread that may block.
    ///
    /// # Errors
    ///
    /// As for [`model`](Self::model).
    pub fn model_blocking<M: AnyModel>(&self) -> Result<Model<M>> {
        self.pool.executor.block_on(self.model())?
    }

    /// Finds a server whose model matches the producer's, and readies it for events.
    ///
    /// # Errors
    ///
    /// As for [`model`](Self::model).
    pub async fn connect<P: Producer>(&self, producer: P) -> Result<Connected<P>> {
        Ok(Connected::new(producer, self.model().await?))
    }

    /// Like [`connect`](Self::connect), from a thread that may block.
    ///
    /// # Errors
    ///
    /// As for [`model`](Self::model).
    pub fn connect_blocking<P: Producer>(&self, producer: P) -> Result<Connected<P>> {
        self.pool.executor.block_on(self.connect(producer))?
    }

    /// Each server of the settings, or each address of its name, for questions and orders.
    ///
    /// # Errors
    ///
    /// If the client's runtime has stopped.
    pub async fn servers(&self) -> Result<Vec<Control>> {
        let pool = Arc::clone(&self.pool);
        let finding = async move { pool.resolved_peers().await };
        let peers = self.pool.executor.run(finding).await?;
        let control = |peer| Control {
            pool: Arc::clone(&self.pool),
            peer,
        };
        Ok(peers.into_iter().map(control).collect())
    }

    /// The counters, as they are now.
    #[must_use]
    pub fn stats(&self) -> Stats {
        self.pool.stats.lock().clone()
    }

    /// Frees the shared memory that servers hold for this client and, with `verbose`, logs their
    /// queue and compute times.
    ///
    /// Dropping the client and its handles frees that memory too, but in the background, which a
    /// process that is about to exit does not wait for.
    pub async fn close(self) {
        let pool = Arc::clone(&self.pool);
        let closing = async move { pool.close().await };
        _ = self.pool.executor.run(closing).await;
    }

    /// Like [`close`](Self::close), from a thread that may block.
    pub fn close_blocking(self) {
        let executor = self.pool.executor.clone();
        _ = executor.block_on(self.close());
    }
}

/// What our own crates build on, and users do not see.
#[doc(hidden)]
impl Client {
    /// Like [`model`](Self::model), for a signature that may be known only at run time.
    pub async fn untyped_model(&self, signature: &'static Signature) -> Result<untyped::Model> {
        let target = Target::new(signature, &self.pool.settings)?;
        let starting = Router::start(Arc::clone(&self.pool), target);
        let router = self.pool.executor.run(starting).await??;
        Ok(untyped::Model::new(router, None))
    }

    /// What the first server that answers says about a model, from which to make a signature.
    pub async fn describe(&self, model: &str) -> Result<ServedModel> {
        let (pool, model) = (Arc::clone(&self.pool), model.to_owned());
        let asking = async move { first_served(&pool, &model).await };
        self.pool.executor.run(asking).await?
    }

    /// Runs `task` where the client does its I/O, so that a caller who is slow to poll holds up no
    /// request. Dropping the future ends the task.
    pub async fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T>> + Send + 'static,
    ) -> Result<T> {
        self.pool.executor.run(task).await?
    }

    /// How many calls at once keep the servers busy.
    #[must_use]
    pub fn useful_calls(&self) -> usize {
        self.pool.events_in_flight()
    }

    /// Completes when a call is refused while none has been answered, to compare it with. More
    /// calls at once may then find a good one.
    pub async fn lacks_a_control(&self) {
        self.pool.lacks_a_control.notified().await;
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("settings", &self.pool.settings)
            .finish_non_exhaustive()
    }
}
