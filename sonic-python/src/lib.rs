//! Makes a crate of producers a Python module, with a class for each.
//!
//! ```ignore
//! sonic_python::module!(deepmet_producer {
//!     DeepMet: DeepMetProducer = || Job::new("deepmet-producer"),
//! });
//! ```
//!
//! The module's Python code is in this crate's `python/` folder, and is compiled into the library.
//! So a wheel needs nothing of ours from a registry. It only converts between Python's arrays and
//! Arrow; the client and the job are those of `sonic-runtime`.

mod class;
mod files;
mod logging;
mod stream;

use std::ffi::CString;

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sonic_job::host::Hosted;

use crate::class::Class;

/// Defines the module `$name`, which must be the name of the crate's library.
///
/// Each line names a class, its producer, and a function that makes the producer's
/// [`Job`](sonic_job::Job). If the job's name has a second word, that is the class's
/// command in `python -m MODULE COMMAND`.
#[macro_export]
macro_rules! module {
    ($name:ident { $($class:ident: $producer:ty = $job:expr),+ $(,)? }) => {
        const _: () = {
            use $crate::__private::{Hosted, install, pyo3};

            #[pyo3::pymodule(crate = "::sonic_python::__private::pyo3")]
            fn $name(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
                install(module, vec![$((stringify!($class), Hosted::new::<$producer>($job))),+])
            }
        };
    };
}

/// What [`module!`] expands to.
#[doc(hidden)]
pub mod __private {
    pub use pyo3;
    pub use sonic_job::host::Hosted;

    pub use super::install;
}

macro_rules! sources {
    ($($file:literal),*) => {
        &[$(($file, include_str!(concat!("../python/", $file)))),*]
    };
}

const SOURCES: &[(&str, &str)] = sources!(
    "__init__.py",
    "arrays.py",
    "base.pyi",
    "clients.py",
    "cluster.py",
    "command.py",
    "errors.py",
    "friend_tree.py",
    "producer.py",
    "stubs.py",
    "trees.py",
    "tuning.py"
);

/// Fills `module` with a Python class for each producer.
///
/// # Errors
///
/// If Python cannot run the module's code.
#[doc(hidden)]
pub fn install(module: &Bound<'_, PyModule>, producers: Vec<(&str, Hosted)>) -> PyResult<()> {
    let py = module.py();
    let (library, classes): (std::path::PathBuf, _) =
        (module.getattr("__file__")?.extract()?, PyDict::new(py));
    for (name, hosted) in producers {
        classes.set_item(name, Class(hosted.loaded_from(library.clone())))?;
    }
    let loader = PyDict::new(py);
    let code = CString::new(include_str!("../python/loader.py"))?;
    py.run(&code, Some(&loader), None)?;
    loader
        .as_any()
        .get_item("install")?
        .call1((module, SOURCES, classes))?;
    Ok(())
}
