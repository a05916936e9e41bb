//! An event's field that holds a tensor.

use std::fmt;
use std::marker::PhantomData;

use serde::de::{self, Deserialize, Deserializer};

use super::nesting::Nesting;
use super::sealed::Sealed;
use super::{Layout, Text};
use crate::Result;
use crate::tensor::{Array, Shape, ShapedStringSlot, Slot, StringSlot};

/// One batch entry of shape `S` or a list of them, on the heap. The shape is checked as it is read.
///
/// Lists that could be either are one entry: for `[f32]`, `[]` is one entry of no values. A shape
/// of one element may be given as a bare value.
pub struct Input<S: Layout + ?Sized> {
    values: Vec<S::Value>,
    /// The dimensions of one entry after another.
    dims: Vec<usize>,
    /// Where each entry's values start, and where the last one's end.
    bounds: Vec<usize>,
    is_list: bool,
    shape: PhantomData<fn(&S)>,
}

impl<S: Layout + ?Sized> Input<S> {
    /// The number of entries.
    #[must_use]
    pub fn len(&self) -> usize {
        self.bounds.len() - 1
    }

    /// Whether there are no entries.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Every dimension of the entry at `index`, fixed or not.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[must_use]
    #[track_caller]
    pub fn dims(&self, index: usize) -> &[usize] {
        &self.dims[index * S::RANK..][..S::RANK]
    }

    /// The elements of the entry at `index`, in row-major order.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[must_use]
    #[track_caller]
    pub fn flat(&self, index: usize) -> &[S::Value] {
        &self.values[self.bounds[index]..self.bounds[index + 1]]
    }

    /// Copies the entry at `index` to a field of what `inputs.push()` returns.
    ///
    /// # Errors
    ///
    /// If the entry is larger than 2 GiB.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[track_caller]
    pub fn fill(&self, index: usize, destination: impl Destination<S>) -> Result<()> {
        destination.fill(self.dims(index), self.flat(index))
    }

    pub(super) fn is_list(&self) -> bool {
        self.is_list
    }
}

impl<A: Array + Layout<Value = <A as Array>::Element>> Input<A> {
    /// All entries of a fixed shape.
    #[must_use]
    pub fn as_slice(&self) -> &[A] {
        A::nest(&self.values)
    }
}

impl<'de, S: Layout + ?Sized> Deserialize<'de> for Input<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let nesting = Nesting::<S>::read(deserializer)?;
        let entries = nesting.entries().map_err(de::Error::custom)?;
        let mut bounds = vec![0];
        for index in 0..entries.len {
            let dims = &entries.dims[index * S::RANK..][..S::RANK];
            bounds.push(bounds[index] + dims.iter().product::<usize>());
        }
        // An empty list in a value's place is counted above, but holds nothing.
        if bounds[entries.len] != nesting.values.len() {
            return Err(de::Error::custom("the lists are of uneven depth"));
        }
        Ok(Self {
            values: nesting.values,
            dims: entries.dims,
            bounds,
            is_list: entries.is_list,
            shape: PhantomData,
        })
    }
}

impl<S: Layout + ?Sized> Clone for Input<S> {
    fn clone(&self) -> Self {
        Self {
            values: self.values.clone(),
            dims: self.dims.clone(),
            bounds: self.bounds.clone(),
            ..*self
        }
    }
}

impl<S: Layout + ?Sized> fmt::Debug for Input<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dims = (0..self.len()).map(|index| self.dims(index));
        f.write_str("Input")?;
        f.debug_list().entries(dims).finish()
    }
}

/// A field of a generated entry that an [`Input<S>`](Input) can [fill](Input::fill).
#[diagnostic::on_unimplemented(
    message = "an event's `Input<{S}>` does not fit the model's `{Self}`",
    note = "give the event's field the shape and element type that the model's config has"
)]
pub trait Destination<S: Layout + ?Sized>: Sealed {
    #[doc(hidden)]
    fn fill(self, dims: &[usize], flat: &[S::Value]) -> Result<()>;
}

impl<A: Array> Sealed for &mut A {}
impl<S: ?Sized, const VARS: usize> Sealed for Slot<'_, S, VARS> {}
impl<const LEN: usize> Sealed for StringSlot<'_, LEN> {}
impl<const VARS: usize> Sealed for ShapedStringSlot<'_, VARS> {}

impl<A: Array + Layout<Value = <A as Array>::Element>> Destination<A> for &mut A {
    fn fill(self, _: &[usize], flat: &[A::Value]) -> Result<()> {
        // An assignment could pass the array over the stack.
        std::slice::from_mut(self).copy_from_slice(A::nest(flat));
        Ok(())
    }
}

impl<S, const VARS: usize> Destination<S> for Slot<'_, S, VARS>
where
    S: Shape + Layout<Value = <S as Shape>::Element> + ?Sized,
{
    fn fill(self, dims: &[usize], flat: &[S::Value]) -> Result<()> {
        self.set_flat(variable_sizes::<S, VARS>(dims), flat)
    }
}

impl<S: Layout<Value = Text>, const LEN: usize> Destination<S> for StringSlot<'_, LEN> {
    fn fill(self, dims: &[usize], flat: &[Text]) -> Result<()> {
        Destination::<S>::fill(ShapedStringSlot::<0>(self.0), dims, flat)
    }
}

impl<S, const VARS: usize> Destination<S> for ShapedStringSlot<'_, VARS>
where
    S: Layout<Value = Text> + ?Sized,
{
    fn fill(self, dims: &[usize], flat: &[Text]) -> Result<()> {
        self.set(variable_sizes::<S, VARS>(dims), flat)
    }
}

fn variable_sizes<S: Layout + ?Sized, const VARS: usize>(dims: &[usize]) -> [usize; VARS] {
    let mut sizes = (0..S::RANK).filter(|&depth| S::dim(depth).is_none());
    std::array::from_fn(|_| sizes.next().map_or(0, |depth| dims[depth]))
}
