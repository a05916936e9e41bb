//! A numpy array that is sent from where it lies.

use std::ptr::NonNull;

use numpy::PyUntypedArray;
use pyo3::prelude::*;
use sonic_client::Datatype;

use super::elements::{has_datatype, is_in_wire_order, with_bytes};

/// A smaller array costs less to copy than to keep alive.
const LEAST_BYTES: usize = 8 << 10;

pub(super) struct Lent {
    _array: Py<PyUntypedArray>,
    bytes: NonNull<[u8]>,
}

#[expect(unsafe_code, reason = "foreign memory")]
// SAFETY: The memory belongs to no thread, and a `Py` may be dropped on any.
unsafe impl Send for Lent {}

impl Lent {
    /// `None` unless the array is large, and has its elements as the wire does.
    pub(super) fn of(
        array: &Bound<'_, PyUntypedArray>,
        datatype: Datatype,
    ) -> PyResult<Option<Self>> {
        if !is_in_wire_order(array) {
            return Ok(None);
        }
        let bytes = with_bytes(array, |bytes| NonNull::from(bytes));
        let is_fit = bytes.len() >= LEAST_BYTES && has_datatype(array, datatype)?;
        Ok(is_fit.then(|| Self {
            _array: array.clone().unbind(),
            bytes,
        }))
    }
}

impl AsRef<[u8]> for Lent {
    #[expect(unsafe_code, reason = "foreign memory")]
    fn as_ref(&self) -> &[u8] {
        // SAFETY: numpy neither frees nor resizes an array that has another reference. As for its own
        // functions that let go of the interpreter's lock, no other thread may write to it during the
        // call. The bytes are only read, and any pattern of them is a number.
        unsafe { self.bytes.as_ref() }
    }
}
