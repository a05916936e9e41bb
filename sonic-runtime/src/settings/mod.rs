//! Everything about a client that can be chosen at run time.

mod builder;
mod document;
mod file;
mod keys;
mod parameters;
mod server;
mod suggest;
#[cfg(test)]
mod tests;
mod values;

pub use builder::{Compression, Mode, ModelSettings, Settings};
pub use file::SettingsFile;
pub use server::{Secret, Server};
#[cfg(feature = "job")]
pub(crate) use {file::OnError, suggest::hint};
