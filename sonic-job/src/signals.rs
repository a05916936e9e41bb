//! Ctrl-C, and the SIGTERM with which batch systems end a job.

use std::future::pending;

use crate::outcome::Stop;

#[derive(Default)]
pub(crate) struct Signals {
    /// `None` if signals are left to the program around the job.
    #[cfg(unix)]
    listeners: Option<[tokio::signal::unix::Signal; 2]>,
    #[cfg(not(unix))]
    listeners: Option<()>,
}

impl Signals {
    #[cfg(unix)]
    pub(crate) fn listen() -> std::io::Result<Self> {
        use tokio::signal::unix::{SignalKind, signal};
        let listeners = Some([
            signal(SignalKind::interrupt())?,
            signal(SignalKind::terminate())?,
        ]);
        Ok(Self { listeners })
    }

    #[cfg(unix)]
    pub(crate) async fn next(&mut self) -> Stop {
        let Some([interrupt, terminate]) = &mut self.listeners else {
            return pending().await;
        };
        tokio::select! {
            _ = interrupt.recv() => Stop::Signal(2),
            _ = terminate.recv() => Stop::Signal(15),
        }
    }

    #[cfg(not(unix))]
    pub(crate) fn listen() -> std::io::Result<Self> {
        Ok(Self {
            listeners: Some(()),
        })
    }

    #[cfg(not(unix))]
    pub(crate) async fn next(&mut self) -> Stop {
        if self.listeners.is_none() || tokio::signal::ctrl_c().await.is_err() {
            pending::<()>().await;
        }
        Stop::Signal(2)
    }

    /// Runs `task` to its end, unless a signal comes first.
    pub(crate) async fn unless<T>(&mut self, task: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            result = task => Ok(result),
            stop = self.next() => Err(stop),
        }
    }
}
