//! The bound on one server's requests in flight.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// There are `max_in_flight` slots, or as many as the server has streams if that is fewer.
/// A request that waited for a stream inside h2 would be using up its deadline.
pub(super) struct Slots {
    max_in_flight: usize,
    free: Semaphore,
    size: AtomicUsize,
    /// Slots that are taken, and that go out of service when they are given back.
    surplus: Mutex<usize>,
    /// The requests that have a slot or wait for one.
    load: AtomicUsize,
}

impl Slots {
    pub(super) fn new(max_in_flight: usize) -> Self {
        let max_in_flight = max_in_flight.min(Semaphore::MAX_PERMITS);
        Self {
            max_in_flight,
            free: Semaphore::new(max_in_flight),
            size: AtomicUsize::new(max_in_flight),
            surplus: Mutex::new(0),
            load: AtomicUsize::new(0),
        }
    }

    pub(super) fn load(&self) -> usize {
        self.load.load(Relaxed)
    }

    pub(super) fn in_flight(&self) -> usize {
        self.load().min(self.size.load(Relaxed))
    }

    pub(super) fn fit_to(&self, max_streams: usize) {
        let wanted = max_streams.clamp(1, self.max_in_flight);
        if wanted == self.size.load(Relaxed) {
            return;
        }
        let mut surplus = self.surplus.lock();
        let in_service = self.size.swap(wanted, Relaxed) + *surplus;
        self.free.add_permits(wanted.saturating_sub(in_service));
        let too_many = in_service.saturating_sub(wanted);
        *surplus = too_many - self.free.forget_permits(too_many);
    }

    /// Counts a request, which must later [`leave`](Self::leave).
    pub(super) fn join(&self) {
        self.load.fetch_add(1, Relaxed);
    }

    pub(super) fn try_take(&self) -> bool {
        let slot = self.free.try_acquire();
        slot.map(tokio::sync::SemaphorePermit::forget).is_ok()
    }

    pub(super) async fn take(&self) {
        let slot = self.free.acquire().await;
        slot.expect("the semaphore is never closed").forget();
    }

    pub(super) fn leave(&self, had_a_slot: bool) {
        self.load.fetch_sub(1, Relaxed);
        if had_a_slot {
            match &mut *self.surplus.lock() {
                0 => self.free.add_permits(1),
                surplus => *surplus -= 1,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_follows_the_servers_while_requests_are_out() {
        let slots = Slots::new(4);
        let take_all = || {
            let taken = std::iter::repeat_with(|| slots.try_take()).take_while(|&took| took);
            taken.inspect(|_| slots.join()).count()
        };
        assert_eq!(take_all(), 4);
        slots.fit_to(1);
        slots.leave(true);
        slots.leave(true);
        assert_eq!(take_all(), 0);
        slots.fit_to(3);
        assert_eq!(take_all(), 1);
        slots.fit_to(usize::MAX);
        assert_eq!(take_all(), 1);
    }
}
