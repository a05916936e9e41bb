//! Requests that no call waits for any more, but that a server still runs.
//!
//! gRPC cancels such a request, and HTTP cannot. So over HTTP it keeps its permit until it is
//! answered. Otherwise hedges and short deadlines would pile work on a server that is already slow.

use super::{Router, Session};

impl Router {
    /// Counts a request as in flight until `reply` has come, `timeout` has passed, or its session
    /// has gone out of use.
    pub(crate) fn see_out(
        &self,
        session: &Session,
        reply: impl Future<Output = ()> + Send + 'static,
    ) {
        let (executor, limit) = (self.pool.executor.clone(), self.target.timeout);
        let permit = session.share.keep_for_abandoned();
        let waiting = async move {
            executor.within(limit, reply).await;
            drop(permit);
        };
        let mut tasks = session.abandoned.lock();
        while tasks.try_join_next().is_some() {}
        self.pool.executor.spawn_in(&mut tasks, waiting);
        // Those who wait for that permit may now be better off on another server.
        self.changed.notify_waiters();
    }
}
