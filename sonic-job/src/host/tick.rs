//! Waits in a way that lets the host handle its signals.

use std::pin::pin;
use std::time::Duration;

use sonic_client::Cores;

use super::HostError;
use super::error::Result;
use crate::workers;

/// How often a call that is waiting lets the host look at its signals.
const TICK: Duration = Duration::from_millis(50);

/// A function that is called now and then during a call, which ends if it gives `false`.
pub type Tick<'a> = &'a mut dyn FnMut() -> bool;

/// Runs `task` on this thread, unless `tick` says to stop.
pub(super) fn ticking<T>(
    cores: &Cores,
    tick: Tick<'_>,
    task: impl Future<Output = T>,
) -> Result<T> {
    let runtime = workers::runtime(cores).map_err(HostError::other)?;
    workers::block_on(&runtime, async {
        let mut task = pin!(task);
        loop {
            match tokio::time::timeout(TICK, &mut task).await {
                Ok(output) => return Ok(output),
                Err(_) if tick() => {}
                Err(_) => return Err(HostError::Interrupted),
            }
        }
    })
}
