//! Outputs with variable dimensions.

use std::fmt;
use std::marker::PhantomData;

use super::{Column, Element, Shape};

/// An output with variable dimensions: one entry for each that was pushed, in that order.
pub struct Entries<'a, S: ?Sized> {
    column: &'a Column,
    shape: PhantomData<S>,
}

impl<'a, S: Shape<Element: Element> + ?Sized> Entries<'a, S> {
    pub(crate) fn new(column: &'a Column) -> Self {
        Self {
            column,
            shape: PhantomData,
        }
    }

    /// The number of entries.
    #[must_use]
    pub fn len(&self) -> usize {
        self.column.len()
    }

    /// Whether there are no entries.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The entry at `index`.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[must_use]
    #[track_caller]
    pub fn at(&self, index: usize) -> S::Ref<'a> {
        S::view(self.dims(index), self.flat(index))
    }

    /// The entry at `index`, unless there is none or it leaves this tensor out.
    #[must_use]
    pub fn get(&self, index: usize) -> Option<S::Ref<'a>> {
        self.column.has(index).then(|| self.at(index))
    }

    /// Every dimension of the entry at `index`, fixed or not.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[must_use]
    #[track_caller]
    pub fn dims(&self, index: usize) -> &'a [usize] {
        self.column.entry(index).0
    }

    /// The elements of the entry at `index`, in row-major order.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[must_use]
    #[track_caller]
    pub fn flat(&self, index: usize) -> &'a [S::Element] {
        S::Element::cast(self.column.entry(index).1)
    }

    /// The entry at `index` as an `ndarray` view.
    ///
    /// # Panics
    ///
    /// If there is no such entry.
    #[cfg(feature = "ndarray")]
    #[must_use]
    #[track_caller]
    pub fn ndarray(&self, index: usize) -> ndarray::ArrayViewD<'a, S::Element> {
        super::view::ndarray_view(self.dims(index), self.flat(index))
    }

    /// The entries, in order.
    #[must_use]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = S::Ref<'a>> + use<'a, S> {
        let entries = *self;
        (0..self.len()).map(move |index| entries.at(index))
    }
}

impl<S: ?Sized> Clone for Entries<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: ?Sized> Copy for Entries<'_, S> {}

impl<S: ?Sized> fmt::Debug for Entries<'_, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Entries").field(self.column).finish()
    }
}
