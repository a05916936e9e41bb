//! The programs, as functions that take their arguments and give their exit status.

use std::ffi::OsString;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use pyo3::prelude::*;
use sonic_python::__private::Class;

/// The status with which a Rust program ends if it panics.
const PANICKED: u8 = 101;

/// Does what Rust's runtime does around a program's `main`.
fn as_program(py: Python<'_>, main: impl FnOnce() -> u8 + Send) -> u8 {
    py.detach(|| {
        let status = catch_unwind(AssertUnwindSafe(main)).unwrap_or(PANICKED);
        _ = io::stdout().flush();
        status
    })
}

#[pyfunction]
pub(crate) fn sonic_main(py: Python<'_>, args: Vec<OsString>) -> u8 {
    as_program(py, || sonic::main(args))
}

/// `sonic run` as a job that has ROOT files and Dask. `library` is this library's file.
#[pyfunction]
pub(crate) fn run_command(library: PathBuf) -> Class {
    Class(sonic::run_command(library))
}

/// `sonic check`, with ROOT files.
#[pyfunction]
pub(crate) fn check_command(library: PathBuf) -> Class {
    Class(sonic::check_command(Some(library)))
}

#[pyfunction]
pub(crate) fn codegen_main(
    py: Python<'_>,
    args: Vec<OsString>,
    installed_from: Option<(String, String)>,
) -> u8 {
    as_program(py, || sonic_codegen::main(args, installed_from))
}

#[pyfunction]
pub(crate) fn server_main(py: Python<'_>, args: Vec<OsString>) -> u8 {
    as_program(py, || sonic_server::main(args))
}
