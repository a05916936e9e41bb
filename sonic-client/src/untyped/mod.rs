//! Calls to a model whose [`Signature`] is a value. Every typed call is one of these inside.
//!
//! A generated `…Inputs` wraps an [`InputBatch`], and a generated `…Outputs` an [`OutputBatch`].

mod model;
mod observer;
mod sequence;

pub use sonic_proto::Interface;

pub use self::model::Model;
pub use self::observer::Observer;
pub use self::sequence::Sequence;
pub use crate::call::{Flow, noting_entries};
pub use crate::check::{Breaks, Change, ServedModel, changes};
pub use crate::fallback::Shortcut;
pub use crate::settled::{Converters, Settled};
pub use crate::tensor::batch::{EntryCursor, InputBatch, OutputBatch, bytes_of};
pub use crate::tensor::column::Column;
pub use crate::tensor::signature::{FixedFormat, Signature, TensorSpec};
pub use crate::tensor::stack::StackCursor;
