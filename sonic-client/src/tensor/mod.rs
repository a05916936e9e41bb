//! The types in which generated code presents tensors.
//!
//! | `dims` | Shape | An entry is |
//! |---|---|---|
//! | `[4500, 8]` | `[[f32; 8]; 4500]` | that array |
//! | `[-1, 3]` | `[[f32; 3]]` | that slice |
//! | `[2, -1]` | [`Fixed<2, [f32]>`](Fixed) | a [`View`] or [`ViewMut`] of two slices |
//! | `[-1, -1, 3]` | [`Var<[[f32; 3]]>`](Var) | a [`View`] or [`ViewMut`] of any number of slices |
//!
//! An input that is optional or has variable dimensions starts as a [`Slot`]. An output with
//! variable dimensions is read through [`Entries`]. All of them borrow pooled buffers.

pub(crate) mod batch;
pub(crate) mod column;
mod element;
mod entries;
mod lengths;
mod linked;
mod shape;
pub(crate) mod signature;
mod slot;
pub(crate) mod stack;
mod strings;
mod view;

pub(crate) use batch::{InputBatch, OutputBatch};
pub(crate) use column::Column;
pub use element::{Array, Element, FixedPoint};
pub use entries::Entries;
pub use half::{bf16, f16};
pub(crate) use lengths::Lengths;
pub use linked::Linked;
pub use shape::{Fixed, Nested, Shape, Var};
pub(crate) use signature::{
    ConverterChoice, FixedFormat, MAX_MESSAGE_BYTES, Signature, TensorSpec,
};
pub use slot::Slot;
pub use strings::{ShapedStringSlot, StringEntries, StringSlot, Strings};
pub(crate) use strings::{split_string, strings_in};
pub use view::{View, ViewMut};

/// Only our own crates implement the traits of this module.
#[doc(hidden)]
pub mod sealed {
    pub trait Sealed {}
}
