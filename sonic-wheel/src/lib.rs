//! `sonic._native`, the library of the Python package that the root's `pyproject.toml` builds.
//!
//! The package's own Python files are in `python/sonic`. Its `_sonic` is a link to the files that
//! every module of producers has, which handle settings, events, ROOT files and Dask.

#![expect(clippy::needless_pass_by_value, reason = "pyo3 makes owned arguments")]

mod arrays;
mod bell;
mod commands;
mod connection;
mod errors;
mod located;
mod options;
mod recipe;
mod responses;
mod sequence;
mod slot;
mod task;

use std::path::PathBuf;

use pyo3::prelude::*;

/// Names the library that the local engine loads when it first runs a network.
#[pyfunction]
fn use_onnx_runtime(library: PathBuf) {
    sonic_server::use_onnx_runtime(library);
}

#[pymodule(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    sonic_python::__private::install(module, &[])?;
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<bell::Bell>()?;
    module.add_class::<located::Located>()?;
    module.add_class::<options::Options>()?;
    module.add_function(wrap_pyfunction!(commands::sonic_main, module)?)?;
    module.add_function(wrap_pyfunction!(commands::run_command, module)?)?;
    module.add_function(wrap_pyfunction!(commands::check_command, module)?)?;
    module.add_function(wrap_pyfunction!(recipe::recipe_parameters, module)?)?;
    module.add_function(wrap_pyfunction!(recipe::recipe_producer, module)?)?;
    module.add_function(wrap_pyfunction!(commands::codegen_main, module)?)?;
    module.add_function(wrap_pyfunction!(commands::server_main, module)?)?;
    module.add_function(wrap_pyfunction!(use_onnx_runtime, module)?)
}
