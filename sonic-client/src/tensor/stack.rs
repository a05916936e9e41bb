//! Whole arrays in and out, for a program whose entries are stacked along a first axis.

use std::slice;

use bytes::Bytes;

use super::{Column, InputBatch, OutputBatch, split_string};
use crate::Result;

#[doc(hidden)]
impl InputBatch {
    /// Appends `entries` entries of one shape. The cursor gives the inputs in the signature's order.
    pub fn push_stack(&mut self, entries: usize) -> StackCursor<'_> {
        self.0.len += entries;
        let columns = self.0.columns.iter_mut();
        StackCursor { columns, entries }
    }
}

/// Takes each input of the entries that were just pushed.
#[derive(Debug)]
pub struct StackCursor<'a> {
    columns: slice::IterMut<'a, Column>,
    entries: usize,
}

impl<'a> StackCursor<'a> {
    fn column(&mut self) -> &'a mut Column {
        self.columns.next().expect("each input is taken once")
    }

    /// Copies an input of all entries at once. Each entry has `dims`, and `bytes` has the elements
    /// in the input's datatype, with a string's length before it.
    ///
    /// # Errors
    ///
    /// If `dims` does not fit the signature, or `bytes` does not fit `dims`.
    pub fn set(&mut self, dims: &[usize], bytes: &[u8]) -> Result<()> {
        let column = self.record(dims, bytes)?;
        column.data.extend_from_slice(bytes);
        Ok(())
    }

    /// Like [`Self::set`], but sends the bytes from where they are.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn lend(&mut self, dims: &[usize], bytes: impl AsRef<[u8]> + Send + 'static) -> Result<()> {
        let column = self.record(dims, bytes.as_ref())?;
        column.data.extend_from_lent(Bytes::from_owner(bytes));
        Ok(())
    }

    /// The next column, once it has noted the entries that `bytes` will add.
    fn record(&mut self, dims: &[usize], bytes: &[u8]) -> Result<&'a mut Column> {
        let column = self.column();
        let datatype = column.spec.datatype;
        let elements = column.measure(&column.variable_sizes(datatype, dims)?)?;
        let after_entry = |rest| match datatype.size() {
            Some(size) => <[u8]>::get(rest, elements * size..),
            None => (0..elements).try_fold(rest, |rest, _| Some(split_string(rest)?.1)),
        };
        let end = column.data.len() + bytes.len();
        let left_over = match column.stride() {
            Some(stride) => bytes.get(stride.saturating_mul(self.entries)..),
            None => (0..self.entries).try_fold(bytes, |rest, _| {
                after_entry(rest).inspect(|rest| column.record(dims, end - rest.len()))
            }),
        };
        if left_over != Some(&[]) {
            let (size, entries) = (bytes.len(), self.entries);
            return Err(column.error(format!("{size} bytes are not {entries} times {dims:?}")));
        }
        Ok(column)
    }

    /// Leaves an optional input out.
    pub fn skip(&mut self) {
        let column = self.column();
        (0..self.entries).for_each(|_| column.push_blank());
    }
}

#[doc(hidden)]
impl OutputBatch {
    /// Takes the memory of the output at `index` out of its pool, for an owner that may keep it for
    /// good. The last word may be padded.
    pub fn take_words(&mut self, index: usize) -> Vec<u64> {
        self.columns[index].data.take_words()
    }
}
