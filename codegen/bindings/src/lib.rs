//! Turns a checked Triton model config into Rust types.
//!
//! This crate is the one emitter behind `#[derive(SonicModel)]`, `sonic-codegen bindings` and build
//! scripts. A build script turns on the feature `source` and uses `Build`:
//!
//! ```no_run
//! # #[cfg(feature = "source")]
//! fn main() -> Result<(), sonic_bindings::BuildError> {
//!     sonic_bindings::Build::new("models/deepmet").write("deepmet.rs")?;
//!     Ok(())
//! }
//! # #[cfg(not(feature = "source"))] fn main() {}
//! ```
//!
//! The crate then has `include!(concat!(env!("OUT_DIR"), "/deepmet.rs"));`, which declares
//! `DeepMetModel`, `DeepMetInputs`, `DeepMetEntry` and `DeepMetOutputs`.

mod batch;
#[cfg(feature = "source")]
mod build;
mod emitter;
mod expand;
mod features;
mod inputs;
mod outputs;
mod shaped;
mod signature;
#[cfg(feature = "source")]
mod source;
mod testing;
mod tokens;

#[cfg(feature = "source")]
pub use build::{Build, BuildError, Tensor};
#[doc(hidden)]
pub use emitter::{Implementor, Scope};
#[doc(hidden)]
pub use expand::expand;
#[cfg(feature = "source")]
#[doc(hidden)]
pub use source::{modules, source};
#[doc(hidden)]
pub use tokens::{code, describe, element_type, shape_type};
