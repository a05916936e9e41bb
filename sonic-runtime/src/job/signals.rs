//! Ctrl-C, and the SIGTERM with which batch systems end a job.

use super::write::Stop;

pub(super) struct Signals {
    #[cfg(unix)]
    listeners: [tokio::signal::unix::Signal; 2],
}

impl Signals {
    #[cfg(unix)]
    pub(super) fn new() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let listeners = [
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ];
        Ok(Self { listeners })
    }

    #[cfg(unix)]
    pub(super) async fn next(&mut self) -> Stop {
        let [interrupt, terminate] = &mut self.listeners;
        tokio::select! {
            _ = interrupt.recv() => Stop::Signal(2),
            _ = terminate.recv() => Stop::Signal(15),
        }
    }

    #[cfg(not(unix))]
    pub(super) fn new() -> std::io::Result<Self> {
        Ok(Self {})
    }

    #[cfg(not(unix))]
    pub(super) async fn next(&mut self) -> Stop {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending::<()>().await;
        }
        Stop::Signal(2)
    }
}

impl Signals {
    /// Runs `task` to its end, unless a signal comes first.
    pub(super) async fn unless<T>(&mut self, task: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            result = task => Ok(result),
            stop = self.next() => Err(stop),
        }
    }
}
