//! Arrow's C stream interface, which is stable where Arrow's Rust types are not.

use std::ffi::c_void;

use arrow_array::RecordBatchReader;
use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};

/// Has the layout of the C struct `ArrowArrayStream`, and releases it when dropped.
#[repr(transparent)]
pub struct ArrowStream(FFI_ArrowArrayStream);

impl ArrowStream {
    pub(crate) fn new(batches: Box<dyn RecordBatchReader + Send>) -> Self {
        Self(FFI_ArrowArrayStream::new(batches))
    }

    /// Moves the stream out of `raw`, and marks that as released.
    ///
    /// # Safety
    ///
    /// `raw` must point to an `ArrowArrayStream` that follows the interface, and that nothing else
    /// uses during the call.
    #[expect(unsafe_code, reason = "a foreign struct")]
    pub unsafe fn take(raw: *mut c_void) -> Self {
        // SAFETY: The caller vouches for the pointer.
        Self(unsafe { FFI_ArrowArrayStream::from_raw(raw.cast()) })
    }

    pub(crate) fn into_reader(self) -> Result<RecordBatchStreamReader, String> {
        RecordBatchStreamReader::try_new(self.0).map_err(|error| error.to_string())
    }
}
