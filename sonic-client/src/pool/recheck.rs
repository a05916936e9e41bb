//! Checks the servers that are in use again, while requests go on.
//!
//! That finds new versions of a model, since a request only ever names one that has passed the check.
//! It finds weights that a server has reloaded under the same version, if it lists their checksums.
//! It also finds a connection that has died silently, which calls with short deadlines never wait
//! long enough to do.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::time::Instant;

use super::route::{Origin, Probe, State};
use super::router::Table;
use super::{Router, Session};
use crate::check::Version;
use crate::failure::{Failure, Fault};
use crate::retry::Verdict;

/// The least time between two rounds.
const INTERVAL: Duration = Duration::from_secs(5);

impl Router {
    /// For a call that has run out of time.
    pub(crate) fn suspect_connections(self: &Arc<Self>) {
        self.recheck_if_due(&mut self.table.lock(), Instant::now());
    }

    /// Compares the model on the server of `session` with ours again.
    pub(crate) async fn check_again(
        self: &Arc<Self>,
        session: &Arc<Session>,
    ) -> Result<(), Failure> {
        let origin = {
            let table = self.table.lock();
            (table.route_of(session)).map(|index| table.routes[index].origin.clone())
        };
        let Some(origin) = origin else {
            return Ok(());
        };
        let checking = Arc::clone(self).recheck(Arc::clone(session), origin);
        let checked = self.pool.executor.run(async { Ok(checking.await) }).await;
        checked
            .unwrap_or_else(|stopped| Err(Failure::new(Fault::Disconnected, stopped.to_string())))
    }

    /// Fails if a server has changed its model while it answered, so that results may be mixed.
    pub(crate) async fn confirm_weights(self: &Arc<Self>) -> crate::Result<()> {
        if self.pin.has_checksums() {
            let sessions = self.sessions();
            let used = sessions
                .iter()
                .filter(|session| session.has_served.load(Relaxed));
            futures_util::future::join_all(used.map(|session| self.check_again(session))).await;
        }
        let Some(change) = self.table.lock().change_in_use.clone() else {
            return Ok(());
        };
        let remark = "It changed while in use, so the results may be those of two networks. \
                      Run the job again from its start.";
        Err(crate::Error::Call(crate::CallError {
            remark: Some(remark.to_owned()),
            ..crate::CallError::new(&self.target.name, change)
        }))
    }

    pub(super) fn recheck_if_due(self: &Arc<Self>, table: &mut Table, now: Instant) {
        if table.rechecked_at.is_some_and(|at| now < at + INTERVAL) {
            return;
        }
        table.rechecked_at = Some(now);
        for route in &table.routes {
            if let State::InUse(session) = &route.state {
                let checking = Arc::clone(self).recheck(Arc::clone(session), route.origin.clone());
                self.pool.executor.spawn(checking);
            }
        }
    }

    /// Requests that are out finish in the old session. A check that gets no answer retires its
    /// connection, and a server whose pinned version has changed is set aside. Any other failure
    /// leaves the server in use.
    async fn recheck(self: Arc<Self>, old: Arc<Session>, origin: Origin) -> Result<(), Failure> {
        let (pool, peer) = (&self.pool, Arc::clone(&old.peer));
        let opened = Session::open(pool, peer, &self.target, &self.pin, &origin, true).await;
        let new = opened.inspect_err(|failure| {
            if failure.fault == Fault::Mismatch && self.target.version != Version::Latest {
                let attempt = failure.at(origin.label(), Duration::ZERO, Duration::ZERO);
                if self.pin.has_checksums() && old.has_served.load(Relaxed) {
                    self.table.lock().change_in_use = Some(attempt.clone());
                }
                self.carry_out(Verdict::SetAside, &old, failure, attempt);
            }
        })?;
        let has_new_warnings = new.plan.warnings != old.plan.warnings;
        let mut table = self.table.lock();
        if let Some(index) = table.route_of(&old)
            && (new.version() != old.version() || has_new_warnings)
        {
            if has_new_warnings {
                new.announce(false, pool.settings.verbose);
            }
            let route = &mut table.routes[index];
            (route.state, route.probe) = (State::InUse(Arc::new(new)), Probe::NotNeeded);
            self.changed.notify_waiters();
        }
        Ok(())
    }
}
