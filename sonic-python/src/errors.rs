//! The job's errors as Python's exceptions, and the other way round.

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use sonic_runtime::BoxError;
use sonic_runtime::job::host::{HostError, with_sources};

use crate::package;

/// Makes one of the exceptions of `errors.py`.
#[must_use]
pub fn raise(py: Python<'_>, error: HostError) -> PyErr {
    let made = package::import(py, "errors").and_then(|errors| match error {
        HostError::Settings(_) => errors.call_method1("SettingsError", (with_sources(&error),)),
        HostError::Event(index, reason) => errors.call_method1("EventError", (index, reason)),
        HostError::Other(_) => errors.call_method1("Error", (with_sources(&error),)),
        HostError::Interrupted => Err(PyKeyboardInterrupt::new_err(())),
    });
    made.map_or_else(|error| error, PyErr::from_value)
}

/// Runs Python code, whose exception becomes a message without its class and its traceback.
pub(crate) fn in_python<T>(run: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T, BoxError> {
    Python::attach(|py| run(py).map_err(|error| error.value(py).to_string().into()))
}
