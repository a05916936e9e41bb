//! Keeps a job within the cores of its batch slot.

use std::cell::RefCell;
use std::num::NonZero;
use std::sync::Arc;
use std::thread;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::unconstrained;

thread_local! {
    /// The core that this thread's runtime holds while it is awake.
    static AWAKE: RefCell<Option<Core>> = const { RefCell::new(None) };
}

/// The cores that a job's threads take turns on.
///
/// Reading, the producer, the network, writing and the local fallback each have threads, and any
/// of them may be the slow step. So none gets a fixed share: a thread holds a core while it
/// computes, and never while it waits for another thread.
#[derive(Clone, Debug)]
pub struct Cores(Option<Limit>);

#[derive(Clone, Debug)]
struct Limit {
    count: NonZero<usize>,
    /// First come, first served, so that a busy thread cannot keep the network's thread waiting.
    idle: Arc<Semaphore>,
}

/// The right to compute, until it is dropped.
#[derive(Debug)]
#[must_use]
pub struct Core {
    _turn: Option<OwnedSemaphorePermit>,
}

impl Cores {
    /// Every core that the process may use. The system shares them out, so taking one is free.
    #[must_use]
    pub fn all() -> Self {
        Self(None)
    }

    /// At most `count` of the cores that the process may use.
    #[must_use]
    pub fn at_most(count: NonZero<usize>) -> Self {
        Self((count < Self::all().count()).then(|| Limit {
            count,
            idle: Arc::new(Semaphore::new(count.get())),
        }))
    }

    /// How many cores there are.
    #[must_use]
    pub fn count(&self) -> NonZero<usize> {
        match &self.0 {
            Some(limit) => limit.count,
            None => thread::available_parallelism().unwrap_or(NonZero::<usize>::MIN),
        }
    }

    /// Whether the cores are fewer than the process may use.
    #[must_use]
    pub fn is_limited(&self) -> bool {
        self.0.is_some()
    }

    /// Waits for a core, unless this thread took one on waking.
    pub fn take(&self) -> Core {
        let limit = (self.0.as_ref()).filter(|_| AWAKE.with_borrow(Option::is_none));
        let turn = limit.and_then(|limit| {
            // Inside a tokio task, a spent budget would wait for a yield that never comes.
            pollster::block_on(unconstrained(Arc::clone(&limit.idle).acquire_owned())).ok()
        });
        Core { _turn: turn }
    }

    /// What a single-threaded runtime calls when it wakes: its thread then holds a core until
    /// [`Self::rest`], which it calls when it parks and when it ends.
    pub fn on_waking(&self) -> impl Fn() + Send + Sync + use<> {
        let cores = self.clone();
        move || AWAKE.set(Some(AWAKE.take().unwrap_or_else(|| cores.take())))
    }

    /// Gives back the core that this thread took on waking.
    pub fn rest() {
        AWAKE.set(None);
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use super::*;

    #[test]
    fn threads_and_runtimes_take_turns_on_one_core() {
        let cores = Cores(Some(Limit {
            count: NonZero::<usize>::MIN,
            idle: Arc::new(Semaphore::new(1)),
        }));
        let busy = AtomicUsize::new(0);
        let compute = || {
            assert_eq!(busy.fetch_add(1, Ordering::SeqCst), 0);
            thread::yield_now();
            busy.fetch_sub(1, Ordering::SeqCst);
        };
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    for _ in 0..200 {
                        let _core = cores.take();
                        compute();
                    }
                });
            }
            let on_waking = cores.on_waking();
            for _ in 0..200 {
                on_waking();
                drop(cores.take());
                compute();
                Cores::rest();
            }
        });
    }
}
