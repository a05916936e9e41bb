//! A product's field that holds a tensor.

use serde::{Serialize, Serializer};
use sonic_client::tensor::{Array, Element, Entries, Shape, StringEntries};

use super::sealed::Sealed;
use super::{Text, Value};

/// A copy of an output, which is written as nested lists. It comes from [`Batch::output`].
///
/// JSON has no NaN or infinity, so those are written as `null`.
///
/// [`Batch::output`]: super::Batch::output
#[derive(Clone, Debug, PartialEq)]
pub struct Output<E> {
    values: Vec<E>,
    /// The dimensions of one entry after another.
    dims: Vec<usize>,
    len: usize,
    is_list: bool,
}

impl<E> Output<E> {
    pub(super) fn new(source: impl Source<Element = E>, is_list: bool) -> Self {
        let (mut values, mut dims) = (Vec::new(), Vec::new());
        let len = source.copy_to(&mut dims, &mut values);
        Self {
            values,
            dims,
            len,
            is_list: is_list || len != 1,
        }
    }

    /// Sets every element to zero, or to nothing, in the entries for which `entries` gives `true`.
    #[must_use]
    pub fn zero_where(mut self, entries: impl IntoIterator<Item = bool>) -> Self
    where
        E: Clone + Default,
    {
        let (rank, mut start) = (self.rank(), 0);
        for (index, is_zeroed) in (0..self.len).zip(entries) {
            let len: usize = self.dims[index * rank..][..rank].iter().product();
            if is_zeroed {
                self.values[start..][..len].fill(E::default());
            }
            start += len;
        }
        self
    }

    fn rank(&self) -> usize {
        self.dims.len().checked_div(self.len).unwrap_or(0)
    }

    /// The elements of all entries, in row-major order.
    #[must_use]
    pub fn as_flat(&self) -> &[E] {
        &self.values
    }
}

/// The dimensions of `len` entries of a fixed shape, one after another.
fn repeated(shape: &[i64], len: usize) -> Vec<usize> {
    let sizes = shape.iter().map(|&size| size.try_into().unwrap_or(0));
    sizes.cycle().take(shape.len() * len).collect()
}

impl<E: Value> Serialize for Output<E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if !self.is_list {
            return Lists(&self.dims, &self.values).serialize(serializer);
        }
        let rank = self.rank();
        let mut rest = self.values.as_slice();
        serializer.collect_seq((0..self.len).map(|index| {
            let dims = &self.dims[index * rank..][..rank];
            let values;
            (values, rest) = rest.split_at(dims.iter().product());
            Lists(dims, values)
        }))
    }
}

/// Dimensions, and the elements to write in that shape.
pub(crate) struct Lists<'a, E>(pub(crate) &'a [usize], pub(crate) &'a [E]);

impl<E: Value> Serialize for Lists<'_, E> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(dims, values) = *self;
        let Some((&len, inner)) = dims.split_first() else {
            return values[0].write(serializer);
        };
        let stride = values.len().checked_div(len).unwrap_or(0);
        serializer.collect_seq((0..len).map(|row| Lists(inner, &values[row * stride..][..stride])))
    }
}

/// What an accessor of generated outputs returns.
pub trait Source: Sealed {
    /// The innermost type.
    type Element: Value;

    /// Fills `dims` and `values`, which are empty, and returns the number of entries.
    #[doc(hidden)]
    fn copy_to(self, dims: &mut Vec<usize>, values: &mut Vec<Self::Element>) -> usize;
}

impl<A: Array> Sealed for &[A] {}
impl<S: ?Sized> Sealed for Entries<'_, S> {}
impl Sealed for StringEntries<'_> {}

impl<E: Value, A: Array<Element = E>> Source for &[A] {
    type Element = E;

    fn copy_to(self, dims: &mut Vec<usize>, values: &mut Vec<E>) -> usize {
        let mut shape = Vec::new();
        A::push_sizes(&mut shape);
        *dims = repeated(&shape, self.len());
        values.extend_from_slice(A::flatten(self));
        self.len()
    }
}

impl<S: Shape<Element: Element + Value> + ?Sized> Source for Entries<'_, S> {
    type Element = S::Element;

    fn copy_to(self, dims: &mut Vec<usize>, values: &mut Vec<S::Element>) -> usize {
        for index in 0..self.len() {
            dims.extend_from_slice(self.dims(index));
            values.extend_from_slice(self.flat(index));
        }
        self.len()
    }
}

impl Source for StringEntries<'_> {
    type Element = Text;

    fn copy_to(self, dims: &mut Vec<usize>, values: &mut Vec<Text>) -> usize {
        for entry in self.iter() {
            dims.extend_from_slice(entry.dims());
            values.extend(entry.iter().map(|bytes| Text(bytes.to_vec())));
        }
        self.len()
    }
}
