//! Everything about a client that can be chosen at run time.

pub(crate) mod address;
mod builder;
pub(crate) mod document;
mod draft;
mod header;
pub(crate) mod keys;
mod resolver;
mod server;
mod values;

pub use builder::{Compression, Mode, ModelSettings, Settings};
pub(crate) use draft::Draft;
pub(crate) use header::plain_header;
use resolver::Resolver;
pub use server::{Secret, Server};
