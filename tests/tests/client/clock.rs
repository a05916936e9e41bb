//! Moves the client's clock, so that a test can have long limits and not wait for them.
//!
//! The clock runs between these moves. A paused one skips to the next timer whenever the client
//! waits for a socket, which would end every request that has a limit.

use std::time::Duration;

use tokio::time;

use crate::support::until;

/// So long that only a move of the clock reaches it, and shorter than the default `retry_window`.
pub(crate) const LIMIT: Duration = Duration::from_secs(30);

/// Lets the clock run again when it is dropped, as a `select!` may do at any `await`.
struct Pause;

impl Pause {
    fn new() -> Self {
        time::pause();
        Self
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        time::resume();
    }
}

/// Moves the clock in one step. The timers on the way are all due at once.
pub(crate) async fn jump(by: Duration) {
    let _pause = Pause::new();
    time::advance(by).await;
}

/// Moves the clock from each timer to the next, for a client that expects no answer meanwhile.
pub(crate) async fn fast_forward(by: Duration) {
    let _pause = Pause::new();
    time::sleep(by).await;
}

/// Runs `work`, and jumps by [`LIMIT`] for each stall that `stalls` counts.
pub(crate) async fn skipping_stalls<T>(
    stalls: impl Fn() -> usize,
    work: impl Future<Output = T>,
) -> T {
    let skip = async {
        let mut seen = 0;
        loop {
            until(async || stalls() > seen).await;
            seen = stalls();
            jump(LIMIT).await;
        }
    };
    tokio::select! {
        result = work => result,
        never = skip => never,
    }
}
