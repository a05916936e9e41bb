//! Arrow streams to and from Python, by the `__arrow_c_stream__` protocol. No values are copied.

use std::ffi::CStr;

use parking_lot::Mutex;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use sonic_job::host::ArrowStream;

const CAPSULE: &CStr = c"arrow_array_stream";

#[expect(unsafe_code, reason = "a foreign struct")]
pub(crate) fn import(object: &Bound<'_, PyAny>) -> PyResult<ArrowStream> {
    let capsule = object
        .call_method0("__arrow_c_stream__")?
        .cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(CAPSULE))?;
    // SAFETY: By the protocol, a capsule of this name holds a stream for its taker to move out.
    Ok(unsafe { ArrowStream::take(pointer.as_ptr()) })
}

/// A stream that Python can take once.
#[pyclass(frozen)]
pub(crate) struct Export(Mutex<Option<ArrowStream>>);

impl Export {
    pub(crate) fn new(stream: ArrowStream) -> Self {
        Self(Mutex::new(Some(stream)))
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
        // The protocol lets a producer ignore it.
        drop(requested_schema);
        let stream = self.0.lock().take();
        let stream = stream.ok_or_else(|| PyValueError::new_err("the stream has been read"))?;
        PyCapsule::new_with_value(py, stream, CAPSULE)
    }
}
