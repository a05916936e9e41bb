//! Follows each server to its latest version of a model.
//!
//! A request always names a version that has passed the check. So a new one is found by asking now
//! and then, or sooner by a request to one that has been unloaded.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::route::{Origin, State};
use super::router::Table;
use super::{Router, Session};

/// How often the servers in use are asked for their versions, while calls are made.
pub(super) const VERSION_INTERVAL: Duration = Duration::from_secs(5);

impl Router {
    pub(super) fn ask_for_versions(self: &Arc<Self>, table: &mut Table, now: Instant) {
        table.versions_at = Some(now + VERSION_INTERVAL);
        for route in &table.routes {
            if let State::InUse(session) = &route.state {
                let following = Arc::clone(self).move_on(Arc::clone(session), route.origin.clone());
                self.pool.executor.spawn(following);
            }
        }
    }

    /// Requests that are out finish in the old session. A failure is left for requests to find.
    async fn move_on(self: Arc<Self>, old: Arc<Session>, origin: Origin) {
        let (pool, peer) = (&self.pool, Arc::clone(&old.peer));
        let Ok(new) = Session::open(pool, peer, &self.target, &self.pin, &origin, true).await
        else {
            return;
        };
        let has_new_warnings = new.plan.warnings != old.plan.warnings;
        let mut table = self.table.lock();
        if let Some(index) = table.route_of(&old)
            && (new.version() != old.version() || has_new_warnings)
        {
            if has_new_warnings {
                new.announce(false, pool.settings.verbose);
            }
            table.routes[index].state = State::InUse(Arc::new(new));
            self.changed.notify_waiters();
        }
    }
}
