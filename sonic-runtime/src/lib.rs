//! A typed, fault-tolerant client for Triton and FPGA inference servers.

#![allow(dead_code, unused_imports)]

mod buffer;
pub mod convert;
mod error;
mod fallback;
mod model;
mod producer;
pub mod tensor;

pub use error::{Attempt, BoxError, CallError, Cause, Error, Result};
pub use fallback::{Fallback, FallbackPolicy};
pub use model::SonicModel;
pub use producer::Producer;
pub use sonic_proto::Datatype;

/// What generated code calls. Users check that code in, so this is as stable as the rest.
#[doc(hidden)]
pub mod __private {
    pub use crate::model::{EntryCursor, InputBatch, OutputBatch, Signature, TensorSpec, bytes_of};
}
