//! The client's errors as the package's exceptions.

use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use sonic_client::{Error, with_sources};

/// Makes the exception `class` of `_errors.py`.
fn exception<'py>(py: Python<'py>, class: &str, arguments: impl PyCallArgs<'py>) -> PyErr {
    let errors = py.import("sonic._errors");
    let made = errors.and_then(|errors| errors.call_method1(class, arguments));
    made.map_or_else(|error| error, PyErr::from_value)
}

pub(crate) fn failure(py: Python<'_>, message: impl Into<String>) -> PyErr {
    exception(py, "Error", (message.into(),))
}

pub(crate) fn bad_settings(py: Python<'_>, message: impl Into<String>) -> PyErr {
    exception(py, "SettingsError", (message.into(),))
}

pub(crate) fn bad_input(py: Python<'_>, message: impl Into<String>) -> PyErr {
    exception(py, "InputError", (message.into(),))
}

pub(crate) fn raise(py: Python<'_>, error: Error) -> PyErr {
    let message = with_sources(&error);
    let (class, call) = match error {
        Error::Input { .. } => return bad_input(py, message),
        Error::Settings { .. } => return bad_settings(py, message),
        Error::Call(call) => ("CallError", call),
        Error::SequenceLost { reason, .. } => ("SequenceLostError", reason),
        _ => return failure(py, message),
    };
    exception(py, class, (message, format!("{:?}", call.cause())))
}
