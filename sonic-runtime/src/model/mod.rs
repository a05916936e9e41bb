//! What generated code tells the runtime about a model, and the storage behind its structs.
//!
//! Users check generated bindings in, so these items are hidden but as stable as the rest.

mod batch;
mod column;
mod signature;

pub use batch::{EntryCursor, InputBatch, OutputBatch, bytes_of};
pub(crate) use column::Column;
pub(crate) use signature::{ConverterChoice, FixedFormat, MAX_MESSAGE_BYTES};
pub use signature::{Signature, TensorSpec};

/// A model whose inputs and outputs are known at compile time.
///
/// Derive it from a `config.pbtxt`, or generate it with `sonic-codegen bindings`.
#[diagnostic::on_unimplemented(
    note = "add `#[derive(SonicModel)]` and `#[sonic(config = \"path/to/config.pbtxt\")]` to `{Self}`"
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
