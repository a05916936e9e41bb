//! An event's field that holds a tensor.

use std::fmt;

use serde::de::{Deserialize, Deserializer};
use sonic_client::Result;
use sonic_client::tensor::{Array, Element, Shape, ShapedStringSlot, Slot, StringSlot};

use super::sealed::Sealed;
use super::{Tensor, Text, Value};

/// One batch entry of shape `S` or a list of them, on the heap. The shape is checked as it is read.
///
/// Lists that could be either are one entry: for `[f32]`, `[]` is one entry of no values. A shape
/// of one element may be given as a bare value.
pub struct Input<S: Shape + ?Sized> {
    pub(super) tensor: Tensor<S::Element>,
}

impl<S: Shape<Element: Value> + ?Sized> Input<S> {
    /// The number of entries.
    #[must_use]
    pub fn len(&self) -> usize {
        self.tensor.len()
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
        self.tensor.entry(index).0
    }

    /// The elements of the entry at `index`, in row-major order.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[must_use]
    #[track_caller]
    pub fn flat(&self, index: usize) -> &[S::Element] {
        self.tensor.entry(index).1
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
}

impl<A: Array> Input<A> {
    /// All entries of a fixed shape.
    #[must_use]
    pub fn as_slice(&self) -> &[A] {
        A::nest(&self.tensor.values)
    }
}

impl<'de, S: Shape<Element: Value> + ?Sized> Deserialize<'de> for Input<S> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let tensor = Tensor::read(&dims::<S>(), None, deserializer)?;
        Ok(Self { tensor })
    }
}

impl<S: Shape<Element: Value> + ?Sized> Clone for Input<S> {
    fn clone(&self) -> Self {
        let tensor = self.tensor.clone();
        Self { tensor }
    }
}

impl<S: Shape<Element: Value> + ?Sized> fmt::Debug for Input<S> {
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
pub trait Destination<S: Shape + ?Sized>: Sealed {
    #[doc(hidden)]
    fn fill(self, dims: &[usize], flat: &[S::Element]) -> Result<()>;
}

impl<A: Array> Sealed for &mut A {}
impl<S: ?Sized, const VARS: usize> Sealed for Slot<'_, S, VARS> {}
impl<const LEN: usize> Sealed for StringSlot<'_, LEN> {}
impl<const VARS: usize> Sealed for ShapedStringSlot<'_, VARS> {}

impl<A: Array> Destination<A> for &mut A {
    fn fill(self, _: &[usize], flat: &[A::Element]) -> Result<()> {
        // An assignment could pass the array over the stack.
        std::slice::from_mut(self).clone_from_slice(A::nest(flat));
        Ok(())
    }
}

impl<S, const VARS: usize> Destination<S> for Slot<'_, S, VARS>
where
    S: Shape<Element: Element> + ?Sized,
{
    fn fill(self, dims: &[usize], flat: &[S::Element]) -> Result<()> {
        self.set_flat(variable_sizes::<S, VARS>(dims), flat)
    }
}

impl<S: Shape<Element = Text>, const LEN: usize> Destination<S> for StringSlot<'_, LEN> {
    fn fill(self, dims: &[usize], flat: &[Text]) -> Result<()> {
        Destination::<S>::fill(self.into_shaped(), dims, flat)
    }
}

impl<S, const VARS: usize> Destination<S> for ShapedStringSlot<'_, VARS>
where
    S: Shape<Element = Text> + ?Sized,
{
    fn fill(self, dims: &[usize], flat: &[Text]) -> Result<()> {
        self.set(variable_sizes::<S, VARS>(dims), flat)
    }
}

fn dims<S: Shape + ?Sized>() -> Vec<i64> {
    let mut dims = Vec::new();
    S::push_dims(&mut dims);
    dims
}

fn variable_sizes<S: Shape + ?Sized, const VARS: usize>(sizes: &[usize]) -> [usize; VARS] {
    let shape = dims::<S>();
    let mut variable = shape.iter().zip(sizes).filter(|(dim, _)| **dim < 0);
    std::array::from_fn(|_| variable.next().map_or(0, |(_, &size)| size))
}
