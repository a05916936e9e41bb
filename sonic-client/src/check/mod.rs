//! The check of a server's model against the program's, made on every connection, and of the values
//! that pass through its converters.

mod codec;
mod compare;
mod discover;
mod distortion;
mod remote;
mod target;

pub(crate) use codec::Codec;
pub(crate) use compare::{Plan, WireTensor, compare};
pub(crate) use discover::Inquiry;
pub use discover::ServedModel;
pub(crate) use distortion::objection;
pub(crate) use target::{Target, Version, version_order};
