//! Keeps the steps of a sequence on the server that has its state.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::route::Route;
use super::scheduling::DEFAULT_SEQUENCE_IDLE;
use super::{Lease, Router, Session, SizeClass};
use crate::failure::{Failure, Fault};
use crate::retry::Setback;

/// The share of a sequence's idle time that its first step may spend waiting for a slot.
const WAIT_ONE_IN: u32 = 5;

impl Router {
    /// How long a first step may wait on a server for a slot, before it is sent anew.
    ///
    /// Triton counts that wait as idle time, and would forget the sequence as soon as it began.
    pub(crate) fn longest_wait_for_a_slot(&self) -> Duration {
        let table = self.table.lock();
        let sessions = table.routes.iter().filter_map(Route::session);
        let idle = sessions
            .map(|session| session.scheduling.sequence_idle)
            .min();
        let wait = idle.unwrap_or(DEFAULT_SEQUENCE_IDLE) / WAIT_ONE_IN;
        match self.target.timeout {
            Duration::ZERO => wait,
            timeout => wait.min(timeout / WAIT_ONE_IN),
        }
    }

    /// A place on the server of `home`, for the same version, whether that server is in use or not.
    ///
    /// It takes no slot. Triton holds new sequences back until others end, so those could take
    /// every slot, and keep the running ones from ever ending.
    pub(crate) async fn lease_at(
        self: &Arc<Self>,
        home: Arc<Session>,
        size: SizeClass,
    ) -> Result<Lease, Vec<Setback>> {
        let started = Instant::now();
        let session = match self.open_like(&home) {
            Some(session) => session,
            None => self.reopen(&home).await.map_err(|failure| {
                let attempt = failure.at(&home.peer.label, Duration::ZERO, started.elapsed());
                let hopeless = true;
                vec![Setback { attempt, hopeless }]
            })?,
        };
        let mut lease = Lease::new(session, size, started);
        lease.take_off();
        Ok(lease)
    }

    fn open_like(&self, home: &Arc<Session>) -> Option<Arc<Session>> {
        let table = self.table.lock();
        let in_use = table.routes.iter().filter_map(Route::session);
        let mut alike = (in_use.chain([home]))
            .filter(|own| Arc::ptr_eq(&own.peer, &home.peer) && own.version() == home.version());
        alike.find(|own| !own.connection.is_closed()).cloned()
    }

    async fn reopen(self: &Arc<Self>, home: &Arc<Session>) -> Result<Arc<Session>, Failure> {
        let (router, home) = (Arc::clone(self), Arc::clone(home));
        let reopening = async move { Ok(home.reopen(&router.pool, &router.target).await) };
        match self.pool.executor.run(reopening).await {
            Ok(session) => session.map(Arc::new),
            Err(stopped) => Err(Failure::new(Fault::Disconnected, stopped.to_string())),
        }
    }
}
