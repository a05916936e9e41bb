//! What generated code tells the client about a model.
//!
//! Users check generated bindings in, so the hidden items are as stable as the rest.

use crate::kind::Plain;
use crate::tensor::{InputBatch, OutputBatch, Signature};

/// A [plain](crate::kind) model whose inputs and outputs are known at compile time.
///
/// Derive it from a `config.pbtxt`, or generate it with `sonic-codegen bindings`. A sequence or
/// decoupled model gets only [`AnyModel`] from them, so that it cannot be called as a plain one.
#[diagnostic::on_unimplemented(
    note = "a sequence or decoupled model is called with `sequence` or `infer_stream`, and cannot be a `Producer`",
    note = "for any other, add `#[derive(SonicModel)]` and `#[sonic(config = \"path/to/config.pbtxt\")]` to `{Self}`"
)]
pub trait SonicModel: 'static {
    /// A batch of entries to send.
    type Inputs: Send + 'static;
    /// The model's answer to each entry of a batch.
    type Outputs: Send + Sync + 'static;

    #[doc(hidden)]
    const SIGNATURE: &'static Signature;

    #[doc(hidden)]
    fn wrap_inputs(batch: InputBatch) -> Self::Inputs;

    #[doc(hidden)]
    fn unwrap_inputs(inputs: Self::Inputs) -> InputBatch;

    #[doc(hidden)]
    fn wrap_outputs(batch: OutputBatch) -> Self::Outputs;
}

/// A model of any [kind](crate::kind). Every [`SonicModel`] is one.
#[diagnostic::on_unimplemented(
    note = "add `#[derive(SonicModel)]` and `#[sonic(config = \"path/to/config.pbtxt\")]` to `{Self}`"
)]
pub trait AnyModel: 'static {
    /// A batch of entries to send.
    type Inputs: Send + 'static;
    /// One answer of the model.
    type Outputs: Send + Sync + 'static;
    /// One of the types in [`kind`](crate::kind).
    type Kind;

    #[doc(hidden)]
    const SIGNATURE: &'static Signature;

    #[doc(hidden)]
    fn wrap_inputs(batch: InputBatch) -> Self::Inputs;

    #[doc(hidden)]
    fn unwrap_inputs(inputs: Self::Inputs) -> InputBatch;

    #[doc(hidden)]
    fn wrap_outputs(batch: OutputBatch) -> Self::Outputs;
}

impl<M: SonicModel> AnyModel for M {
    type Inputs = M::Inputs;
    type Outputs = M::Outputs;
    type Kind = Plain;

    const SIGNATURE: &'static Signature = M::SIGNATURE;

    fn wrap_inputs(batch: InputBatch) -> M::Inputs {
        M::wrap_inputs(batch)
    }

    fn unwrap_inputs(inputs: M::Inputs) -> InputBatch {
        M::unwrap_inputs(inputs)
    }

    fn wrap_outputs(batch: OutputBatch) -> M::Outputs {
        M::wrap_outputs(batch)
    }
}
