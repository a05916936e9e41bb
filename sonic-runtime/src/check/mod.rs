//! The check of a server's model against the compiled-in one, made on every connection.

mod codec;
mod compare;
mod discover;
mod target;

pub(crate) use codec::Codec;
pub(crate) use compare::{Plan, WireTensor, compare};
pub(crate) use discover::{Offer, discover};
pub(crate) use target::Target;
