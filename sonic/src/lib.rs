//! The commands of the `sonic` program, which takes any model and has nothing to compile.
//!
//! ```sh
//! sonic run model.onnx events.parquet --out results.parquet
//! ```
//!
//! The command line is the interface for users. This library serves the Python package, which pins
//! its exact version, and may change in any release.

mod bench;
mod call;
mod command;
mod made_up;
pub mod model;
mod recipe;
mod run;
mod tool;

use sonic_repository::console;

pub use command::main;
pub use run::{check_command, hosted, hosted_recipe, run_command};
