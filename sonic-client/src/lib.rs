//! A typed, fault-tolerant client for Triton and FPGA inference servers.
//!
//! ```no_run
//! use sonic_runtime::{Client, Settings, SonicModel};
//!
//! #[derive(SonicModel)]
//! #[sonic(config = "../models/deepmet/config.pbtxt")]
//! struct DeepMet;
//!
//! # async fn call() -> sonic_runtime::Result<()> {
//! let client = Client::new(Settings::new().server("gpu1:8001").server("gpu2:8001"))?;
//! let model = client.model::<DeepMet>().await?;
//!
//! let mut inputs = model.inputs();
//! inputs.push().input[0] = [0.5; 8];
//! let [px, py] = model.infer(inputs).await?.output_bias_add()[0];
//! # Ok(()) }
//! ```
//!
//! | To | Use |
//! |---|---|
//! | Get types from a model's config | [`SonicModel`](derive@SonicModel), and [`tensor`] for what they borrow |
//! | Call a model | [`Client`], [`Settings`] and [`Model`] |
//! | Turn events into products | [`Producer`] and [`Connected`] |
//! | Give a call a deadline, a priority or headers | [`CallOptions`] |
//! | Call a sequence or decoupled model | [`kind`], [`Sequence`] and [`Responses`] |
//! | Ask a server about itself, or load a model | [`Control`] |
//! | Test with no server | [`testing`] |
//! | Use FPGA servers too | [`convert`] |
//! | Run over files of events | The `job` module, behind the feature of that name |
//!
//! The other features are `tls`, which is on by default, `metrics`, `parquet`, `ndarray` and `fixed`.

mod buffer;
mod call;
mod check;
mod client;
pub mod convert;
mod cores;
mod error;
mod executor;
mod failure;
mod fallback;
#[cfg(feature = "job")]
pub mod job;
pub mod kind;
mod meters;
mod model;
mod pool;
mod preprocess;
mod producer;
mod region;
mod retry;
mod settings;
mod settings_file;
mod shm;
mod stats;
pub mod tensor;
pub mod testing;
mod transport;

pub use call::{CallOptions, Parameter};
pub use client::{
    Client, Connected, Control, IndexEntry, Model, ModelState, ModelStatistics, Responses,
    Sequence, Tally, Versioned,
};
#[doc(hidden)]
pub use cores::{Core, Cores};
pub use error::{Attempt, BoxError, CallError, Cause, Error, Result};
pub use fallback::{Fallback, FallbackPolicy};
pub use model::{AnyModel, SonicModel};
pub use producer::Producer;
pub use settings::{Compression, Mode, ModelSettings, Secret, Server, Settings};
pub use settings_file::SettingsFile;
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
