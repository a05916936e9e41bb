//! Entries whose shape no array or slice can express.

use std::fmt;
use std::ops::Range;

use super::{Fixed, Nested, Shape};

/// One entry of a tensor with a variable dimension behind its first one, for reading.
///
/// [`at`](Self::at) and [`iter`](Self::iter) take off one dimension at a time, down to a slice.
pub struct View<'a, S: Shape> {
    pub(super) dims: &'a [usize],
    pub(super) flat: &'a [S::Element],
}

/// Like [`View`], for writing.
pub struct ViewMut<'a, S: Shape> {
    pub(super) dims: &'a [usize],
    pub(super) flat: &'a mut [S::Element],
}

#[track_caller]
fn row(dims: &[usize], elements: usize, index: usize) -> Range<usize> {
    let rows = dims[0];
    assert!(
        index < rows,
        "index {index} is outside a dimension of size {rows}"
    );
    let stride = elements / rows;
    index * stride..(index + 1) * stride
}

impl<'a, S: Nested> View<'a, S> {
    /// Every dimension of the entry, fixed or not.
    #[must_use]
    pub fn dims(&self) -> &'a [usize] {
        self.dims
    }

    /// All elements, in row-major order.
    #[must_use]
    pub fn as_flat(&self) -> &'a [S::Element] {
        self.flat
    }

    /// The part at `index` of the first dimension.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[must_use]
    #[track_caller]
    pub fn at(&self, index: usize) -> <S::Inner as Shape>::Ref<'a> {
        let range = row(self.dims, self.flat.len(), index);
        S::Inner::view(&self.dims[1..], &self.flat[range])
    }

    /// The parts along the first dimension.
    #[must_use]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = <S::Inner as Shape>::Ref<'a>> + use<'a, S> {
        let view = *self;
        (0..self.dims[0]).map(move |index| view.at(index))
    }

    /// The entry's elements as an `ndarray` view.
    #[cfg(feature = "ndarray")]
    #[must_use]
    pub fn as_ndarray(&self) -> ndarray::ArrayViewD<'a, S::Element> {
        ndarray_view(self.dims, self.flat)
    }
}

#[cfg(feature = "ndarray")]
pub(super) fn ndarray_view<'a, T>(dims: &[usize], flat: &'a [T]) -> ndarray::ArrayViewD<'a, T> {
    ndarray::ArrayViewD::from_shape(dims, flat)
        .expect("an entry's size was checked against its dims")
}

#[cfg(feature = "ndarray")]
pub(super) fn ndarray_view_mut<'a, T>(
    dims: &[usize],
    flat: &'a mut [T],
) -> ndarray::ArrayViewMutD<'a, T> {
    ndarray::ArrayViewMutD::from_shape(dims, flat).expect("an entry's size follows from its dims")
}

impl<'a, const N: usize, S: Shape + ?Sized> View<'a, Fixed<N, S>> {
    /// The `N` parts along the first dimension, for a pattern such as `let [eta, phi] = …`.
    #[must_use]
    pub fn into_parts(self) -> [S::Ref<'a>; N] {
        std::array::from_fn(|index| self.at(index))
    }
}

impl<'a, S: Nested> ViewMut<'a, S> {
    /// Every dimension of the entry, fixed or not.
    #[must_use]
    pub fn dims(&self) -> &'a [usize] {
        self.dims
    }

    /// All elements, in row-major order.
    pub fn as_flat_mut(&mut self) -> &mut [S::Element] {
        self.flat
    }

    /// The part at `index` of the first dimension.
    ///
    /// # Panics
    ///
    /// If `index` is out of bounds.
    #[track_caller]
    pub fn at_mut(&mut self, index: usize) -> <S::Inner as Shape>::Mut<'_> {
        let range = row(self.dims, self.flat.len(), index);
        S::Inner::view_mut(&self.dims[1..], &mut self.flat[range])
    }

    /// The parts along the first dimension.
    pub fn iter_mut(&mut self) -> impl ExactSizeIterator<Item = <S::Inner as Shape>::Mut<'_>> {
        let mut next = parts::<S::Inner>(self.dims, self.flat);
        (0..self.dims[0]).map(move |_| next())
    }

    /// The entry's elements as an `ndarray` view.
    #[cfg(feature = "ndarray")]
    pub fn as_ndarray_mut(&mut self) -> ndarray::ArrayViewMutD<'_, S::Element> {
        ndarray_view_mut(self.dims, self.flat)
    }
}

impl<'a, const N: usize, S: Shape + ?Sized> ViewMut<'a, Fixed<N, S>> {
    /// The `N` parts along the first dimension, for a pattern such as `let [eta, phi] = …`.
    #[must_use]
    pub fn into_parts(self) -> [S::Mut<'a>; N] {
        let mut next = parts::<S>(self.dims, self.flat);
        std::array::from_fn(|_| next())
    }
}

/// Hands out one part a call. `chunks_mut` would refuse the empty parts of a zero dimension.
fn parts<'a, S: Shape + ?Sized>(
    dims: &'a [usize],
    mut rest: &'a mut [S::Element],
) -> impl FnMut() -> S::Mut<'a> {
    let stride = rest.len().checked_div(dims[0]).unwrap_or(0);
    move || {
        let (part, later) = std::mem::take(&mut rest).split_at_mut(stride);
        rest = later;
        S::view_mut(&dims[1..], part)
    }
}

impl<S: Shape> Clone for View<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Shape> Copy for View<'_, S> {}

impl<S: Shape> fmt::Debug for View<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("View").field(&self.dims).finish()
    }
}

impl<S: Shape> fmt::Debug for ViewMut<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ViewMut").field(&self.dims).finish()
    }
}
