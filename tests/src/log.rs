//! Captures what the client logs.

use std::cell::RefCell;
use std::io;
use std::sync::Once;

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

thread_local! {
    static CAPTURED: RefCell<Option<Vec<u8>>> = const { RefCell::new(None) };
}

/// What is logged on this thread, which is all that a client on a `#[tokio::test]` runtime logs.
#[derive(Debug)]
#[non_exhaustive]
pub struct Log;

impl Log {
    /// Starts to capture, at every level.
    #[must_use]
    pub fn capture() -> Self {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| {
            let lines = tracing_subscriber::fmt::layer()
                .with_writer(|| Self)
                .without_time();
            let crates = ["sonic_client", "sonic_job"];
            let ours = Targets::new().with_targets(crates.map(|name| (name, Level::TRACE)));
            tracing_subscriber::registry().with(lines).with(ours).init();
        });
        CAPTURED.set(Some(Vec::new()));
        Self
    }

    /// Everything so far.
    pub fn text(&self) -> String {
        CAPTURED.with_borrow(|bytes| {
            String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()).into_owned()
        })
    }

    /// How many warnings hold `phrase`.
    pub fn warnings(&self, phrase: &str) -> usize {
        self.text()
            .lines()
            .filter(|line| line.contains("WARN") && line.contains(phrase))
            .count()
    }
}

impl io::Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        CAPTURED.with_borrow_mut(|captured| {
            if let Some(captured) = captured {
                captured.extend(bytes);
            }
        });
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
