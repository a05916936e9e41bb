//! The native objects behind a producer's Python class.

#![expect(clippy::needless_pass_by_value, reason = "pyo3 makes owned arguments")]

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sonic_runtime::job::host::{self, Called, HostError, Hosted, TaskEnded, Tick};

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

    /// `cluster` is a `Cluster` of `cluster.py`.
    fn main(&self, py: Python<'_>, args: Vec<OsString>, cluster: Py<PyAny>) -> u8 {
        let run_tasks = |address: &str, tasks: Vec<String>, ended: TaskEnded<'_>| {
            in_python(|py| {
                let endings = cluster.bind(py).call_method1("run", (address, tasks))?;
                for ending in endings.try_iter()? {
                    let (position, has_run, text, warnings) = ending?.extract()?;
                    ended(
                        position,
                        if has_run { Ok(text) } else { Err(text) },
                        warnings,
                    );
                }
                Ok(())
            })
        };
        py.detach(|| self.0.main(&Uproot::new(true), args, &run_tasks))
    }

    fn run_task(
        &self,
        py: Python<'_>,
        args: Vec<OsString>,
        folder: PathBuf,
        task: &str,
    ) -> PyResult<String> {
        waiting(py, |_| {
            self.0.run_task(&Uproot::new(false), args, &folder, task)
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
