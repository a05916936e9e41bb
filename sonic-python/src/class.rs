//! The native objects behind a producer's Python class.

#![expect(clippy::needless_pass_by_value, reason = "pyo3 makes owned arguments")]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sonic_runtime::job::host::{self, Called, HostError, Hosted, Tick};

use crate::errors::{in_python, raise};
use crate::root::Uproot;
use crate::stream::{self, Export};
use crate::{logging, package};

/// The name of a class, and what makes its producer from the library's path.
type Entry = (&'static str, fn(PathBuf) -> Hosted);

/// Fills `library` with a Python class for each producer.
///
/// # Errors
///
/// If Python cannot run the module's code.
pub fn install(library: &Bound<'_, PyModule>, producers: &[Entry]) -> PyResult<()> {
    let file: PathBuf = library.getattr("__file__")?.extract()?;
    let natives = PyDict::new(library.py());
    for (name, hosted) in producers {
        natives.set_item(name, Class(hosted(file.clone())))?;
    }
    package::install(library, &file, natives)
}

/// Runs `wait` without the interpreter's lock, and meanwhile handles signals and passes messages on.
///
/// # Errors
///
/// What `wait` gives, or what a signal's handler raises.
pub fn waiting<T: Send, E: Into<HostError> + Send>(
    py: Python<'_>,
    wait: impl FnOnce(Tick<'_>) -> Result<T, E> + Send,
) -> PyResult<T> {
    logging::start();
    let mut raised = None;
    let outcome = py.detach(|| {
        wait(&mut || {
            raised =
                Python::attach(|py| py.check_signals().and_then(|()| logging::pass_on(py))).err();
            raised.is_none()
        })
    });
    logging::pass_on(py)?;
    outcome.map_err(|error| raised.unwrap_or_else(|| raise(py, error.into())))
}

/// A producer and its job.
#[pyclass(frozen)]
pub struct Class(pub Hosted);

#[pymethods]
impl Class {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn prepare(
        &self,
        py: Python<'_>,
        config: Option<PathBuf>,
        assignments: Vec<String>,
    ) -> PyResult<Prepared> {
        let hosted = self.0.clone();
        waiting(py, |_| host::Prepared::new(hosted, config, &assignments)).map(Prepared)
    }

    fn main(&self, py: Python<'_>, args: Vec<OsString>, distribute: Py<PyAny>) -> u8 {
        let root = |tree| Uproot::for_tree(tree, true);
        let distribute = |address: &str, inputs, out: &Path, quiet| {
            let arguments = (address, inputs, out.as_os_str(), quiet);
            in_python(|py| distribute.call1(py, arguments).map(drop))
        };
        py.detach(|| self.0.main(root, args, distribute))
    }

    fn settle(&self, py: Python<'_>, args: Vec<OsString>, folder: PathBuf) -> PyResult<String> {
        waiting(py, |_| self.0.settle(args, &folder))
    }

    fn run_file(
        &self,
        py: Python<'_>,
        args: Vec<OsString>,
        folder: PathBuf,
        files: [PathBuf; 2],
        settled: &str,
        only_checks: bool,
    ) -> PyResult<()> {
        let root = |tree| Uproot::for_tree(tree, false);
        waiting(py, |_| {
            (self.0).run_file(root, args, &folder, files, settled, only_checks)
        })
    }
}

/// A producer with checked settings.
#[pyclass(frozen)]
struct Prepared(host::Prepared);

#[pymethods]
impl Prepared {
    fn columns(&self) -> Vec<String> {
        self.0.columns()
    }

    fn candidates(&self, names: Vec<String>) -> Vec<String> {
        self.0.candidates(&names)
    }

    fn members(&self) -> BTreeMap<String, Vec<String>> {
        self.0.members()
    }

    fn result_types(
        &self,
        names: Vec<String>,
        events: &Bound<'_, PyAny>,
        types: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Option<Export>> {
        let (py, events) = (events.py(), stream::import(events)?);
        let types = types
            .map(stream::import)
            .transpose()?
            .map(|own| own.schema());
        let found = waiting(py, |tick| {
            self.0.result_types(&names, events, types.as_deref(), tick)
        })?;
        Ok(found.map(Export::new))
    }

    /// `types` is a table, whose rows do not matter.
    fn reads(&self, names: Vec<String>, types: &Bound<'_, PyAny>) -> PyResult<Vec<Vec<String>>> {
        let reads = self.0.reads(&names, &stream::import(types)?.schema());
        reads.map_err(|error| raise(types.py(), error))
    }

    fn connect(&self, py: Python<'_>) -> PyResult<Runner> {
        let runner = Arc::new(waiting(py, |tick| self.0.connect(tick))?);
        Ok(Runner(ManuallyDrop::new(Mutex::new(Some(runner)))))
    }
}

/// A connected producer. Only `close` frees it: in the child of a fork, a drop would wait for
/// threads that do not exist.
#[pyclass(frozen)]
struct Runner(ManuallyDrop<Mutex<Option<Arc<host::Runner>>>>);

#[pymethods]
impl Runner {
    fn call(
        &self,
        py: Python<'_>,
        names: Vec<String>,
        events: Option<&Bound<'_, PyAny>>,
        types: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Called<Export>> {
        let events = events.map(stream::import).transpose()?;
        let types = types
            .map(stream::import)
            .transpose()?
            .map(|own| own.schema());
        let (results, has_result, skipped) = waiting(py, |tick| {
            let runner = self.0.lock().clone();
            let closed = || HostError::Other("the producer is closed".into());
            runner
                .ok_or_else(closed)?
                .call(&names, events, types.as_deref(), tick)
        })?;
        Ok((Export::new(results), has_result, skipped))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| {
            let runner = self.0.lock().take();
            runner.inspect(|runner| runner.close());
        });
    }
}
