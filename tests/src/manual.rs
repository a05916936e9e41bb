//! Compiles every Rust example in the manual.

#[doc = include_str!("../../docs/converters.md")]
mod converters {}

#[doc = include_str!("../../docs/contracts.md")]
mod contracts {}

#[doc = include_str!("../../docs/server.md")]
mod server {}

#[doc = include_str!("../../docs/derive.md")]
mod derive {}

#[doc = include_str!("../../sonic-derive/src/overview.md")]
mod derive_overview {}

#[doc = include_str!("../../docs/jobs.md")]
mod jobs {}

#[doc = include_str!("../../docs/recipes.md")]
mod recipes {}

#[doc = include_str!("../../docs/settings.md")]
mod settings {}

#[doc = include_str!("../../docs/cmssw.md")]
mod cmssw {}

#[doc = include_str!("../../docs/install.md")]
mod install {}

#[doc = include_str!("../../README.md")]
mod readme {}

#[doc = include_str!("../../docs/failures.md")]
mod failures {}

#[doc = include_str!("../../docs/services.md")]
mod services {}

#[doc = include_str!("../../docs/streams.md")]
mod streams {}

#[doc = include_str!("../../docs/testing.md")]
mod testing {}
