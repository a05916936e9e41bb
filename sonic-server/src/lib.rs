//! Serves a Triton model repository on the CPU: the local fallback and the FPGA emulator.
//!
//! A [`LocalServer`] is a real gRPC server on loopback that runs each `<version>/model.onnx` with
//! ONNX Runtime, if `ORT_DYLIB_PATH` names its library, and otherwise with [rten]. Give it to a
//! client as its [`Fallback`](sonic_client::Fallback), or load models and use its address.
//! With the feature `hls4ml`, an [`Emulation`] can run a compiled hls4ml project instead.
//!
//! ```no_run
//! use sonic_server::{Emulation, LocalServer};
//!
//! let gpu = LocalServer::new("models");
//! gpu.load("deepmet")?;
//! println!("{}", gpu.start()?);
//!
//! let fpga = LocalServer::new("models")
//!     .emulate(Emulation::client_converts().converter("ap_fixed<16,6>"));
//! fpga.load("facile_all_v2")?;
//! println!("{}", fpga.start()?);
//! # Ok::<(), sonic_server::Error>(())
//! ```

mod array;
mod catalogue;
#[cfg(feature = "cli")]
mod command;
mod config;
mod emulation;
mod engine;
mod error;
mod folders;
#[cfg(feature = "hls4ml")]
mod hls4ml;
mod infer;
mod limit;
mod listener;
mod model;
mod obstacle;
mod onnx;
mod request;
mod runner;
mod server;
mod service;
mod statistics;
mod tensor;
mod threads;
mod trial;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub use crate::command::main;
pub use crate::emulation::Emulation;
pub use crate::error::Error;
pub use crate::server::LocalServer;
#[doc(hidden)]
pub use crate::{
    obstacle::obstacle,
    runner::use_onnx_runtime,
    trial::{confirm_links, measure, trial},
};
