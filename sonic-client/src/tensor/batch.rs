//! The storage that generated `…Inputs` and `…Outputs` structs wrap.

use std::borrow::Borrow;
use std::ops::Range;
use std::{iter, slice};

use super::{Array, Element, Entries, Shape, ShapedStringSlot, Slot, StringEntries, StringSlot};
use super::{Column, Signature, TensorSpec};
use crate::buffer::BufferPool;
use crate::{Datatype, Result};

/// The bytes of whole entries, for [`InputBatch::extend_from_slices`].
pub fn bytes_of<A: Array<Element: Element>>(entries: &[A]) -> &[u8] {
    bytemuck::cast_slice(A::flatten(entries))
}

/// The entries that one call will send.
#[derive(Clone, Debug)]
pub struct InputBatch(pub(crate) OutputBatch);

impl InputBatch {
    /// An empty batch of the tensors `specs`, whose buffers come from no pool.
    #[must_use]
    pub fn unpooled(signature: &Signature, specs: &'static [TensorSpec]) -> Self {
        Self(OutputBatch::unpooled(signature, specs))
    }

    /// The entries so far, for reading.
    #[must_use]
    pub fn read(&self) -> &OutputBatch {
        &self.0
    }

    /// The number of entries.
    #[must_use]
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether there are no entries.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Appends an entry. The cursor gives its inputs, one a call, in the signature's order.
    pub fn push(&mut self) -> EntryCursor<'_> {
        self.0.len += 1;
        self.0.columns.iter_mut().for_each(Column::push_blank);
        EntryCursor(self.0.columns.iter_mut())
    }

    /// Appends entries to a model whose only input is required and fixed.
    pub fn extend_from_slice<A: Array<Element: Element>>(&mut self, entries: &[A]) {
        self.0.len += entries.len();
        self.0.columns[0].data.extend_from_slice(bytes_of(entries));
    }

    /// Like [`extend_from_slice`](Self::extend_from_slice), from an iterator.
    pub fn extend<A: Array<Element: Element>>(
        &mut self,
        entries: impl IntoIterator<Item = impl Borrow<A>>,
    ) {
        for entry in entries {
            self.extend_from_slice(slice::from_ref(entry.borrow()));
        }
    }

    /// Takes back all entries but the first `len`.
    pub fn truncate(&mut self, len: usize) {
        self.0.len = self.0.len.min(len);
        for column in &mut self.0.columns {
            column.truncate(self.0.len);
        }
    }

    /// Appends copies of some entries of another batch for the same model.
    pub fn extend_from_batch(&mut self, other: &Self, entries: Range<usize>) {
        self.0.len += entries.len();
        for (column, from) in self.0.columns.iter_mut().zip(&other.0.columns) {
            for entry in entries.clone() {
                if from.has(entry) {
                    column.push_copy(from.entry(entry));
                } else {
                    column.push_blank();
                }
            }
        }
    }

    /// Appends entries to a model whose inputs are all required and fixed, from the
    /// [`bytes_of`] each.
    ///
    /// # Errors
    ///
    /// If the slices hold different numbers of entries. Nothing is appended then.
    pub fn extend_from_slices(&mut self, slices: &[&[u8]]) -> Result<()> {
        let count = |column: &Column, bytes: &[u8]| bytes.len() / column.stride().unwrap_or(1);
        let OutputBatch { columns, len } = &mut self.0;
        let (first, expected) = (columns[0].spec.name, count(&columns[0], slices[0]));
        for (column, bytes) in columns.iter().zip(slices) {
            let found = count(column, bytes);
            if found != expected {
                return Err(column.error(format!(
                    "{found} entries were given, but {expected} for `{first}`"
                )));
            }
        }
        for (column, bytes) in columns.iter_mut().zip(slices) {
            column.data.extend_from_slice(bytes);
        }
        *len += expected;
        Ok(())
    }
}

/// Hands out the inputs of the entry that was just pushed.
#[derive(Debug)]
pub struct EntryCursor<'a>(slice::IterMut<'a, Column>);

impl<'a> EntryCursor<'a> {
    fn column(&mut self) -> &'a mut Column {
        self.0.next().expect("bindings take each input once")
    }

    /// A required input with a fixed shape.
    pub fn fixed<A: Array<Element: Element>>(&mut self) -> &'a mut A {
        let bytes = self.column().last_bytes(size_of::<A>());
        &mut A::nest_mut(A::Element::cast_mut(bytes))[0]
    }

    /// An input that is optional or has variable dimensions.
    pub fn slot<S: Shape<Element: Element> + ?Sized, const VARS: usize>(
        &mut self,
    ) -> Slot<'a, S, VARS> {
        Slot::new(self.column())
    }

    /// A `BYTES` input with a fixed shape.
    pub fn strings<const LEN: usize>(&mut self) -> StringSlot<'a, LEN> {
        StringSlot(self.column())
    }

    /// A `BYTES` input with variable dimensions.
    pub fn shaped_strings<const VARS: usize>(&mut self) -> ShapedStringSlot<'a, VARS> {
        ShapedStringSlot(self.column())
    }

    /// Copies an input of any shape, whose type and `dims` are checked now and not by the compiler.
    ///
    /// # Errors
    ///
    /// If they are not the signature's, or do not fit the number of elements.
    pub fn set<E: Element>(&mut self, dims: &[usize], flat: &[E]) -> Result<()> {
        let (column, bytes) = (self.column(), bytemuck::cast_slice(flat));
        let sizes = column.variable_sizes(E::DATATYPE, dims)?;
        column.set_last(&sizes, flat.len(), |data| data.extend_from_slice(bytes))
    }

    /// Like [`set`](Self::set), but gives the input's elements, which are zeros, to be written.
    ///
    /// # Errors
    ///
    /// As for [`set`](Self::set).
    #[doc(hidden)]
    pub fn zeros<E: Element>(&mut self, dims: &[usize]) -> Result<&'a mut [E]> {
        let column = self.column();
        let sizes = column.variable_sizes(E::DATATYPE, dims)?;
        Ok(E::cast_mut(column.shape_last(&sizes)?.1))
    }

    /// Like [`set`](Self::set), for a `BYTES` input.
    ///
    /// # Errors
    ///
    /// As for [`set`](Self::set).
    pub fn set_strings(&mut self, dims: &[usize], flat: &[impl AsRef<[u8]>]) -> Result<()> {
        let column = self.column();
        let sizes = column.variable_sizes(Datatype::Bytes, dims)?;
        super::strings::set(column, &sizes, flat)
    }

    /// Leaves an optional input out.
    pub fn skip(&mut self) {
        self.column();
    }
}

/// The answer to one call. An output that the settings did not ask for has no entries.
#[derive(Clone, Debug)]
pub struct OutputBatch {
    pub(crate) columns: Vec<Column>,
    pub(crate) len: usize,
}

impl OutputBatch {
    /// A batch of no entries, with one of `pools` for each of `specs`.
    pub(crate) fn new<'a>(
        signature: &Signature,
        specs: &'static [TensorSpec],
        pools: impl IntoIterator<Item = &'a BufferPool>,
    ) -> Self {
        let specs = specs.iter().zip(pools);
        let columns = specs.map(|(spec, pool)| Column::new(signature, spec, pool.buffer()));
        Self {
            columns: columns.collect(),
            len: 0,
        }
    }

    /// Like [`new`](Self::new), for a batch whose memory will not be used again.
    pub(crate) fn unpooled(signature: &Signature, specs: &'static [TensorSpec]) -> Self {
        Self::new(signature, specs, iter::repeat(&BufferPool::default()))
    }

    /// The number of entries.
    #[must_use]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no entries.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A column for each tensor of the signature, in its order.
    #[must_use]
    pub fn columns(&self) -> &[Column] {
        &self.columns
    }

    /// Whether the reply had the optional output at `index` of the signature.
    #[must_use]
    pub fn has(&self, index: usize) -> bool {
        self.columns[index].len() > 0
    }

    /// The output at `index` of the signature, whose shape is fixed.
    #[must_use]
    pub fn fixed<A: Array<Element: Element>>(&self, index: usize) -> &[A] {
        A::nest(A::Element::cast(self.columns[index].bytes()))
    }

    /// The output at `index` of the signature, which has variable dimensions.
    #[must_use]
    pub fn shaped<S: Shape<Element: Element> + ?Sized>(&self, index: usize) -> Entries<'_, S> {
        Entries::new(&self.columns[index])
    }

    /// The `BYTES` output at `index` of the signature.
    #[must_use]
    pub fn strings(&self, index: usize) -> StringEntries<'_> {
        StringEntries(&self.columns[index])
    }
}
