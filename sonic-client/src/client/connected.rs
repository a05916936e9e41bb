//! Calls through a producer.

use std::borrow::Borrow;
use std::fmt;
use std::future::ready;
use std::sync::Arc;

use futures_util::stream::{Stream, StreamExt, TryStreamExt};

use super::{Model, Versioned};
use crate::{CallOptions, Producer, Result};

/// A producer whose model has been found on a server.
///
/// [`Client::connect`](crate::Client::connect) makes one. Clones share the producer.
pub struct Connected<P> {
    producer: Arc<P>,
    model: Model<P>,
}

impl<P: Producer> Connected<P> {
    /// Joins a producer to a model that is [lazy](crate::Client::model_lazy), has options, or is a
    /// [closure](crate::testing::model).
    pub fn new(producer: P, model: Model<P>) -> Self {
        Self {
            producer: Arc::new(producer),
            model,
        }
    }

    /// The same producer, on [`Model::with`] these options.
    #[must_use]
    pub fn with(&self, options: CallOptions) -> Self {
        Self {
            producer: Arc::clone(&self.producer),
            model: self.model.with(options),
        }
    }

    /// The producer.
    #[must_use]
    pub fn producer(&self) -> &P {
        &self.producer
    }

    /// The producer's model.
    #[must_use]
    pub fn model(&self) -> &Model<P> {
        &self.model
    }

    /// Runs `acquire`, the model and `produce` on one event. Dropping the future is safe.
    ///
    /// # Errors
    ///
    /// If the producer or [`Model::infer`] fails.
    pub async fn process(&self, event: &P::Event) -> Result<P::Product> {
        let mut inputs = self.model.inputs();
        let state = self.producer.acquire(event, &mut inputs)?;
        let outputs = self.model.infer(inputs).await?;
        self.producer.produce(event, state, &outputs)
    }

    /// Like [`process`](Self::process), and tells which version of the model answered.
    ///
    /// # Errors
    ///
    /// As for [`process`](Self::process).
    pub async fn process_versioned(&self, event: &P::Event) -> Result<Versioned<P::Product>> {
        let mut inputs = self.model.inputs();
        let state = self.producer.acquire(event, &mut inputs)?;
        let Versioned { value, versions } = self.model.infer_versioned(inputs).await?;
        let value = self.producer.produce(event, state, &value)?;
        Ok(Versioned { value, versions })
    }

    /// Like [`process`](Self::process), from a thread that may block, such as one of rayon's.
    ///
    /// # Errors
    ///
    /// As for [`process`](Self::process).
    pub fn process_blocking(&self, event: &P::Event) -> Result<P::Product> {
        let executor = &self.model.untyped.pool().executor;
        executor.block_on(self.process(event))?
    }

    /// Processes enough events at once to keep the servers busy, and yields in their order the
    /// errors and the products that the producer [keeps](Producer::keep).
    pub fn stream(
        &self,
        events: impl Stream<Item = impl Borrow<P::Event>>,
    ) -> impl Stream<Item = Result<P::Product>> {
        events
            .map(move |event| async move {
                let mut inputs = self.model.inputs();
                let state = self.producer.acquire(event.borrow(), &mut inputs)?;
                // Between two items the consumer may call the same server, which it cannot while
                // this stream's requests fill `max_in_flight`. On a task, they end without a poll.
                let outputs = self.model.infer_on_task(inputs).await?;
                self.producer.produce(event.borrow(), state, &outputs)
            })
            .buffered(self.model.untyped.pool().events_in_flight())
            .try_filter(|product| ready(self.producer.keep(product)))
    }
}

impl<P> Clone for Connected<P> {
    fn clone(&self) -> Self {
        Self {
            producer: Arc::clone(&self.producer),
            model: self.model.clone(),
        }
    }
}

impl<P: Producer> fmt::Debug for Connected<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connected")
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
