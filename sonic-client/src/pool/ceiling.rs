//! The size from which requests to one server are split before they are sent.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// How long a shortage is expected to last. A limit that the server has stated does not pass.
const SHORTAGE: Duration = Duration::from_mins(1);

/// Sizes are in the producer's bytes.
pub(crate) struct Ceiling {
    /// The smallest request that was past a stated limit.
    stated: AtomicUsize,
    /// The smallest request that has lately failed where smaller ones worked.
    shortage: AtomicUsize,
    short_since: Mutex<Instant>,
}

impl Default for Ceiling {
    fn default() -> Self {
        Self {
            stated: AtomicUsize::new(usize::MAX),
            shortage: AtomicUsize::new(usize::MAX),
            short_since: Mutex::new(Instant::now()),
        }
    }
}

impl Ceiling {
    pub(crate) fn is_reached_by(&self, size: impl FnOnce() -> usize) -> bool {
        let lowest = self.stated.load(Relaxed).min(self.current_shortage());
        lowest < usize::MAX && size() >= lowest
    }

    /// Notes a limit that the server has stated, and tells whether it is the first.
    pub(crate) fn note_limit(&self, size: usize) -> bool {
        self.stated.fetch_min(size, Relaxed) == usize::MAX
    }

    /// Notes a shortage, and tells whether there was none before.
    pub(crate) fn note_shortage(&self, size: usize) -> bool {
        let mut since = self.short_since.lock();
        *since = Instant::now();
        self.shortage.fetch_min(size, Relaxed) == usize::MAX
    }

    fn current_shortage(&self) -> usize {
        if self.shortage.load(Relaxed) < usize::MAX {
            let since = self.short_since.lock();
            if since.elapsed() >= SHORTAGE {
                self.shortage.store(usize::MAX, Relaxed);
            }
        }
        self.shortage.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_shortage_is_forgotten_after_a_minute_and_a_stated_limit_is_not() {
        let ceiling = Ceiling::default();
        ceiling.note_limit(1000);
        ceiling.note_shortage(100);
        for expected in [[false, true, true], [false, false, true]] {
            tokio::time::advance(Duration::from_secs(31)).await;
            let reached = [99, 100, 1000].map(|size| ceiling.is_reached_by(|| size));
            assert_eq!(reached, expected);
        }
    }
}
