//! The two steps of a producer.

use std::any::Any;

use crate::{Result, SonicModel};

/// Turns an event into a model's inputs, and the model's outputs into a product.
///
/// One value serves every event at once, from any thread. What belongs to a single event goes
/// from `acquire` to `produce` as its [`State`](Self::State).
pub trait Producer: SonicModel + Send + Sync {
    /// What the producer reads.
    type Event;
    /// What `acquire` hands on to `produce`.
    type State;
    /// What the producer makes.
    type Product;

    /// Pushes any number of entries for `event`. With none, no request is made.
    ///
    /// # Errors
    ///
    /// [`Error::event`](crate::Error::event), if the event cannot be used.
    fn acquire(&self, event: &Self::Event, inputs: &mut Self::Inputs) -> Result<Self::State>;

    /// Makes the product from the model's answers, which are in the order of the entries.
    ///
    /// # Errors
    ///
    /// [`Error::event`](crate::Error::event), if no product can be made.
    fn produce(
        &self,
        event: &Self::Event,
        state: Self::State,
        outputs: &Self::Outputs,
    ) -> Result<Self::Product>;

    /// Whether a job or a stream keeps the event that gave `product`, as a CMSSW filter decides.
    fn keep(&self, product: &Self::Product) -> bool {
        _ = product;
        true
    }

    /// The recipe that the derive has embedded, which a job evaluates on many events at once.
    /// Only `sonic-job` knows its type.
    #[doc(hidden)]
    #[must_use]
    fn embedded_recipe() -> Option<&'static dyn Any> {
        None
    }
}
