//! A call that a thread waits for, or that an event loop polls.

use std::panic::resume_unwind;
use std::pin::pin;
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::task::{Context, Poll, Wake};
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
    fn wait(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let mut call = self.0.lend(py)?;
        self.0.close();
        wait(py, call.get())?(py)
    }

    /// Gives the answer in a tuple, or else None and then has `bell` tell `key` when to ask again.
    fn poll(&self, py: Python<'_>, bell: &Bell, key: usize) -> PyResult<Option<(Py<PyAny>,)>> {
        let waker = bell.waker(key);
        let polled = (self.0.lend(py)?.get()).poll_unpin(&mut Context::from_waker(&waker));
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

/// Blocks, without the interpreter's lock. An exception from a signal's handler cancels the call.
pub(crate) fn wait<T: Send>(
    py: Python<'_>,
    call: impl Future<Output = Result<T>> + Send,
) -> PyResult<T> {
    let answered = waiting(py, |tick| {
        let waker = Arc::new(Unpark(thread::current())).into();
        let (mut call, mut last_tick) = (pin!(call), Instant::now());
        loop {
            if let Poll::Ready(answered) = call.poll_unpin(&mut Context::from_waker(&waker)) {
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
    answered.map_err(|error| raise(py, error))
}

/// Like [`wait`], for work that blocks. After an interruption it goes on, unseen, on its thread.
pub(crate) fn wait_for_thread<T: Send + 'static>(
    py: Python<'_>,
    work: impl FnOnce() -> T + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = mpsc::channel();
    waiting(py, move |tick| {
        let worker = thread::Builder::new().spawn(move || drop(sender.send(work())));
        let worker = worker.map_err(|error| HostError::Other(error.into()))?;
        let outcome = loop {
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) if tick() => {}
                Err(RecvTimeoutError::Timeout) => return Err(HostError::Interrupted),
                ended => break ended,
            }
        };
        worker.join().unwrap_or_else(|panic| resume_unwind(panic));
        Ok(outcome.expect("work that does not panic sends its result"))
    })
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
