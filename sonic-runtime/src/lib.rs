//! A typed, fault-tolerant client for Triton and FPGA inference servers.

mod buffer;
mod call;
mod check;
mod client;
pub mod convert;
mod error;
mod executor;
mod failure;
mod fallback;
#[cfg(feature = "job")]
pub mod job;
mod model;
mod pool;
mod preprocess;
mod producer;
mod settings;
mod shm;
mod stats;
pub mod tensor;
mod transport;

pub use client::{Client, Connected, Model};
pub use error::{Attempt, BoxError, CallError, Cause, Error, Result};
pub use fallback::{Fallback, FallbackPolicy};
pub use model::SonicModel;
pub use producer::Producer;
pub use settings::{Compression, Mode, ModelSettings, Secret, Server, Settings, SettingsFile};
pub use sonic_derive::SonicModel;
pub use sonic_proto::Datatype;
pub use stats::Stats;

/// What generated code calls. Users check that code in, so this is as stable as the rest.
#[doc(hidden)]
pub mod __private {
    pub use crate::convert::builtin_wire_type;
    pub use crate::model::{EntryCursor, InputBatch, OutputBatch, Signature, TensorSpec, bytes_of};
    pub use crate::preprocess::{FeatureInput, FeatureRow, Preprocess};
    pub use serde;
}
