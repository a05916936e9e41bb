//! Inputs whose lengths are settled, but which cannot start as zeros.

use super::{Element, Shape, ShapedStringSlot, Slot};
use crate::Result;

/// An optional or `BYTES` input of an entry from `push_shaped`, which has given it its `VARS` sizes.
#[derive(Debug)]
pub struct Linked<T, const VARS: usize> {
    slot: T,
    sizes: [usize; VARS],
}

impl<T, const VARS: usize> Linked<T, VARS> {
    /// For generated code.
    #[doc(hidden)]
    pub fn new(slot: T, sizes: [usize; VARS]) -> Self {
        Self { slot, sizes }
    }
}

impl<'a, S: Shape<Element: Element> + ?Sized, const VARS: usize> Linked<Slot<'a, S, VARS>, VARS> {
    /// Includes this optional input, and returns it zero-filled.
    ///
    /// # Errors
    ///
    /// If the entry would be larger than 2 GiB.
    pub fn include(self) -> Result<S::Mut<'a>> {
        self.slot.shape(self.sizes)
    }
}

impl<const VARS: usize> Linked<ShapedStringSlot<'_, VARS>, VARS> {
    /// Copies the elements, in row-major order.
    ///
    /// # Errors
    ///
    /// If the shape does not have `elements.len()` elements, or would be larger than 2 GiB.
    pub fn set(self, elements: &[impl AsRef<[u8]>]) -> Result<()> {
        self.slot.set(self.sizes, elements)
    }
}
