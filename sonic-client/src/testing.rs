//! Tests of producers, and of code that calls models, with no server.
//!
//! `#[sonic(testing)]` adds the model's side of the types: `…Inputs::read` gives what was filled in,
//! and a `…Reply` is filled as inputs are.
//!
//! ```
//! use sonic_runtime::{SonicModel, testing};
//!
//! #[derive(SonicModel)]
//! #[sonic(config = "../models/facile_all_v2/config.pbtxt", testing)]
//! struct Facile;
//!
//! let model = testing::model::<Facile>(|inputs, reply| {
//!     for features in inputs.read().input {
//!         reply.push().output_bias_add[0] = features.iter().sum();
//!     }
//!     Ok(())
//! });
//!
//! let mut inputs = model.inputs();
//! *inputs.push().input = [2.0; 47];
//! assert_eq!(model.infer_blocking(inputs)?.output_bias_add(), [[94.0]]);
//! # Ok::<(), sonic_runtime::Error>(())
//! ```

use std::sync::Arc;

use crate::call::double::{self, Double};
use crate::check::Target;
use crate::pool::{Pool, Router};
use crate::tensor::{InputBatch, OutputBatch};
use crate::{AnyModel, Model, Producer, Result, Settings, untyped};

/// A model whose bindings have the model's side of the types.
#[diagnostic::on_unimplemented(
    note = "add `#[sonic(testing)]` to `{Self}`, or `--testing` to `sonic-codegen bindings`"
)]
pub trait Testable: AnyModel {
    /// The outputs, while they are filled. Arrays start as zeros, any other output as empty, and an
    /// optional one as omitted.
    type Reply;

    #[doc(hidden)]
    fn wrap_reply(batch: InputBatch) -> Self::Reply;

    #[doc(hidden)]
    fn unwrap_reply(reply: Self::Reply) -> InputBatch;
}

/// Runs `acquire` alone, and gives the inputs that would be sent, with its state.
///
/// # Errors
///
/// If `acquire` fails, or has left a required input unfilled.
pub fn acquire<P: Producer>(producer: &P, event: &P::Event) -> Result<(P::Inputs, P::State)> {
    let mut inputs = P::wrap_inputs(InputBatch::unpooled(P::SIGNATURE, P::SIGNATURE.inputs));
    let state = producer.acquire(event, &mut inputs)?;
    let batch = P::unwrap_inputs(inputs);
    double::check_inputs(&batch)?;
    Ok((P::wrap_inputs(batch), state))
}

/// The outputs that `fill` pushes, to hand to `produce`.
///
/// # Errors
///
/// If `fill` fails, or an optional output is in some entries only.
pub fn outputs<M: Testable>(fill: impl FnOnce(&mut M::Reply) -> Result<()>) -> Result<M::Outputs> {
    let reply = reply::<M>(fill)?;
    double::complete(M::SIGNATURE, &reply, 0..reply.len).map(M::wrap_outputs)
}

/// A model whose calls `answer` answers. [`Connected::new`](crate::Connected::new) joins it to a
/// producer.
///
/// `answer` must push one entry for each of the inputs. For a decoupled model it pushes any number,
/// and each is one response. Each sequence runs on a clone of it, so what it captures by value is
/// that sequence's state. Its errors are the call's.
///
/// # Panics
///
/// If there is no tokio runtime, and no thread can be started.
pub fn model<M: Testable>(
    answer: impl FnMut(&M::Inputs, &mut M::Reply) -> Result<()> + Clone + Send + Sync + 'static,
) -> Model<M> {
    let double = Double::new(M::SIGNATURE, move || {
        let mut answer = answer.clone();
        Box::new(move |batch| reply::<M>(|reply| answer(&M::wrap_inputs(batch), reply)))
    });
    let pool = Pool::new(Settings::new()).expect("the client's thread starts");
    let target = Target::new(M::SIGNATURE, &pool.settings).expect("the defaults fit any model");
    let router = Arc::new(Router::new(Arc::new(pool), target));
    Model::new(untyped::Model::new(router, Some(double)))
}

fn reply<M: Testable>(fill: impl FnOnce(&mut M::Reply) -> Result<()>) -> Result<OutputBatch> {
    let mut reply = M::wrap_reply(InputBatch::unpooled(M::SIGNATURE, M::SIGNATURE.outputs));
    fill(&mut reply)?;
    Ok(M::unwrap_reply(reply).0)
}
