//! What the tests of every crate share: mock servers, real ones and the reference data.

#![allow(
    clippy::missing_panics_doc,
    clippy::must_use_candidate,
    reason = "test helpers fail by panicking"
)]

mod cargo;
mod daemon;
mod edit;
mod faast;
mod hostile;
mod log;
#[cfg(doctest)]
mod manual;
mod mock;
mod nginx;
mod paths;
mod port;
mod proxy;
mod python_server;
mod skip;
mod triton;

pub use cargo::{cargo, share_builds, workspace_features};
pub use edit::Edit;
pub use faast::Faast;
pub use hostile::{BREAKOUTS, ESCAPED, hostile_text, octal_literal};
pub use log::Log;
pub use mock::{Act, Gate, Mock, MockState, Page};
pub use nginx::Nginx;
pub use paths::{root, shared};
pub use proxy::Proxy;
pub use python_server::PythonServer;
pub use skip::skip;
pub use triton::{
    Triton, TritonBuilder, analysis_python, copy_folder, onnx_runtime, python, run_python,
};
