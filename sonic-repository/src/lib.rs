//! Reads a Triton model repository: its folders, versions, ONNX interfaces and load rules.
//!
//! ```
//! let models = sonic_repository::models("../models".as_ref())?;
//! assert!(models[0].ends_with("deepmet"));
//! assert_eq!(sonic_repository::versions(&models[0])?, [1]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! This crate serves the other `sonic-*` crates, which pin its exact version. Its API is not stable.

mod backend;
mod choices;
pub mod console;
mod fields;
mod folder;
mod metadata;
mod model;
pub mod network;
mod rules;
mod served;

pub use choices::{PREPROCESS_FILE, output_names};
pub use folder::{has_versions, is_repository, models, strays, subfolders, versions};
pub use model::{Found, Loaded, local_config};
pub use rules::{Triton, Verdict, data_files};
