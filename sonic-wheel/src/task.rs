//! A call that a thread waits for, or that an event loop polls.

use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use futures_util::future::{BoxFuture, FutureExt, TryFutureExt};
use pyo3::prelude::*;
use sonic_client::Result;
use sonic_job::host::HostError;
use sonic_python::__private::{pass_on, waiting};

use crate::bell::Bell;
use crate::errors::raise;
use crate::slot::Slot;

/// How often a thread that waits looks at its signals.
const TICK: Duration = Duration::from_millis(50);

/// Makes a call's Python object, once the interpreter's lock is held again.
type Answer = Box<dyn FnOnce(Python<'_>) -> PyResult<Py<PyAny>> + Send>;

#[pyclass(frozen)]
pub(crate) struct Task(Slot<BoxFuture<'static, Result<Answer>>>);

impl Task {
    pub(crate) fn new<T: Send + 'static>(
        call: impl Future<Output = Result<T>> + Send + 'static,
        to_python: impl FnOnce(Python<'_>, T) -> PyResult<Py<PyAny>> + Send + 'static,
    ) -> Self {
        let answer = |value| -> Answer { Box::new(|py| to_python(py, value)) };
        Self(Slot::new("call", call.map_ok(answer).boxed()))
    }
}

#[pymethods]
impl Task {
    /// Blocks, without the interpreter's lock. An exception from a signal's handler cancels the call.
    pub(crate) fn wait(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let mut call = self.0.lend(py)?;
        self.0.close();
        let answered = waiting(py, move |tick| {
            let waker = Arc::new(Unpark(thread::current())).into();
            let mut last_tick = Instant::now();
            loop {
                if let Poll::Ready(answered) = poll(call.get(), &waker) {
                    return Ok(answered);
                }
                if last_tick.elapsed() >= TICK {
                    if !tick() {
                        return Err(HostError::Interrupted);
                    }
                    last_tick = Instant::now();
                }
                thread::park_timeout(TICK);
            }
        })?;
        answered.map_err(|error| raise(py, error))?(py)
    }

    /// Gives the answer in a tuple, or else None and then has `bell` tell `key` when to ask again.
    fn poll(&self, py: Python<'_>, bell: &Bell, key: usize) -> PyResult<Option<(Py<PyAny>,)>> {
        let polled = poll(self.0.lend(py)?.get(), &bell.waker(key));
        pass_on(py)?;
        let Poll::Ready(answered) = polled else {
            return Ok(None);
        };
        self.0.close();
        Ok(Some((answered.map_err(|error| raise(py, error))?(py)?,)))
    }

    fn cancel(&self) {
        self.0.close();
    }
}

fn poll<T>(call: &mut BoxFuture<'static, T>, waker: &Waker) -> Poll<T> {
    call.poll_unpin(&mut Context::from_waker(waker))
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
