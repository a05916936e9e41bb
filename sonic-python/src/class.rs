//! The native objects behind a producer's Python class.

use std::ffi::OsString;
use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use sonic_job::host::{self, Called, Failure, Hosted, Tick};

use crate::files::PythonHost;
use crate::logging;
use crate::stream::{self, Export};

/// `reporting` is the module `errors.py`, which has the exceptions and the logger.
fn raise(reporting: &Bound<'_, PyAny>, failure: Failure) -> PyErr {
    let made = match failure {
        Failure::Settings(text) => reporting.call_method1("SettingsError", (text,)),
        Failure::Event(index, reason) => reporting.call_method1("EventError", (index, reason)),
        Failure::Other(text) => reporting.call_method1("Error", (text,)),
        Failure::Interrupted => Err(PyKeyboardInterrupt::new_err(())),
    };
    made.map_or_else(|error| error, PyErr::from_value)
}

/// Runs `wait` without the interpreter's lock, and meanwhile handles signals and passes messages on.
fn waiting<T: Send>(
    reporting: &Bound<'_, PyAny>,
    wait: impl FnOnce(Tick<'_>) -> Result<T, Failure> + Send,
) -> PyResult<T> {
    logging::start();
    let (logger, mut raised) = (reporting.getattr("logger")?.unbind(), None);
    let outcome = reporting.py().detach(|| {
        wait(&mut || {
            let handled = Python::attach(|py| {
                py.check_signals()
                    .and_then(|()| logging::pass_on(logger.bind(py)))
            });
            raised = handled.err();
            raised.is_none()
        })
    });
    logging::pass_on(logger.bind(reporting.py()))?;
    outcome.map_err(|failure| raised.unwrap_or_else(|| raise(reporting, failure)))
}

/// A producer and its job.
#[pyclass(frozen)]
pub(crate) struct Class(pub(crate) Hosted);

#[pymethods]
#[expect(clippy::needless_pass_by_value, reason = "pyo3 makes owned arguments")]
impl Class {
    fn describe(&self) -> String {
        self.0.describe()
    }

    fn prepare(
        &self,
        reporting: &Bound<'_, PyAny>,
        config: Option<PathBuf>,
        assignments: Vec<String>,
    ) -> PyResult<Prepared> {
        waiting(reporting, |_| self.0.prepare(config, &assignments)).map(Prepared)
    }

    fn main(&self, py: Python<'_>, host: Py<PyAny>, args: Vec<OsString>) -> u8 {
        py.detach(|| self.0.main(PythonHost(host), args))
    }

    fn settle(
        &self,
        reporting: &Bound<'_, PyAny>,
        args: Vec<OsString>,
        folder: PathBuf,
    ) -> PyResult<String> {
        waiting(reporting, |_| {
            self.0.settle(args, &folder).map_err(Failure::Other)
        })
    }

    #[expect(clippy::too_many_arguments, reason = "Python passes them one by one")]
    fn run_file(
        &self,
        reporting: &Bound<'_, PyAny>,
        host: Py<PyAny>,
        args: Vec<OsString>,
        folder: PathBuf,
        files: [PathBuf; 2],
        settled: &str,
        only_checks: bool,
    ) -> PyResult<()> {
        waiting(reporting, |_| {
            self.0
                .run_file(PythonHost(host), args, &folder, files, settled, only_checks)
                .map_err(Failure::Other)
        })
    }
}

/// A producer with checked settings.
#[pyclass(frozen)]
struct Prepared(host::Prepared);

#[pymethods]
#[expect(clippy::needless_pass_by_value, reason = "pyo3 makes owned arguments")]
impl Prepared {
    fn columns(&self) -> Vec<String> {
        self.0.columns()
    }

    fn candidates(&self, names: Vec<String>) -> Vec<String> {
        self.0.candidates(&names)
    }

    fn connect(&self, reporting: &Bound<'_, PyAny>) -> PyResult<Session> {
        let session = waiting(reporting, |tick| self.0.connect(tick))?;
        Ok(Session(ManuallyDrop::new(Mutex::new(Some(Arc::new(
            session,
        ))))))
    }
}

/// A connected producer. Only `close` frees it: in the child of a fork, a drop would wait for
/// threads that do not exist.
#[pyclass(frozen)]
struct Session(ManuallyDrop<Mutex<Option<Arc<host::Session>>>>);

impl Session {
    fn open(&self) -> MutexGuard<'_, Option<Arc<host::Session>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The results, a byte for each event that says if it has one, and the skipped events.
type Results = (Export, Vec<u8>, Vec<(u64, String)>);

#[pymethods]
#[expect(clippy::needless_pass_by_value, reason = "pyo3 makes owned arguments")]
impl Session {
    fn call(
        &self,
        reporting: &Bound<'_, PyAny>,
        names: Vec<String>,
        events: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Results> {
        let events = events.map(stream::import).transpose()?;
        let events = events.map(|stream| (names.as_slice(), stream));
        let Called {
            results,
            has_result,
            skipped,
        } = waiting(reporting, |tick| {
            let session = self.open().clone();
            let closed = || Failure::Other("the producer is closed".to_owned());
            session.ok_or_else(closed)?.call(events, tick)
        })?;
        Ok((Export::new(results), has_result, skipped))
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| {
            let session = self.open().take();
            session.inspect(|session| session.close());
        });
    }
}
