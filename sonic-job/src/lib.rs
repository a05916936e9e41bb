//! The command-line runner that every producer gets: events in, one result for each out.
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! use serde::{Deserialize, Serialize};
//! use sonic_runtime::job::Job;
//! use sonic_runtime::{Producer, Result, SonicModel};
//!
//! /// Its fields are the keys of `[producer]` in the settings.
//! #[derive(SonicModel, Deserialize)]
//! #[sonic(config = "../models/facile_all_v2/config.pbtxt")]
//! struct FacileProducer;
//!
//! #[derive(Deserialize)]
//! struct Event {
//!     charge: f32,
//! }
//!
//! impl Producer for FacileProducer {
//!     type Event = Event;
//!     type State = ();
//!     type Product = f32;
//!
//!     fn acquire(&self, event: &Event, inputs: &mut FacileInputs) -> Result<()> {
//!         inputs.push().input.fill(event.charge);
//!         Ok(())
//!     }
//!
//!     fn produce(&self, _: &Event, (): (), outputs: &FacileOutputs) -> Result<f32> {
//!         Ok(outputs.output_bias_add()[0][0])
//!     }
//! }
//!
//! fn main() -> ExitCode {
//!     Job::new("facile").sample(r#"{"charge": 1.5}"#).run::<FacileProducer>()
//! }
//! ```

// Some items of the common modules serve only a feature. The build with every feature, which `recipe`
// implies, finds those that serve none.
#![cfg_attr(not(feature = "recipe"), allow(dead_code, unreachable_pub))]

mod advice;
mod beside;
mod cell;
#[cfg(feature = "parquet")]
mod columnar;
mod compare;
pub mod data;
mod endings;
mod entry;
mod error;
mod event;
mod flags;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod host;
#[cfg(feature = "host")]
mod identity;
mod job;
mod json;
mod keep;
#[cfg(feature = "parquet")]
mod kept_types;
mod outcome;
mod pipeline;
mod plan;
mod product;
mod read;
#[cfg(feature = "recipe")]
mod recipe;
mod report;
mod rerun;
mod resume;
mod run;
mod sample;
mod settings;
mod setup;
mod signals;
mod stage;
#[cfg(feature = "parquet")]
mod tabulate;
mod unused;
mod url;
mod window;
mod workers;
mod write;

pub use self::entry::parse_event;
pub use self::job::Job;
pub use self::setup::Setup;
#[cfg(feature = "recipe")]
#[doc(hidden)]
pub use crate::recipe::{EmbeddedRecipe, RecipeState, RecipeTexts};
#[cfg(feature = "recipe")]
pub use crate::recipe::{RecipeEvent, RecipeResults};
