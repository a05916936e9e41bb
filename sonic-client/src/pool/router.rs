//! Finds a server for each request of one model.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use super::agreement::Agreement;
use super::balance::Candidate;
use super::hedging::Budget;
use super::latency::{EARLIEST_LATE, Latencies, Patience};
use super::route::Route;
use super::{Lease, Pool, Session, SizeClass};
use crate::Attempt;
use crate::check::{Target, version_order};
use crate::retry::{Record, Setback};

pub(crate) struct Router {
    pub(crate) pool: Arc<Pool>,
    pub(crate) target: Target,
    pub(super) agreement: Mutex<Agreement>,
    pub(super) table: Mutex<Table>,
    /// Signals that a route comes or goes.
    pub(super) changed: Notify,
    /// Whether any route wants a probe, which spares most requests a look at the table.
    pub(super) probe_due: AtomicBool,
    pub(super) has_answer: AtomicBool,
}

#[derive(Default)]
pub(super) struct Table {
    /// The routes are in the order of the listings, and then the fallback.
    pub(super) routes: Vec<Route>,
    pub(super) latencies: Latencies,
    pub(super) budget: Budget,
    /// How many checks have ended, so that a caller can tell a fresh verdict from an old one.
    pub(super) checks: u64,
    /// At the start, until when the listings are checked one at a time.
    pub(super) in_turn_until: Option<Instant>,
    /// Whether to keep failures for the error that the start may end in.
    pub(super) holds_warnings: bool,
    /// When the names are next looked up, if there are any.
    pub(super) resolve_at: Option<Instant>,
    /// When the servers in use were last checked again.
    pub(super) rechecked_at: Option<Instant>,
    /// How a server with checksums was found to differ, on a connection on which it had answered.
    pub(super) change_in_use: Option<Attempt>,
    pub(super) turn: usize,
    /// Scratch space for choosing.
    pub(super) candidates: Vec<Candidate>,
    on_standby: bool,
}

enum Search {
    Use(Lease),
    /// The server that will answer soonest has no permit free.
    Queue(Lease),
    /// No server is usable, but one will have been checked by then or before.
    Wait(Duration),
    GiveUp(Vec<Setback>),
}

impl Router {
    pub(crate) fn new(pool: Arc<Pool>, target: Target) -> Self {
        pool.models.add(&target.name);
        let agreement = Agreement::new(target.version.clone(), pool.settings.settled.clone());
        Self {
            agreement: Mutex::new(agreement),
            pool,
            target,
            table: Mutex::default(),
            changed: Notify::new(),
            probe_due: AtomicBool::new(false),
            has_answer: AtomicBool::new(false),
        }
    }

    /// The settled version, or else the highest on the servers that are ready.
    pub(crate) fn version(&self) -> Option<String> {
        self.settled_version().or_else(|| {
            let sessions = self.sessions();
            let versions = sessions.iter().filter_map(|session| session.version());
            let highest = versions.max_by_key(|version| version_order(version));
            highest.map(str::to_owned)
        })
    }

    /// An ejected server comes back through a probe, which a sequence model would take for a step.
    pub(super) fn ejects(&self) -> bool {
        self.pool.settings.ejection && self.target.signature.sequence.is_none()
    }

    /// Whether any server has answered an event. Until then there are no values that are known to
    /// be good, from which to make a probe or a control.
    pub(crate) fn has_answer(&self) -> bool {
        self.has_answer.load(Ordering::Relaxed)
    }

    /// The sessions of the servers that are ready.
    pub(crate) fn sessions(&self) -> Vec<Arc<Session>> {
        self.table.lock().sessions().cloned().collect()
    }

    /// Waits for a permit on the best server, passing over those on which the call has failed.
    ///
    /// Fails, with each server's reason, when a fresh check of all of them has found none usable.
    pub(crate) async fn lease(
        self: &Arc<Self>,
        size: SizeClass,
        record: &Record,
    ) -> Result<Lease, Vec<Setback>> {
        let mut checks_before = None;
        if let Search::Use(lease) = self.search(size, record, &mut checks_before) {
            return Ok(lease);
        }
        Box::pin(self.wait_for_lease(size, record, checks_before)).await
    }

    async fn wait_for_lease(
        self: &Arc<Self>,
        size: SizeClass,
        record: &Record,
        mut checks_before: Option<u64>,
    ) -> Result<Lease, Vec<Setback>> {
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            match self.search(size, record, &mut checks_before) {
                Search::Use(lease) => return Ok(lease),
                Search::GiveUp(reasons) => return Err(reasons),
                Search::Wait(longest) => _ = self.pool.executor.within(longest, changed).await,
                Search::Queue(lease) => {
                    checks_before = None;
                    tokio::select! {
                        biased;
                        Some(lease) = self.wait_for_permit(lease) => return Ok(lease),
                        () = changed => {}
                    }
                }
            }
        }
    }

    /// Gives `None` if the server has gone out of use meanwhile.
    pub(super) async fn wait_for_permit(&self, mut lease: Lease) -> Option<Lease> {
        lease.take_permit().await;
        let table = self.table.lock();
        table.route_of(lease.session())?;
        lease.look_after = self.look_after(&table, &lease);
        Some(lease)
    }

    /// A lease for a request that is sent at once, unless the session's server has gone out of use.
    pub(crate) async fn lease_in(&self, session: &Arc<Session>, size: SizeClass) -> Option<Lease> {
        self.table.lock().route_of(session)?;
        let lease = Lease::new(Arc::clone(session), size, Instant::now());
        let mut lease = self.wait_for_permit(lease).await?;
        lease.flight.sent_at = Instant::now();
        Some(lease)
    }

    fn search(
        self: &Arc<Self>,
        size: SizeClass,
        record: &Record,
        checks_before: &mut Option<u64>,
    ) -> Search {
        let now = Instant::now();
        let mut table = self.table.lock();
        self.start_due_checks(&mut table, now);

        let all_failed = table.all_listed_failed();
        let rank = |route: &Route| {
            let will_do = route.session().is_some() && (all_failed || !route.is_standby());
            let standing = (route.is_on_probation(), route.is_standby());
            let aversion = record.aversion(route.role.label());
            let is_clogged = route.session().is_some_and(|own| own.share.is_clogged());
            will_do.then_some((standing, aversion, is_clogged, !route.preferred))
        };
        let Some(mut lease) = self.choose(&mut table, rank, record.is_clean(), size, now) else {
            let before = *checks_before.get_or_insert(table.checks);
            return (self.await_checks(&mut table, before, now))
                .map_or_else(Search::GiveUp, Search::Wait);
        };

        let on_standby = lease.session().peer.is_fallback && table.routes.len() > 1;
        if std::mem::replace(&mut table.on_standby, on_standby) != on_standby && on_standby {
            let model = &self.target.name;
            tracing::warn!(
                "no server can be used, so the local fallback takes over model `{model}` until one can"
            );
        }
        if !lease.try_take_permit() {
            return Search::Queue(lease);
        }
        lease.look_after = self.look_after(&table, &lease);
        Search::Use(lease)
    }

    fn look_after(&self, table: &Table, lease: &Lease) -> Option<Duration> {
        (self.pool.settings.hedging && table.routes.len() > 1).then(|| {
            let flight = &lease.flight;
            let patience = table.patience(&flight.session, flight.largest, flight.load);
            patience.map_or(EARLIEST_LATE, |patience| patience.late)
        })
    }
}

impl Table {
    pub(super) fn sessions(&self) -> impl Iterator<Item = &Arc<Session>> {
        self.routes.iter().filter_map(Route::session)
    }

    /// When several requests fail together, only the first finds its session here.
    pub(super) fn route_of(&self, session: &Arc<Session>) -> Option<usize> {
        let has_it = |route: &Route| route.session().is_some_and(|own| Arc::ptr_eq(own, session));
        self.routes.iter().position(has_it)
    }

    pub(super) fn all_listed_failed(&self) -> bool {
        (self.routes.iter()).all(|route| route.is_standby() || route.setback.is_some())
    }

    /// A server is held to the pace of the best in use. One that the user prefers, or that only
    /// stands by, is held to its own.
    pub(super) fn patience(
        &self,
        session: &Arc<Session>,
        size: SizeClass,
        load: usize,
    ) -> Option<Patience> {
        let own = self.route_of(session).map(|index| &self.routes[index]);
        let peers = self.routes.iter().filter(|route| match own {
            Some(own) if own.preferred && own.pace.is_known() => route.preferred,
            Some(own) if own.is_standby() => route.is_standby(),
            _ => route.is_regular(),
        });
        (self.latencies).patience(peers.map(|route| &route.pace), size, load)
    }
}
