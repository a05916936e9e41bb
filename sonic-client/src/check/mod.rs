//! The check of a server's model against the compiled-in one, made on every connection.

mod codec;
mod compare;
mod converters;
mod discover;
mod target;

pub(crate) use codec::Codec;
pub(crate) use compare::{Plan, WireTensor, compare};
pub use converters::Converters;
pub(crate) use discover::Inquiry;
pub use discover::ServedModel;
pub(crate) use target::{Target, Version, version_order};
