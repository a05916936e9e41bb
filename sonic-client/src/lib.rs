//! Tensors, converters, the pool of servers, and the client that calls models on them.
//!
//! Depend on `sonic-runtime`, which re-exports the part that is a promise to users. The rest serves
//! our own crates, which pin this one's version.

#![cfg_attr(
    not(feature = "http"),
    allow(
        dead_code,
        unused,
        clippy::unnecessary_wraps,
        reason = "the parts that only HTTP needs are not each marked"
    )
)]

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
pub mod kind;
mod meters;
mod model;
mod pool;
pub mod preprocess;
mod producer;
mod retry;
pub mod settings;
mod settled;
mod shm;
mod stats;
pub mod tensor;
pub mod testing;
mod transport;
pub mod untyped;

pub use call::{CallOptions, Parameter};
pub use client::{
    Client, Connected, Control, IndexEntry, Model, ModelState, ModelStatistics, Responses,
    Sequence, Tally, Versioned,
};
pub use cores::{Core, Cores};
pub use error::{Attempt, BoxError, CallError, Cause, Error, Result, with_sources};
pub use fallback::{Fallback, FallbackPolicy, StandIns};
pub use model::{AnyModel, SonicModel};
pub use producer::Producer;
pub use settings::{
    Compression, Mode, ModelSettings, Protocol, Secret, Server, Settings, SettingsFile,
};
pub use sonic_proto::Datatype;
pub use stats::Stats;
