//! Works out whether Triton would load a model, from its files alone.
//!
//! The rules are those of Triton 2.51. What depends on the server's machine or flags is never an
//! error. [`sonic_schema::Config::report_load_rules`] has the rules that the local fallback shares.

mod backend;
mod data;
mod ensemble;
mod review;
mod sequence;
mod settings;
mod step_model;
mod steps;
mod triton;
mod versions;
mod warmup;

pub use self::data::data_files;
pub use self::triton::{Triton, Verdict};
