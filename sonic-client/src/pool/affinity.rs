//! Keeps the steps of a sequence on the server that has its state.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::scheduling::DEFAULT_SEQUENCE_IDLE;
use super::{Lease, Router, Session, SizeClass};
use crate::failure::Failure;
use crate::retry::Setback;

/// The share of a sequence's idle time that its first step may spend waiting for a slot.
const WAIT_ONE_IN: u32 = 5;

impl Router {
    /// How long a first step may wait on a server for a slot, before it is sent anew.
    ///
    /// Triton counts that wait as idle time, and would forget the sequence as soon as it began.
    pub(crate) fn longest_wait_for_a_slot(&self) -> Duration {
        let table = self.table.lock();
        let idle = table.sessions().map(|own| own.scheduling.sequence_idle);
        let wait = idle.min().unwrap_or(DEFAULT_SEQUENCE_IDLE) / WAIT_ONE_IN;
        match self.target.timeout {
            Duration::ZERO => wait,
            timeout => wait.min(timeout / WAIT_ONE_IN),
        }
    }

    /// A place on the server of `home`, for the same version, whether that server is in use or not.
    ///
    /// The lease takes no permit. Triton holds new sequences back until others end, so those
    /// could take every permit, and keep the running ones from ever ending.
    pub(crate) async fn lease_at(
        self: &Arc<Self>,
        home: Arc<Session>,
        size: SizeClass,
    ) -> Result<Lease, Vec<Setback>> {
        let started = Instant::now();
        let session = match self.open_like(&home) {
            Some(session) => session,
            None => self.reopen(&home).await.map_err(|failure| {
                let attempt = failure.at(&home.peer.label, started.elapsed());
                let hopeless = true;
                vec![Setback { attempt, hopeless }]
            })?,
        };
        let mut lease = Lease::new(session, size, started);
        lease.start();
        Ok(lease)
    }

    fn open_like(&self, home: &Arc<Session>) -> Option<Arc<Session>> {
        let table = self.table.lock();
        let mut alike = (table.sessions().chain([home]))
            .filter(|own| Arc::ptr_eq(&own.peer, &home.peer) && own.version() == home.version());
        alike.find(|own| !own.connection.is_closed()).cloned()
    }

    /// A new session for the server and version of `home`, whose connection has closed.
    async fn reopen(self: &Arc<Self>, home: &Arc<Session>) -> Result<Arc<Session>, Failure> {
        let (router, home) = (Arc::clone(self), Arc::clone(home));
        let finding = async move { router.find(&home.peer, home.version(), true).await };
        Ok(Arc::new(self.pool.run(finding).await?.0))
    }
}
