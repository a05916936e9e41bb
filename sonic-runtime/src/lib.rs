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
//! The other features are `tls`, which is on by default, `http`, `metrics`, `parquet`, `recipe`, `ndarray`
//! and `fixed`.

#[doc(inline)]
pub use sonic_client::{
    AnyModel, Attempt, BoxError, CallError, CallOptions, Cause, Client, Compression, Connected,
    Control, Datatype, Error, Fallback, FallbackPolicy, IndexEntry, Mode, Model, ModelSettings,
    ModelState, ModelStatistics, Parameter, Producer, Protocol, Responses, Result, Secret,
    Sequence, Server, Settings, SettingsFile, SonicModel, Stats, Tally, Versioned, convert, kind,
    tensor, testing,
};
pub use sonic_derive::SonicModel;
#[cfg(feature = "job")]
#[doc(inline)]
pub use sonic_job as job;

/// What generated code calls. Users check that code in, so this is as stable as the rest.
#[doc(hidden)]
pub mod __private {
    pub use serde;
    pub use sonic_client::convert::builtin_wire_type;
    pub use sonic_client::preprocess::{FeatureInput, FeatureRow, Preprocess};
    pub use sonic_client::untyped::{
        EntryCursor, InputBatch, OutputBatch, Signature, TensorSpec, bytes_of,
    };
}
