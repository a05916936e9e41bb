//! Arrow streams to and from Python, by the `__arrow_c_stream__` protocol. No values are copied.

use std::ffi::CStr;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sonic_runtime::job::host::{BatchReader, HostError};

use crate::errors::raise;

const CAPSULE: &CStr = c"arrow_array_stream";

#[expect(unsafe_code, reason = "a foreign struct")]
pub(crate) fn import(object: &Bound<'_, PyAny>) -> PyResult<BatchReader> {
    let capsule = object
        .call_method0("__arrow_c_stream__")?
        .cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(CAPSULE))?;
    // SAFETY: By the protocol, a capsule of this name holds a stream for its taker to move out.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    match RecordBatchStreamReader::try_new(stream) {
        Ok(reader) => Ok(Box::new(reader)),
        Err(error) => Err(raise(object.py(), HostError::Settings(error.into()))),
    }
}

/// A stream that Python can take once.
#[pyclass(frozen)]
pub(crate) struct Export(Mutex<Option<BatchReader>>);

impl Export {
    pub(crate) fn new(batches: BatchReader) -> Self {
        Self(Mutex::new(Some(batches)))
    }
}

#[pymethods]
impl Export {
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        // The protocol lets a stream ignore the schema that is asked for.
        drop(requested_schema);
        let batches = self.0.lock().take();
        let batches = batches.ok_or_else(|| PyValueError::new_err("the stream has been read"))?;
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(batches), CAPSULE)
    }
}
