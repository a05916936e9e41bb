//! `BYTES` tensors, whose elements are byte strings that need not be text.

use super::Column;
use crate::Result;

/// A `BYTES` input of one entry, whose fixed shape has `LEN` elements.
///
/// An optional input that is left alone is not sent. A required one fails the call, by name.
#[derive(Debug)]
pub struct StringSlot<'a, const LEN: usize>(pub(crate) &'a mut Column);

impl<'a, const LEN: usize> StringSlot<'a, LEN> {
    /// Copies the elements, in row-major order.
    ///
    /// # Errors
    ///
    /// If the entry would be larger than 2 GiB.
    pub fn set(self, elements: &[impl AsRef<[u8]>; LEN]) -> Result<()> {
        set(self.0, &[], elements)
    }

    /// The same input, for elements whose number the compiler does not know.
    #[doc(hidden)]
    #[must_use]
    pub fn into_shaped(self) -> ShapedStringSlot<'a, 0> {
        ShapedStringSlot(self.0)
    }
}

/// Like [`StringSlot`], for a shape with `VARS` variable dimensions.
#[derive(Debug)]
pub struct ShapedStringSlot<'a, const VARS: usize>(pub(crate) &'a mut Column);

impl<const VARS: usize> ShapedStringSlot<'_, VARS> {
    /// Gives the variable dimensions their sizes, and copies the elements in row-major order.
    ///
    /// # Errors
    ///
    /// If that shape does not have `elements.len()` elements, or would be larger than 2 GiB.
    pub fn set(self, sizes: [usize; VARS], elements: &[impl AsRef<[u8]>]) -> Result<()> {
        set(self.0, &sizes, elements)
    }
}

pub(super) fn set(
    column: &mut Column,
    sizes: &[usize],
    elements: &[impl AsRef<[u8]>],
) -> Result<()> {
    let lengths = elements.iter().map(|element| element.as_ref().len());
    column.check_size(lengths.map(|len| len + 4).try_fold(0, usize::checked_add))?;
    column.set_last(sizes, elements.len(), |data| {
        for element in elements.iter().map(AsRef::as_ref) {
            let len = u32::try_from(element.len()).expect("the entry is within 2 GiB");
            data.extend_from_slice(&len.to_le_bytes());
            data.extend_from_slice(element);
        }
    })
}

/// Splits the first element off encoded strings, or gives `None` if they are cut short.
pub(crate) fn split_string(encoded: &[u8]) -> Option<(&[u8], &[u8])> {
    let (prefix, rest) = encoded.split_first_chunk()?;
    rest.split_at_checked(usize::try_from(u32::from_le_bytes(*prefix)).ok()?)
}

/// The elements of encoded strings, as far as they are whole.
pub(crate) fn strings_in(mut encoded: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let first;
        (first, encoded) = split_string(encoded)?;
        Some(first)
    })
}

/// A `BYTES` output: one entry for each that was pushed, in that order.
#[derive(Clone, Copy, Debug)]
pub struct StringEntries<'a>(pub(crate) &'a Column);

impl<'a> StringEntries<'a> {
    /// The number of entries.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.len()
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
    pub fn at(&self, index: usize) -> Strings<'a> {
        let (dims, encoded) = self.0.entry(index);
        Strings { dims, encoded }
    }

    /// The entry at `index`, unless there is none or it leaves this tensor out.
    #[must_use]
    pub fn get(&self, index: usize) -> Option<Strings<'a>> {
        self.0.has(index).then(|| self.at(index))
    }

    /// The entries, in order.
    #[must_use]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Strings<'a>> + use<'a> {
        let entries = *self;
        (0..self.len()).map(move |index| entries.at(index))
    }
}

/// One entry of a `BYTES` output.
#[derive(Clone, Copy, Debug)]
pub struct Strings<'a> {
    dims: &'a [usize],
    encoded: &'a [u8],
}

impl<'a> Strings<'a> {
    /// Every dimension of the entry, fixed or not.
    #[must_use]
    pub fn dims(&self) -> &'a [usize] {
        self.dims
    }

    /// The elements, in row-major order.
    pub fn iter(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        strings_in(self.encoded)
    }
}
