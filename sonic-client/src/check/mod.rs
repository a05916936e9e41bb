//! The check of a server's model against the program's, made on every connection, and of the values
//! that pass through its converters.

mod assume;
mod change;
mod codec;
mod compare;
mod discover;
mod distortion;
mod plan;
mod remote;
mod target;
mod tensors;

pub use change::{Breaks, Change};
pub(crate) use codec::Codec;
pub use compare::changes;
pub(crate) use compare::compare;
pub use discover::ServedModel;
pub(crate) use discover::{Inquiry, index_state};
pub(crate) use distortion::objection;
pub(crate) use plan::{Plan, WireTensor};
pub(crate) use target::{Target, Version, version_order};
