//! Inputs that are optional or wait for their shape.

use std::fmt;
use std::marker::PhantomData;

use super::{Array, Column, Element, Shape};
use crate::Result;

/// An input of one entry that is optional, or has `VARS` variable dimensions.
///
/// An optional input that is left alone is not sent. A required one fails the call, by name.
pub struct Slot<'a, S: ?Sized, const VARS: usize> {
    column: &'a mut Column,
    shape: PhantomData<S>,
}

impl<'a, S: Shape<Element: Element> + ?Sized, const VARS: usize> Slot<'a, S, VARS> {
    pub(crate) fn new(column: &'a mut Column) -> Self {
        Self {
            column,
            shape: PhantomData,
        }
    }

    /// Gives the variable dimensions their sizes, in order, and returns the zero-filled entry.
    ///
    /// # Errors
    ///
    /// If the entry would be larger than 2 GiB.
    pub fn shape(self, sizes: [usize; VARS]) -> Result<S::Mut<'a>> {
        let (dims, bytes) = self.column.shape_last(&sizes)?;
        Ok(S::view_mut(dims, S::Element::cast_mut(bytes)))
    }

    /// Like [`shape`](Self::shape), but returns an `ndarray` view.
    ///
    /// # Errors
    ///
    /// If the entry would be larger than 2 GiB.
    #[cfg(feature = "ndarray")]
    pub fn shape_ndarray(
        self,
        sizes: [usize; VARS],
    ) -> Result<ndarray::ArrayViewMutD<'a, S::Element>> {
        let (dims, bytes) = self.column.shape_last(&sizes)?;
        let flat = S::Element::cast_mut(bytes);
        Ok(super::view::ndarray_view_mut(dims, flat))
    }

    /// Gives the variable dimensions their sizes, and copies the elements in row-major order.
    ///
    /// # Errors
    ///
    /// If that shape does not have `flat.len()` elements, or would be larger than 2 GiB.
    pub fn set_flat(self, sizes: [usize; VARS], flat: &[S::Element]) -> Result<()> {
        self.column.set_last(&sizes, flat.len(), |data| {
            data.extend_from_slice(bytemuck::cast_slice(flat));
        })
    }
}

impl<A: Array<Element: Element>> Slot<'_, [A], 1> {
    /// Copies `rows`, whose length becomes the variable dimension.
    ///
    /// # Errors
    ///
    /// If the entry would be larger than 2 GiB.
    pub fn set(self, rows: &[A]) -> Result<()> {
        self.set_flat([rows.len()], A::flatten(rows))
    }
}

impl<'a, A: Array<Element: Element>, const N: usize> Slot<'a, [A; N], 0> {
    /// Includes this optional input, and returns it zero-filled.
    #[must_use = "the input is all zeros until it is filled"]
    #[expect(
        clippy::missing_panics_doc,
        reason = "the generator refuses larger shapes"
    )]
    pub fn include(self) -> &'a mut [A; N] {
        self.shape([]).expect("a fixed shape is within 2 GiB")
    }
}

impl<S: ?Sized, const VARS: usize> fmt::Debug for Slot<'_, S, VARS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Slot").field(&self.column).finish()
    }
}
