//! The entries of one tensor, end to end in one buffer.

use std::fmt;
use std::ops::Range;

use bytes::Bytes;

use super::{MAX_MESSAGE_BYTES, Signature, TensorSpec};
use crate::buffer::Buffer;
use crate::{Datatype, Error, Result};

/// One tensor of a batch. `D` is a pooled buffer while it is filled, and [`Bytes`] once shared.
#[derive(Clone)]
pub struct Column<D = Buffer> {
    model: &'static str,
    /// The tensor that the entries are of.
    pub spec: &'static TensorSpec,
    pub(crate) data: D,
    /// The bytes in every entry, if that is a constant. Nothing is then recorded about any entry.
    stride: Option<usize>,
    extents: Vec<Extent>,
    /// The dimensions of every entry in turn.
    dims: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Extent {
    end: usize,
    given: bool,
}

impl<D: AsRef<[u8]>> Column<D> {
    /// The number of entries.
    #[expect(clippy::len_without_is_empty, reason = "a batch tells that")]
    pub fn len(&self) -> usize {
        (self.stride).map_or(self.extents.len(), |stride| self.bytes().len() / stride)
    }

    pub(crate) fn stride(&self) -> Option<usize> {
        self.stride
    }

    /// The bytes of all entries.
    pub fn bytes(&self) -> &[u8] {
        self.data.as_ref()
    }

    /// Where the given entries lie in `data`.
    pub(crate) fn span(&self, entries: &Range<usize>) -> Range<usize> {
        let start_of = |index: usize| match self.stride {
            Some(stride) => index * stride,
            None => index.checked_sub(1).map_or(0, |i| self.extents[i].end),
        };
        start_of(entries.start)..start_of(entries.end)
    }

    /// The recorded dimensions of an entry: `None` if it was left out, empty if they never vary.
    pub(crate) fn recorded_dims(&self, index: usize) -> Option<&[usize]> {
        if self.stride.is_some() {
            return Some(&[]);
        }
        let rank = self.spec.dims.len();
        (self.extents[index].given).then(|| &self.dims[index * rank..][..rank])
    }

    /// The recorded dimensions of an entry, which are empty if they never vary, and its bytes.
    ///
    /// # Panics
    ///
    /// Unless the column [has](Self::has) the entry.
    #[track_caller]
    pub fn entry(&self, index: usize) -> (&[usize], &[u8]) {
        let (name, len) = (self.spec.name, self.len());
        assert!(index < len, "there is no entry {index}: `{name}` has {len}");
        let Some(dims) = self.recorded_dims(index) else {
            panic!("entry {index} leaves `{name}` out");
        };
        (dims, &self.bytes()[self.span(&(index..index + 1))])
    }

    /// Whether there is such an entry, and it was not left out.
    pub fn has(&self, index: usize) -> bool {
        index < self.len() && self.recorded_dims(index).is_some()
    }

    pub(crate) fn error(&self, problem: String) -> Error {
        Error::Input {
            model: self.model.to_owned(),
            tensor: self.spec.name.to_owned(),
            problem,
        }
    }
}

impl Column {
    pub(crate) fn new(signature: &Signature, spec: &'static TensorSpec, data: Buffer) -> Self {
        Self {
            model: signature.name,
            spec,
            data,
            stride: spec.stride(),
            extents: Vec::new(),
            dims: Vec::new(),
        }
    }

    pub(crate) fn freeze(self) -> Column<Bytes> {
        Column {
            model: self.model,
            spec: self.spec,
            data: self.data.freeze(),
            stride: self.stride,
            extents: self.extents,
            dims: self.dims,
        }
    }

    /// Appends an entry: zeros if its shape is fixed, and otherwise one that is not yet given.
    pub(crate) fn push_blank(&mut self) {
        if let Some(stride) = self.stride {
            self.data.grow_zeroed(stride);
        } else {
            let end = self.data.len();
            self.extents.push(Extent { end, given: false });
            self.dims.extend(self.spec.dims.iter().map(|_| 0));
        }
    }

    /// Appends an entry of zeros, or of empty strings.
    pub(crate) fn push_zeros(&mut self, dims: &[usize]) {
        let element = self.spec.datatype.size().unwrap_or(size_of::<u32>());
        let size = (self.stride).unwrap_or_else(|| dims.iter().product::<usize>() * element);
        self.data.grow_zeroed(size);
        self.record(dims, self.data.len());
    }

    /// Appends a copy of an [entry](Self::entry) of the same tensor.
    pub(crate) fn push_copy(&mut self, (dims, bytes): (&[usize], &[u8])) {
        self.data.extend_from_slice(bytes);
        self.record(dims, self.data.len());
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.data.shrink(self.data.len() - self.span(&(0..len)).end);
        self.extents.truncate(len);
        self.dims.truncate(len * self.spec.dims.len());
    }

    /// Records that the entry with these dimensions ends at byte `end` of `data`.
    pub(crate) fn record(&mut self, dims: &[usize], end: usize) {
        if self.stride.is_none() {
            self.extents.push(Extent { end, given: true });
            self.dims.extend_from_slice(dims);
        }
    }

    /// The last `count` bytes, for writing.
    pub(crate) fn last_bytes(&mut self, count: usize) -> &mut [u8] {
        let start = self.data.len() - count;
        &mut self.data.as_mut()[start..]
    }

    /// Shapes the blank last entry, and returns its recorded dimensions and its zeroed bytes.
    pub(crate) fn shape_last(&mut self, sizes: &[usize]) -> Result<(&[usize], &mut [u8])> {
        if let Some(stride) = self.stride {
            return Ok((&[], self.last_bytes(stride)));
        }
        let bytes = self.measure(sizes)? * self.spec.datatype.size().unwrap_or(0);
        self.record_last(sizes, self.data.len() + bytes);
        let dims = &self.dims[self.dims.len() - self.spec.dims.len()..];
        Ok((dims, self.data.grow_zeroed(bytes)))
    }

    /// Shapes the blank last entry, whose `count` elements `write` appends.
    pub(crate) fn set_last(
        &mut self,
        sizes: &[usize],
        count: usize,
        write: impl FnOnce(&mut Buffer),
    ) -> Result<()> {
        let expected = self.measure(sizes)?;
        if count != expected {
            let dims: Vec<_> = resolve(self.spec, sizes).collect();
            return Err(self.error(format!(
                "the shape {dims:?} has {expected} elements, but {count} were given"
            )));
        }
        self.data.shrink(self.stride.unwrap_or(0));
        write(&mut self.data);
        self.record_last(sizes, self.data.len());
        Ok(())
    }

    /// Records the sizes of the last entry's variable dimensions, and that it ends at byte `end`.
    fn record_last(&mut self, sizes: &[usize], end: usize) {
        if let Some(last) = self.extents.last_mut() {
            *last = Extent { end, given: true };
            self.dims.truncate(self.dims.len() - self.spec.dims.len());
            self.dims.extend(resolve(self.spec, sizes));
        }
    }

    /// The sizes that `dims` gives the variable dimensions, if such an entry fits the tensor.
    pub(crate) fn variable_sizes(&self, datatype: Datatype, dims: &[usize]) -> Result<Vec<usize>> {
        let spec = self.spec;
        let variable = spec.dims.iter().zip(dims).filter(|&(&own, _)| own < 0);
        let sizes: Vec<_> = variable.map(|(_, &size)| size).collect();
        let is_alike =
            dims.len() == spec.dims.len() && resolve(spec, &sizes).eq(dims.iter().copied());
        if datatype != spec.datatype || !is_alike {
            return Err(self.error(format!(
                "it is {} {:?}, but {datatype} {dims:?} was given",
                spec.datatype, spec.dims
            )));
        }
        Ok(sizes)
    }

    /// The number of elements in an entry whose variable dimensions have these sizes.
    pub(crate) fn measure(&self, sizes: &[usize]) -> Result<usize> {
        // Zeros are skipped, so that they cannot hide a size that the wire cannot carry.
        let element = self.spec.datatype.size().unwrap_or(1);
        let mut dims = resolve(self.spec, sizes).filter(|&dim| dim > 0);
        self.check_size(dims.try_fold(element, usize::checked_mul))?;
        Ok(resolve(self.spec, sizes).product())
    }

    /// Refuses an entry of more than 2 GiB. `None` is a size that overflowed.
    pub(crate) fn check_size(&self, bytes: Option<usize>) -> Result<()> {
        match bytes {
            Some(0..=MAX_MESSAGE_BYTES) => Ok(()),
            Some(bytes) => Err(self.error(format!(
                "one entry of {bytes} bytes is past gRPC's limit of 2 GiB"
            ))),
            None => Err(self.error("the size of one entry overflows".to_owned())),
        }
    }
}

/// The spec's dimensions, with `sizes` in the place of the variable ones.
fn resolve(spec: &TensorSpec, sizes: &[usize]) -> impl Iterator<Item = usize> {
    let mut sizes = sizes.iter().copied();
    let dims = spec.dims.iter();
    dims.filter_map(move |&dim| usize::try_from(dim).ok().or_else(|| sizes.next()))
}

impl<D: AsRef<[u8]>> fmt::Debug for Column<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let TensorSpec { name, dims, .. } = self.spec;
        let datatype = self.spec.datatype;
        write!(f, "{name}: {} × {datatype} {dims:?}", self.len())
    }
}
