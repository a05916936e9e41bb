//! Wakes an event loop through a pipe, so that the client's thread never takes the interpreter's
//! lock.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::mem;
use std::sync::Arc;
use std::task::{Wake, Waker};

use parking_lot::Mutex;
use pyo3::prelude::*;

/// One event loop's pipe. It holds one byte while any task has been woken, so it never fills.
#[pyclass(frozen)]
pub(crate) struct Bell(Arc<Pipe>);

struct Pipe {
    reader: PipeReader,
    writer: PipeWriter,
    woken: Mutex<Vec<usize>>,
}

#[pymethods]
impl Bell {
    #[new]
    fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self(Arc::new(Pipe {
            reader,
            writer,
            woken: Mutex::default(),
        })))
    }

    #[cfg(unix)]
    fn fileno(&self) -> i32 {
        std::os::fd::AsRawFd::as_raw_fd(&self.0.reader)
    }

    /// The keys of the tasks that have been woken since this was last asked.
    fn woken(&self) -> io::Result<Vec<usize>> {
        let mut woken = self.0.woken.lock();
        if !woken.is_empty() {
            (&self.0.reader).read_exact(&mut [0])?;
        }
        Ok(mem::take(&mut woken))
    }
}

impl Bell {
    pub(crate) fn waker(&self, key: usize) -> Waker {
        let pipe = Arc::clone(&self.0);
        Arc::new(Ring { pipe, key }).into()
    }
}

struct Ring {
    pipe: Arc<Pipe>,
    key: usize,
}

impl Wake for Ring {
    fn wake(self: Arc<Self>) {
        let is_first = {
            let mut woken = self.pipe.woken.lock();
            woken.push(self.key);
            woken.len() == 1
        };
        if is_first {
            // The pipe has room, and its other end is open for as long as this one.
            _ = (&self.pipe.writer).write_all(&[0]);
        }
    }
}
