//! A tensor's values as the protocol carries them, which every engine takes and gives.

use std::borrow::Cow;

use bytemuck::{Pod, cast_slice, cast_slice_mut, try_cast_slice};
use bytes::Bytes;
use sonic_proto::Datatype;

/// `data` has the size that `shape` asks for.
#[derive(Clone)]
pub(crate) struct Array {
    pub datatype: Datatype,
    pub shape: Vec<usize>,
    pub data: Bytes,
}

/// The elements in `data`, which are copied only if they are not aligned.
pub(crate) fn elements<T: Pod>(data: &[u8]) -> Cow<'_, [T]> {
    try_cast_slice(data).map_or_else(
        |_| {
            let mut aligned = vec![T::zeroed(); data.len() / size_of::<T>()];
            cast_slice_mut(&mut aligned).copy_from_slice(data);
            Cow::Owned(aligned)
        },
        Cow::Borrowed,
    )
}

/// The bytes of `elements`, uncopied.
pub(crate) fn bytes_of<T: Pod + Send>(elements: Vec<T>) -> Bytes {
    struct Owner<T>(Vec<T>);
    impl<T: Pod> AsRef<[u8]> for Owner<T> {
        fn as_ref(&self) -> &[u8] {
            cast_slice(&self.0)
        }
    }
    Bytes::from_owner(Owner(elements))
}

/// The strings of a `BYTES` tensor, each of which follows its length. `None` if one is cut short.
pub(crate) fn split_strings(mut data: &[u8]) -> Option<Vec<&[u8]>> {
    let mut strings = Vec::new();
    while !data.is_empty() {
        let (length, rest) = data.split_first_chunk()?;
        let (string, rest) = rest.split_at_checked(u32::from_le_bytes(*length).try_into().ok()?)?;
        strings.push(string);
        data = rest;
    }
    Some(strings)
}

/// The data of a `BYTES` tensor. `None` if a string has 4 GiB or more.
pub(crate) fn join_strings(strings: &[impl AsRef<[u8]>]) -> Option<Bytes> {
    let mut data = Vec::new();
    for string in strings.iter().map(AsRef::as_ref) {
        data.extend(u32::try_from(string.len()).ok()?.to_le_bytes());
        data.extend(string);
    }
    Some(data.into())
}
