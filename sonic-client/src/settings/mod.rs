//! Everything about a client that can be chosen at run time.

pub(crate) mod address;
mod builder;
pub(crate) mod document;
mod draft;
mod header;
pub mod keys;
mod places;
mod resolver;
pub mod secret;
mod server;
mod values;

pub use builder::{Compression, Mode, ModelSettings, Settings};
pub use draft::Draft;
pub(crate) use header::{header_name, plain_header};
use places::Places;
use resolver::Resolver;
pub use secret::Secret;
pub use server::Server;
