//! The commands of the `sonic-codegen` program, which generates typed Triton clients from
//! `config.pbtxt`.
//!
//! ```sh
//! sonic-codegen models/deepmet --out deepmet-producer
//! cd deepmet-producer && cargo run
//! ```
//!
//! The command line is the interface for users. This library serves the other `sonic-*` crates,
//! which pin its exact version, and may change in any release.

mod against;
mod args;
mod bindings;
mod check;
mod cmssw;
mod command;
mod console;
mod convert;
mod cpp;
mod error;
mod graph;
mod inspect;
mod load;
mod pyi;
mod repository;
mod scaffold;
mod server;
mod template;

pub use command::main;
