//! Everything about a client that can be chosen at run time.

mod builder;
mod server;

pub use builder::{Compression, Mode, ModelSettings, Settings};
pub use server::{Secret, Server};
