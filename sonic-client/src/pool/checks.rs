//! Brings servers into use: looks up their names, connects, and compares their models with ours.
//!
//! Every check runs in the background, so that no request waits for one server while another works.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::health::Absence;
use super::route::{Probe, Role, Route, State};
use super::router::Table;
use super::{Peer, Router, Session};
use crate::check::Version;
use crate::failure::Failure;
use crate::meters::count_failed_check;
use crate::retry::{Occasion, Setback, Verdict, verdict};

/// How long a server whose address is known waits for a fresh lookup of its name.
const LOOKUP_PATIENCE: Duration = Duration::from_secs(1);

impl Router {
    pub(super) fn start_due_checks(self: &Arc<Self>, table: &mut Table, now: Instant) {
        if table.resolve_at.is_some_and(|at| at <= now) {
            self.start_lookups(table, now);
        }
        if self.target.version == Version::Latest || self.has_checksums() {
            self.recheck_if_due(table, now);
        }
        table.routes.iter_mut().for_each(Route::drop_closed_session);
        for index in 0..table.routes.len() {
            if table.routes[index].health.check_at <= now && table.may_check(index, now) {
                self.start_check(&mut table.routes[index]);
            }
        }
    }

    /// With no server usable, says how long to wait for a change. Fails with the reasons once
    /// every server has failed a check after the first `checks_before`.
    pub(super) fn await_checks(
        self: &Arc<Self>,
        table: &mut Table,
        checks_before: u64,
        now: Instant,
    ) -> Result<Duration, Vec<Setback>> {
        let has_verdict =
            |route: &Route| route.last_check > checks_before && route.setback.is_some();
        if table.routes.iter().all(has_verdict) {
            let reasons = table.routes.iter().filter_map(|own| own.setback.clone());
            return Err(reasons.collect());
        }
        let mut wake_at = table.in_turn_until.filter(|&until| until > now);
        for index in 0..table.routes.len() {
            let route = &table.routes[index];
            if !table.may_check(index, now) || (route.is_hopeless() && has_verdict(route)) {
                continue;
            }
            match route.health.needed_at {
                due if due <= now => self.start_check(&mut table.routes[index]),
                due => wake_at = Some(wake_at.map_or(due, |other| other.min(due))),
            }
        }
        Ok(wake_at.map_or(Duration::MAX, |at| at - now))
    }

    fn start_lookups(self: &Arc<Self>, table: &mut Table, now: Instant) {
        let interval = self.pool.settings.resolve_interval;
        table.resolve_at = now.checked_add(interval);
        for (index, listing) in self.pool.listings.iter().enumerate() {
            if listing.is_a_name() {
                let router = Arc::clone(self);
                self.pool.executor.spawn(async move {
                    let pool = &router.pool;
                    // The addresses that are known stay in use if this fails.
                    _ = pool.listings[index].resolve(pool, interval / 2).await;
                    router.follow(index);
                });
            }
        }
    }

    /// Gives a listing one route for each of its peers.
    fn follow(self: &Arc<Self>, listing: usize) {
        let mut table = self.table.lock();
        let mut new = self.pool.listings[listing].peers();
        let is_own = |route: &Route| route.role.listing() == Some(listing);
        let Some(first) = table.routes.iter().position(is_own) else {
            return;
        };
        let joined = (table.routes.iter()).any(|route| is_own(route) && route.joined);
        let before = table.routes.len();
        table.routes.retain(|route| match &route.role {
            Role::Listed(_, peer) if is_own(route) => {
                let kept = new.iter().position(|current| Arc::ptr_eq(current, peer));
                kept.map(|index| new.remove(index)).is_some()
            }
            _ => true,
        });
        if new.is_empty() && table.routes.len() == before {
            return;
        }
        for peer in new {
            let preferred = self.pool.listings[listing].preferred;
            let mut route = Route::new(Role::Listed(listing, peer), preferred);
            route.joined = joined;
            table.routes.insert(first, route);
        }
        self.start_due_checks(&mut table, Instant::now());
        self.changed.notify_waiters();
    }

    fn start_check(self: &Arc<Self>, route: &mut Route) {
        route.state = State::Checking;
        let (router, id) = (Arc::clone(self), route.id);
        let (role, joined) = (route.role.clone(), route.joined);
        self.pool.executor.spawn(async move {
            let started = Instant::now();
            if let Some(checked) = router.check(&role, joined).await.transpose() {
                router.end_check(id, checked, started.elapsed());
            }
        });
    }

    /// Gives `None` if the server's name no longer stands for it.
    pub(super) async fn check(
        self: &Arc<Self>,
        role: &Role,
        joined: bool,
    ) -> Result<Option<Arc<Session>>, Failure> {
        let pool = &self.pool;
        let peer = match role {
            Role::Listed(listing, peer) if self.is_still_listed(*listing, peer).await? => {
                Arc::clone(peer)
            }
            Role::Listed(..) => return Ok(None),
            _ => pool.start_fallback(&self.target.name).await?,
        };
        let session = self.open(&peer, role, joined).await?;
        if pool.settings.verbose {
            pool.server_times.watch(&session, &pool.executor).await;
        }
        Ok(Some(Arc::new(session)))
    }

    /// A server that has failed may have moved, so its name is looked up again.
    async fn is_still_listed(
        self: &Arc<Self>,
        index: usize,
        peer: &Arc<Peer>,
    ) -> Result<bool, Failure> {
        let (pool, listing) = (&self.pool, &self.pool.listings[index]);
        let lookup = listing.resolve(pool, pool.settings.max_backoff);
        if peer.addresses.is_empty() {
            let (setting, limit) = pool.check_limit();
            let looked_up = pool.executor.within(limit, lookup).await;
            looked_up
                .ok_or_else(|| Failure::timed_out(setting, limit).and(", looking up its name"))??;
        } else {
            pool.executor.within(LOOKUP_PATIENCE, lookup).await;
        }
        let is_listed = listing.peers().iter().any(|own| Arc::ptr_eq(own, peer));
        self.follow(index);
        Ok(is_listed)
    }

    fn end_check(&self, id: u64, checked: Result<Arc<Session>, Failure>, took: Duration) {
        let table = &mut *self.table.lock();
        let Some(index) = table.routes.iter().position(|route| route.id == id) else {
            return;
        };
        let can_be_probed = self.probes(table) && self.has_answer();
        table.checks += 1;
        let route = &mut table.routes[index];
        route.last_check = table.checks;
        match checked {
            Ok(session) => {
                route.joined = true;
                if !std::mem::replace(&mut route.announced, true) {
                    session.announce(self.is_stand_in(), self.pool.settings.verbose);
                }
                if route.setback.is_some() && can_be_probed && !route.is_standby() {
                    (route.state, route.probe) = (State::OnProbation(session), Probe::Due);
                    self.probe_due.store(true, Ordering::Relaxed);
                } else {
                    (route.state, route.setback) = (State::InUse(session), None);
                }
                self.changed.notify_waiters();
            }
            Err(failure) => {
                count_failed_check(&self.target.name, route.role.label(), &failure);
                let occasion = if route.joined {
                    Occasion::Rejoining
                } else {
                    Occasion::Joining
                };
                let why = match verdict(&failure, occasion) {
                    Verdict::SetAside => Absence::SetAside,
                    _ => Absence::Down,
                };
                let attempt = failure.at(route.role.label(), took);
                self.take_out(table, index, why, Some(attempt));
            }
        }
    }
}

impl Table {
    fn may_check(&self, index: usize, now: Instant) -> bool {
        let route = &self.routes[index];
        if !matches!(route.state, State::Out) || (route.is_standby() && !self.all_listed_failed()) {
            return false;
        }
        // The first server to pass settles the version, so the order of the list should decide.
        let mut earlier = (self.routes[..index].iter())
            .filter(|other| other.role.listing() != route.role.listing());
        self.in_turn_until.is_none_or(|until| until <= now)
            || earlier.all(|other| other.setback.is_some())
    }

    /// Warns of a route that is out of use, unless an error is about to say the same.
    pub(super) fn warn(&mut self, index: usize, model: &str) {
        let is_alone = self.routes.len() == 1;
        let route = &mut self.routes[index];
        let ends_every_call = is_alone && route.is_hopeless();
        if !self.holds_warnings && !ends_every_call {
            route.warn(model);
        }
    }
}
