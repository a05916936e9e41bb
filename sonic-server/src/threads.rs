//! The threads over which rten may spread one request.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use rten::ThreadPool;

thread_local! {
    static ONE_THREAD: Arc<ThreadPool> = Arc::new(ThreadPool::with_num_threads(1));
}

/// No thread starts before rten asks, since the other engines compute on their caller's.
pub(crate) enum Threads {
    /// One for each caller, who waits meanwhile.
    One,
    /// So many for all callers together.
    Shared(NonZeroUsize, OnceLock<Arc<ThreadPool>>),
}

impl Threads {
    pub(crate) fn pool(&self) -> Arc<ThreadPool> {
        match self {
            Self::One => ONE_THREAD.with(Arc::clone),
            Self::Shared(count, pool) => {
                let start = || Arc::new(ThreadPool::with_num_threads(count.get()));
                Arc::clone(pool.get_or_init(start))
            }
        }
    }
}
