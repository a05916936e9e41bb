//! Ctrl-C, and the SIGTERM with which batch systems end a job.

use std::future::poll_fn;
use std::task::Poll;

#[cfg(unix)]
use tokio::signal::unix::{Signal as Listener, SignalKind, signal};
#[cfg(windows)]
use tokio::signal::windows::{CtrlC as Listener, ctrl_c};

use crate::outcome::Stop;

/// Each signal's number and listener. There are none if the program around the job has the signals.
#[derive(Default)]
pub(crate) struct Signals(Vec<(u8, Listener)>);

impl Signals {
    pub(crate) fn listen() -> std::io::Result<Self> {
        #[cfg(unix)]
        let listeners = vec![
            (2, signal(SignalKind::interrupt())?),
            (15, signal(SignalKind::terminate())?),
        ];
        // Once this signal is caught, a write past `ulimit -f` gives an error in place of a crash.
        #[cfg(target_os = "linux")]
        drop(signal(SignalKind::from_raw(
            rustix::process::Signal::XFSZ.as_raw(),
        ))?);
        #[cfg(windows)]
        let listeners = vec![(2, ctrl_c()?)];
        Ok(Self(listeners))
    }

    pub(crate) async fn next(&mut self) -> Stop {
        Stop::Signal(self.next_number().await)
    }

    pub(crate) async fn next_number(&mut self) -> u8 {
        poll_fn(|context| {
            for (number, listener) in &mut self.0 {
                if listener.poll_recv(context).is_ready() {
                    return Poll::Ready(*number);
                }
            }
            Poll::Pending
        })
        .await
    }

    /// Runs `task` to its end, unless a signal comes first.
    pub(crate) async fn unless<T>(&mut self, task: impl Future<Output = T>) -> Result<T, Stop> {
        tokio::select! {
            result = task => Ok(result),
            stop = self.next() => Err(stop),
        }
    }
}
