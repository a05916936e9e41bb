//! Chooses the server for each request of one model, and brings failed ones back.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::select_all;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::Instant;

use super::Session;
use super::route::{Origin, Route, State};
use super::session::{Pin, blame};
use crate::check::Target;
use crate::client::Shared;
use crate::failure::Failure;
use crate::{Attempt, Cause};

const STANDBY_RANK: u8 = 3;

pub(crate) struct Router {
    pub(crate) shared: Arc<Shared>,
    pub(crate) target: Target,
    pub(super) pin: Pin,
    pub(super) routes: Mutex<Vec<Route>>,
    /// Signalled when a check ends or a route goes down.
    changed: Notify,
    /// Rotates, so that equally busy servers take turns.
    turn: AtomicUsize,
    on_standby: AtomicBool,
}

/// The right to have one request in flight on a server.
pub(crate) struct Lease {
    pub(crate) session: Arc<Session>,
    route: usize,
    _slot: OwnedSemaphorePermit,
}

enum Next {
    Use(Lease),
    /// Every usable server is full.
    Queue(Vec<(usize, Arc<Session>)>),
    /// No server is usable, but one will have been checked by then or before.
    Wait(Duration),
    GiveUp(Vec<Attempt>),
}

impl Router {
    pub(super) fn new(shared: Arc<Shared>, target: Target) -> Self {
        Self {
            shared,
            pin: Pin::new(target.version.clone()),
            target,
            routes: Mutex::default(),
            changed: Notify::new(),
            turn: AtomicUsize::new(0),
            on_standby: AtomicBool::new(false),
        }
    }

    pub(crate) fn version(&self) -> Option<String> {
        self.pin.version()
    }

    pub(crate) fn is_stand_in(&self) -> bool {
        self.pin.is_stand_in()
    }

    /// Those of the servers that are ready.
    #[cfg(feature = "job")]
    pub(crate) fn sessions(&self) -> Vec<Arc<Session>> {
        let ready = |route: &Route| match &route.state {
            State::Ready(session) => Some(Arc::clone(session)),
            _ => None,
        };
        self.routes.lock().iter().filter_map(ready).collect()
    }

    pub(crate) fn servers(&self) -> usize {
        self.routes.lock().len()
    }

    /// Whether a server other than the named one is ready.
    pub(crate) fn has_other_than(&self, server: &str) -> bool {
        let mut routes = self.routes.lock();
        let mut others = routes
            .iter_mut()
            .filter(|route| !route.is_standby() && route.origin.label() != server);
        others.any(|route| route.session().is_some())
    }

    /// Waits for room on the least busy server, passing over `avoid` if there is another.
    ///
    /// Fails, with each server's reason, when a fresh check of all of them has found none usable.
    pub(crate) async fn lease(
        self: &Arc<Self>,
        avoid: Option<&str>,
    ) -> Result<Lease, Vec<Attempt>> {
        let mut checks_before = None;
        if let Next::Use(lease) = self.next(avoid, &mut checks_before) {
            return Ok(lease);
        }
        Box::pin(self.wait_for_lease(avoid, checks_before)).await
    }

    async fn wait_for_lease(
        self: &Arc<Self>,
        avoid: Option<&str>,
        mut checks_before: Option<Vec<u64>>,
    ) -> Result<Lease, Vec<Attempt>> {
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            match self.next(avoid, &mut checks_before) {
                Next::Use(lease) => return Ok(lease),
                Next::GiveUp(attempts) => return Err(attempts),
                Next::Wait(longest) => _ = self.shared.executor.within(longest, changed).await,
                Next::Queue(sessions) => {
                    checks_before = None;
                    let slots = sessions.iter().map(|(_, session)| {
                        Box::pin(Arc::clone(&session.peer.slots).acquire_owned())
                    });
                    let (slot, which) = tokio::select! {
                        biased;
                        (Ok(slot), which, _) = select_all(slots) => (slot, which),
                        () = changed => continue,
                    };
                    let (route, session) = sessions[which].clone();
                    if self.routes.lock()[route].uses(&session) {
                        return Ok(Lease {
                            session,
                            route,
                            _slot: slot,
                        });
                    }
                }
            }
        }
    }

    fn next(self: &Arc<Self>, avoid: Option<&str>, checks_before: &mut Option<Vec<u64>>) -> Next {
        let mut routes = self.routes.lock();
        self.start_due_checks(&mut routes);

        // Lower is better. The standby is only for when the listed servers have all failed.
        let all_failed = all_listed_failed(&routes);
        let rank = |route: &Route| match &route.state {
            State::Ready(_) if route.is_standby() => all_failed.then_some(STANDBY_RANK),
            State::Ready(_) if avoid == Some(route.origin.label()) => Some(2),
            State::Ready(_) => Some(u8::from(!route.preferred)),
            _ => None,
        };
        let Some(best) = routes.iter().filter_map(rank).min() else {
            let before = checks_before
                .get_or_insert_with(|| routes.iter().map(|route| route.checks).collect());
            return self.await_checks(&mut routes, before);
        };

        let on_standby = best == STANDBY_RANK;
        if self.on_standby.swap(on_standby, Ordering::Relaxed) != on_standby && on_standby {
            let model = &self.target.name;
            tracing::warn!(
                "no server can be used, so the local fallback takes over model `{model}` until one can"
            );
        }

        let first = self.turn.fetch_add(1, Ordering::Relaxed);
        let order = (0..routes.len()).map(|offset| first.wrapping_add(offset) % routes.len());
        let usable = order.filter_map(|index| match &routes[index].state {
            State::Ready(session) if rank(&routes[index]) == Some(best) => Some((index, session)),
            _ => None,
        });
        let least_busy = usable
            .clone()
            .max_by_key(|(_, session)| session.peer.slots.available_permits());
        if let Some((route, session)) = least_busy
            && let Ok(slot) = Arc::clone(&session.peer.slots).try_acquire_owned()
        {
            let session = Arc::clone(session);
            return Next::Use(Lease {
                session,
                route,
                _slot: slot,
            });
        }
        Next::Queue(
            usable
                .map(|(index, session)| (index, Arc::clone(session)))
                .collect(),
        )
    }

    /// With nothing ready, a caller waits until every server has been checked once more.
    fn await_checks(self: &Arc<Self>, routes: &mut [Route], before: &[u64]) -> Next {
        let all_failed = all_listed_failed(routes);
        let mut wait = None;
        for (index, route) in routes.iter_mut().enumerate() {
            let unchecked = route.checks == before[index] || route.failure.is_none();
            if !unchecked || (route.is_standby() && !all_failed) {
                continue;
            }
            let lasting = route
                .failure
                .as_ref()
                .is_some_and(|failure| failure.cause.is_lasting());
            let due_in = match route.state {
                // The slow pace for a lasting failure is only for when others do the work.
                State::Idle { .. } if lasting => {
                    self.start_check(index, route);
                    Duration::MAX
                }
                State::Idle { check_at } => check_at.saturating_duration_since(Instant::now()),
                _ => Duration::MAX,
            };
            wait = Some(due_in.min(wait.unwrap_or(Duration::MAX)));
        }
        match wait {
            Some(wait) => Next::Wait(wait.max(Duration::from_millis(1))),
            None => Next::GiveUp(
                routes
                    .iter()
                    .filter_map(|route| route.failure.clone())
                    .collect(),
            ),
        }
    }

    pub(super) fn start_due_checks(self: &Arc<Self>, routes: &mut [Route]) {
        for index in 0..routes.len() {
            if routes[index].session().is_none()
                && matches!(routes[index].state, State::Idle { check_at } if check_at <= Instant::now())
                && (!routes[index].is_standby() || all_listed_failed(routes))
            {
                self.start_check(index, &mut routes[index]);
            }
        }
    }

    /// Checks run in the background, so that no request waits for one server while another works.
    fn start_check(self: &Arc<Self>, index: usize, route: &mut Route) {
        route.state = State::Checking;
        let router = Arc::clone(self);
        self.shared.executor.spawn(async move {
            if router.check(index).await.is_err() {
                router.routes.lock()[index].warn(&router.target.name);
            }
            router.changed.notify_waiters();
        });
    }

    /// Connects, compares the model, and updates the route. Must be polled on the client's runtime.
    pub(super) async fn check(&self, index: usize) -> Result<(), Attempt> {
        let origin = self.routes.lock()[index].origin.clone();
        let started = Instant::now();
        let opened = async {
            let peer = match &origin {
                Origin::Listed(peer) => Arc::clone(peer),
                Origin::Fallback | Origin::Standby => {
                    self.shared.start_fallback(&self.target.name).await?
                }
            };
            let takes_over = matches!(origin, Origin::Standby);
            let session = Arc::new(
                Session::open(&self.shared, peer, &self.target, &self.pin, takes_over).await?,
            );
            self.shared.watch(&session).await;
            Ok::<_, Failure>(session)
        };
        let opened = opened.await;

        let mut routes = self.routes.lock();
        let route = &mut routes[index];
        route.checks += 1;
        match opened {
            Ok(session) => {
                if route.set_ready(Arc::clone(&session)) {
                    self.announce(&origin, &session);
                }
                Ok(())
            }
            Err(mut failure) => {
                failure.cause = route.reinterpret(failure.cause);
                let attempt = failure.at(origin.label(), Duration::ZERO, started.elapsed());
                route.set_down(attempt.clone(), self.shared.settings.max_backoff);
                Err(attempt)
            }
        }
    }

    fn announce(&self, origin: &Origin, session: &Session) {
        let (model, server) = (&self.target.name, origin.label());

        if self.pin.is_stand_in() {
            tracing::warn!(
                "model `{model}` on {server} is a stand-in network: its results are not the real model's"
            );
        }
        if !session.plan.unverified.is_empty() {
            let keys = session.plan.unverified.join("`, `");
            tracing::warn!(
                "the weights of model `{model}` on {server} are unverified: it lists no checksum `{keys}`"
            );
        }
        if self.shared.settings.verbose {
            tracing::info!("{}", session.describe());
        }
    }

    pub(crate) fn report_success(&self, lease: &Lease) {
        self.routes.lock()[lease.route].answered(&self.target.name);
    }

    /// Takes the server out of use if it is to blame, and returns the failure as an attempt.
    pub(crate) fn report_failure(
        &self,
        lease: &Lease,
        failure: &mut Failure,
        queued: Duration,
        on_wire: Duration,
    ) -> Attempt {
        let session = &lease.session;
        blame(&session.peer, &session.connection, failure);
        let mut routes = self.routes.lock();
        let route = &mut routes[lease.route];
        failure.cause = route.reinterpret(failure.cause);
        let attempt = failure.at(route.origin.label(), queued, on_wire);
        // Of the requests that fail together, only the first finds its session still in use.
        if route.uses(session) && !failure.cause.spares_the_server() {
            route.set_down(attempt.clone(), self.shared.settings.max_backoff);
            if failure.misdelivered {
                route.failure = None;
            } else if !failure.cause.is_lasting() || routes.len() > 1 {
                routes[lease.route].warn(&self.target.name);
            }
            self.changed.notify_waiters();
        }
        attempt
    }
}

fn all_listed_failed(routes: &[Route]) -> bool {
    routes
        .iter()
        .all(|route| route.is_standby() || route.failure.is_some())
}

impl Cause {
    /// Whether the server stays in use, because the next request may well succeed on it.
    pub(crate) fn spares_the_server(self) -> bool {
        matches!(self, Self::Overloaded | Self::Rejected | Self::Unsupported)
    }
}
