//! A model's ONNX network: where it is, what it takes and gives, and how that bears on the config.
//!
//! The rules are those of Triton's backend for ONNX Runtime, in its `src/onnxruntime.cc`:
//! <https://github.com/triton-inference-server/onnxruntime_backend>

mod batching;
mod compare;
mod fit;
mod interface;
mod links;
mod local;
mod locate;
mod messages;
mod onnx;
mod wire;
mod zipmap;

pub use self::batching::{Batching, Rows};
pub(crate) use self::fit::is_sparse;
pub use self::fit::{Fit, Reading};
pub use self::interface::{Network, Port, TensorType};
pub use self::links::{Axis, Confirm, Link};
pub use self::local::{Host, Measure};
pub use self::locate::{NetworkFile, local_file, served};
pub use crate::backend::ONNX_FILE;
