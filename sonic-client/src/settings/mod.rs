//! Everything about a client that can be chosen at run time: in Rust, in a TOML file or by flags.
//!
//! Users get the builders and [`SettingsFile`] from the crate's root. The rest is for our own
//! programs, and is not stable. Such a program reads each file or flag as a [`Layer`], lays that
//! over a `SettingsFile`, and takes the [`PROGRAM_KEYS`] from it for itself. `embedding` has what
//! it may then ask of the [`Settings`].

pub(crate) mod address;
mod builder;
mod embedding;
mod file;
mod header;
mod keys;
#[expect(clippy::missing_errors_doc, reason = "only our own programs use it")]
mod layer;
mod parameters;
pub(crate) mod secret;
mod server;
#[cfg(test)]
mod tests;
#[expect(clippy::missing_errors_doc, reason = "only our own programs use it")]
mod values;

pub use builder::{Compression, Mode, ModelSettings, Settings};
pub use file::SettingsFile;
pub(crate) use header::{HeaderContent, header_name, plain_header};
pub use keys::{PROGRAM_KEYS, key_names};
pub use layer::{Item, Layer, Value};
pub use secret::{Secret, without_tokens};
pub use server::{Protocol, Server};
