//! Holds the runtime's messages until a Python thread passes them to `logging`.
//!
//! The client's own threads never take the interpreter's lock, which would stall every request.

use std::io;
use std::sync::Once;

use parking_lot::Mutex;
use pyo3::prelude::*;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use crate::package;

/// The most messages that wait. Between calls, nobody takes them.
const MAX_WAITING: usize = 10_000;

/// Each message with its level, as `logging` numbers them.
static WAITING: Mutex<Vec<(u8, String)>> = Mutex::new(Vec::new());

#[derive(Clone, Copy)]
struct Queue(u8);

impl MakeWriter<'_> for Queue {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        *self
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Self {
        Self(match *event.level() {
            Level::ERROR => 40,
            Level::WARN => 30,
            _ => 20,
        })
    }
}

/// The subscriber writes each message whole.
impl io::Write for Queue {
    fn write(&mut self, message: &[u8]) -> io::Result<usize> {
        let mut waiting = WAITING.lock();
        if waiting.len() < MAX_WAITING {
            waiting.push((self.0, String::from_utf8_lossy(message).trim().to_owned()));
        }
        Ok(message.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Begins holding messages. An import must not, since `python -m MODULE` prints them itself.
pub(crate) fn start() {
    static START: Once = Once::new();
    START.call_once(|| {
        let plain = tracing_subscriber::fmt()
            .without_time()
            .with_level(false)
            .with_target(false);
        _ = tracing::subscriber::set_global_default(plain.with_writer(Queue(20)).finish());
    });
}

/// Logs the messages that wait.
///
/// # Errors
///
/// If a handler raises.
pub fn pass_on(py: Python<'_>) -> PyResult<()> {
    let waiting = std::mem::take(&mut *WAITING.lock());
    for (level, message) in waiting {
        let logger = package::import(py, "errors")?.getattr("logger")?;
        logger.call_method1("log", (level, "%s", message))?;
    }
    Ok(())
}
