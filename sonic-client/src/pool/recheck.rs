//! Checks the servers that are in use again, while requests go on.
//!
//! Such a check finds new versions of a model, since a request only names one that has passed, and
//! weights that a server has reloaded under the same version, if it lists their checksums. The check
//! also finds a connection that has died silently, which calls with short deadlines never wait long
//! enough to do.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::Instant;

use super::route::{Probe, State};
use super::router::Table;
use super::{Router, Session};
use crate::check::Version;
use crate::failure::{Failure, Fault};
use crate::retry::Verdict;
use crate::{CallError, Result};

/// The least time between two rounds.
const INTERVAL: Duration = Duration::from_secs(5);

impl Router {
    /// Looks for a dead connection, since a call has run out of time.
    pub(crate) fn suspect_connections(self: &Arc<Self>) {
        self.recheck_if_due(&mut self.table.lock(), Instant::now());
    }

    /// Fails if a server has changed its model while it answered, so that results may be mixed.
    pub(crate) async fn confirm_weights(self: &Arc<Self>) -> Result<()> {
        if self.has_checksums() {
            let mut used = self.sessions();
            used.retain(|session| session.has_served.load(Relaxed));
            join_all(used.iter().map(|session| self.check_again(session))).await;
        }
        let Some(change) = self.table.lock().change_in_use.clone() else {
            return Ok(());
        };
        let remark = "It changed while in use, so the results may be those of two networks. \
                      Run the job again from its start.";
        let error = CallError::new(&self.target.name, [change]);
        Err(error.remarking(remark).into())
    }

    pub(super) fn recheck_if_due(self: &Arc<Self>, table: &mut Table, now: Instant) {
        if table.rechecked_at.is_some_and(|at| now < at + INTERVAL) {
            return;
        }
        table.rechecked_at = Some(now);
        for route in &table.routes {
            if let State::InUse(session) = &route.state {
                let (router, session) = (Arc::clone(self), Arc::clone(session));
                let checking = async move { router.check_again(&session).await };
                self.pool.executor.spawn(checking);
            }
        }
    }

    /// Compares the model on the server of `old` with ours again. Requests that are out finish in
    /// the old session.
    ///
    /// A check that gets no answer retires its connection, and a server whose pinned version has
    /// changed is set aside. Any other failure leaves the server in use.
    pub(crate) async fn check_again(self: &Arc<Self>, old: &Arc<Session>) -> Result<(), Failure> {
        let role_of = |table: &Table| Some(table.routes[table.route_of(old)?].role.clone());
        let Some(role) = role_of(&self.table.lock()) else {
            return Ok(());
        };
        let (router, peer) = (Arc::clone(self), Arc::clone(&old.peer));
        let opening = async move { router.open(&peer, &role, true).await };
        let new = self.pool.run(opening).await.inspect_err(|failure| {
            if failure.fault == Fault::Mismatch && self.target.version != Version::Latest {
                let change = failure.at(&old.peer.label, Duration::ZERO);
                if self.has_checksums() && old.has_served.load(Relaxed) {
                    self.table.lock().change_in_use = Some(change.clone());
                }
                self.carry_out(Verdict::SetAside, old, failure, change);
            }
        })?;
        let has_new_warnings = new.plan.warnings != old.plan.warnings;
        let mut table = self.table.lock();
        if let Some(index) = table.route_of(old)
            && (new.version() != old.version() || has_new_warnings)
        {
            if has_new_warnings {
                new.announce(false, self.pool.settings.verbose);
            }
            let route = &mut table.routes[index];
            (route.state, route.probe) = (State::InUse(Arc::new(new)), Probe::NotNeeded);
            self.changed.notify_waiters();
        }
        Ok(())
    }
}
