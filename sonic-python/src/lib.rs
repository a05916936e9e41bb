//! Makes a crate of producers a Python module, with a class for each.
//!
//! ```ignore
//! sonic_python::module!(deepmet_producer {
//!     DeepMet: DeepMetProducer = || Job::new("deepmet-producer"),
//! });
//! ```
//!
//! The module's Python code is in this crate's `python/` folder. It only converts between Python's
//! arrays and Arrow; the client and the job are those of `sonic-runtime`. This line of a
//! `pyproject.toml` has maturin put the files in the wheel, which then needs nothing of ours from a
//! registry:
//!
//! ```toml
//! [tool.maturin]
//! include = [{ from = "out-dir", crate_name = "sonic-python", path = "**/*", to = "deepmet_producer/" }]
//! ```

mod class;
mod errors;
mod files;
mod logging;
mod package;
mod root;
mod stream;

/// Defines the module `$name`, which must be the name of the crate's library.
///
/// Each line names a class, its producer, and a function that makes the producer's
/// [`Job`](sonic_runtime::job::Job). If the job's name has a second word, that is the class's
/// command in `python -m MODULE COMMAND`.
#[macro_export]
macro_rules! module {
    ($name:ident { $($class:ident: $producer:ty = $job:expr),+ $(,)? }) => {
        const _: () = {
            use $crate::__private::{Hosted, install, pyo3};

            #[pyo3::pymodule(crate = "::sonic_python::__private::pyo3")]
            fn $name(module: &pyo3::Bound<'_, pyo3::types::PyModule>) -> pyo3::PyResult<()> {
                install(module, &[$((stringify!($class), |file| Hosted::new::<$producer>($job, file))),+])
            }
        };
    };
}

/// What [`module!`] expands to, and what the package `sonic` is built on.
#[doc(hidden)]
pub mod __private {
    pub use pyo3;
    pub use sonic_runtime::job::host::Hosted;

    pub use crate::class::{Class, install, waiting};
    pub use crate::errors::raise;
    pub use crate::logging::pass_on;
}
