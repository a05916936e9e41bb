//! Keeps the steps of a sequence on the server that has its state.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::route::Route;
use super::{Lease, Router, Session, SizeClass};
use crate::failure::{Failure, Fault};
use crate::retry::Setback;

impl Router {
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
