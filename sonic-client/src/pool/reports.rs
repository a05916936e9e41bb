//! What becomes of a server when it answers, fails or is probed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::time::Instant;

use super::health::Absence;
use super::latency::{EARLIEST_LATE, Sample};
use super::route::{Probe, Route, State};
use super::router::Table;
use super::{Flight, Router, Session};
use crate::Attempt;
use crate::failure::{Failure, Fault};
use crate::retry::{Occasion, Setback, Verdict, verdict};

const PREFERRED_PATIENCE: Duration = Duration::from_secs(10);

/// A server in use may be busy with one slow event, so it counts as hung only after this long.
const HUNG_AFTER: Duration = Duration::from_secs(2);

impl Router {
    pub(crate) fn answered(&self, flight: &Flight) {
        let now = Instant::now();
        let table = &mut *self.table.lock();
        table.budget.earn();
        self.has_answer.store(true, Ordering::Relaxed);
        // A reply that was already on its way says nothing of a server that has since failed.
        let Some(index) = table.route_of(&flight.session) else {
            return;
        };
        let route = &mut table.routes[index];
        let was_on_probation = route.is_on_probation();
        route.health.answered();
        route.admit(&self.target.name, now);
        if was_on_probation {
            self.changed.notify_waiters();
        }
        if table.routes.len() > 1 {
            self.time(table, index, flight, true, now);
        }
    }

    /// Notes how long a request took, or had taken when it was abandoned.
    pub(super) fn time(
        &self,
        table: &mut Table,
        index: usize,
        flight: &Flight,
        answered: bool,
        now: Instant,
    ) {
        let latency = now - flight.sent_at;
        let exceeded = |size| {
            if latency < EARLIEST_LATE {
                return None;
            }
            let patience = table.patience(&flight.session, size, flight.load)?;
            (latency >= patience.late).then_some(patience)
        };
        let late = exceeded(flight.largest);
        if late.is_none() && flight.largest > flight.size && exceeded(flight.size).is_some() {
            // The request waited behind a larger one, which is not the server's fault.
            return;
        }
        let route = &mut table.routes[index];
        let sample = sample(flight, latency);
        if answered {
            table.latencies.record(&mut route.pace, &sample, now);
        } else if !route.preferred {
            // A preferred server is compared with its own past, which must not include a hang.
            (table.latencies).record_at_least(&mut route.pace, &sample, now);
        }
        let Some(patience) = late else {
            if answered {
                route.health.was_timely(now);
            }
            return;
        };
        (route.health).was_late(flight.sent_at, latency >= patience.overdue, now);

        // If no peer has kept pace meanwhile, the delay may be ours or the network's.
        let health = &table.routes[index].health;
        let is_slow = table.routes.iter().any(|peer| {
            peer.is_regular()
                && peer.health.last_timely > Some(flight.sent_at + patience.late)
                && health.is_much_later_than(&peer.health)
        });
        if is_slow && self.ejects() {
            let attempt = too_slow(flight, latency);
            self.take_out(table, index, Absence::Ejected, Some(attempt));
        }
    }

    /// Every server but that of `session`, and whether it is in use.
    pub(crate) fn others(&self, session: &Session) -> Vec<(String, bool)> {
        let table = self.table.lock();
        (table.routes.iter())
            .filter(|route| route.role.label() != session.peer.label)
            .map(|route| (route.role.label().to_owned(), route.is_regular()))
            .collect()
    }

    /// Does to the server of `session` what has been decided for `failure`.
    pub(crate) fn carry_out(
        &self,
        verdict: Verdict,
        session: &Arc<Session>,
        failure: &Failure,
        attempt: Attempt,
    ) {
        session.connection.retire_after(failure);
        let table = &mut *self.table.lock();
        let Some(index) = table.route_of(session) else {
            return;
        };
        let route = &mut table.routes[index];
        match verdict {
            Verdict::Keep => {}
            Verdict::Relieve | Verdict::Examine => {
                route.pace.turned_down(Instant::now());
                if verdict == Verdict::Examine {
                    self.want_probe(table, index);
                }
            }
            Verdict::Reconnect => self.take_out(table, index, Absence::Down, None),
            Verdict::Eject if self.ejects() => {
                self.take_out(table, index, Absence::Ejected, Some(attempt));
            }
            Verdict::Eject => self.take_out(table, index, Absence::Down, Some(attempt)),
            Verdict::SetAside => self.take_out(table, index, Absence::SetAside, Some(attempt)),
        }
    }

    /// Judges the server of `session` by a `failure` that no retry follows, and gives that as an
    /// attempt which has lasted `since` then.
    pub(crate) fn fail(
        &self,
        session: &Arc<Session>,
        failure: &Failure,
        occasion: Occasion,
        since: Instant,
    ) -> Attempt {
        let attempt = failure.at(&session.peer.label, since.elapsed());
        let verdict = verdict(failure, occasion);
        self.carry_out(verdict, session, failure, attempt.clone());
        attempt
    }

    /// Finds out whether a server that has kept a request waiting is hung, or only slow for it.
    pub(crate) fn examine(&self, session: &Arc<Session>) {
        let table = &mut *self.table.lock();
        if let Some(index) = table.route_of(session) {
            self.want_probe(table, index);
        }
    }

    /// Whether servers are probed, which is of no use unless a bad one can be done without.
    pub(super) fn probes(&self, table: &Table) -> bool {
        self.ejects() && table.routes.len() > 1
    }

    fn want_probe(&self, table: &mut Table, index: usize) {
        if self.probes(table) && table.routes[index].probe == Probe::NotNeeded {
            table.routes[index].probe = Probe::Due;
            self.probe_due.store(true, Ordering::Relaxed);
        }
    }

    /// Takes a route out of use until a check passes. With no `attempt`, it is not an outage.
    pub(super) fn take_out(
        &self,
        table: &mut Table,
        index: usize,
        why: Absence,
        attempt: Option<Attempt>,
    ) {
        let (route, max_backoff) = (&mut table.routes[index], self.pool.settings.max_backoff);
        (route.state, route.probe) = (State::Out, Probe::NotNeeded);
        (route.health).leave(why, max_backoff, fastrand::f64(), Instant::now());
        if let Some(attempt) = attempt {
            let hopeless = why == Absence::SetAside;
            route.setback = Some(Setback { attempt, hopeless });
            table.warn(index, &self.target.name);
        }
        self.changed.notify_waiters();
    }

    pub(crate) fn wants_probes(&self) -> bool {
        self.probe_due.load(Ordering::Relaxed)
    }

    /// The sessions that want a probe. The caller must send each one, and report how it ended.
    pub(crate) fn take_due_probes(&self) -> Vec<Arc<Session>> {
        let mut table = self.table.lock();
        self.probe_due.store(false, Ordering::Relaxed);
        let due = (table.routes.iter_mut()).filter(|route| route.probe == Probe::Due);
        due.filter_map(|route| {
            route.probe = Probe::Out;
            route.session().cloned()
        })
        .collect()
    }

    /// How long to wait for a probe, or zero for as long as for any request. To come back, a server
    /// has to keep pace with the others, unless the user prefers it.
    pub(crate) fn probe_limit(&self, flight: &Flight) -> Duration {
        let table = self.table.lock();
        let route = (table.route_of(&flight.session)).map(|index| &table.routes[index]);
        let on_probation = route.is_some_and(Route::is_on_probation);
        match table.patience(&flight.session, flight.largest, flight.load) {
            Some(patience) if route.is_some_and(|route| route.preferred) => {
                patience.overdue.max(PREFERRED_PATIENCE)
            }
            Some(patience) if on_probation => patience.late,
            Some(patience) if table.routes.len() > 1 => patience.overdue.max(HUNG_AFTER),
            _ => Duration::ZERO,
        }
    }

    /// Admits or ejects the server. A probe that was given up as late has no `outcome`.
    pub(crate) fn probed(&self, flight: &Flight, outcome: Option<Result<(), Failure>>) {
        let (now, session) = (Instant::now(), &flight.session);
        let latency = now - flight.sent_at;
        let mut locked = self.table.lock();
        let table = &mut *locked;
        let Some(index) = table.route_of(session) else {
            return;
        };
        let route = &mut table.routes[index];
        let on_probation = route.is_on_probation();
        route.probe = Probe::NotNeeded;
        match outcome {
            Some(Ok(())) => {
                route.admit(&self.target.name, now);
                if on_probation {
                    let mut sample = sample(flight, latency);
                    sample.supersedes = true;
                    table.latencies.record(&mut route.pace, &sample, now);
                    self.changed.notify_waiters();
                }
            }
            None => {
                let attempt = too_slow(flight, latency);
                self.take_out(table, index, Absence::Ejected, Some(attempt));
            }
            // These faults are the probe's own, and a server that reports them is alive.
            Some(Err(failure))
                if matches!(failure.fault, Fault::RequestTooLarge | Fault::CallDenied) =>
            {
                route.admit(&self.target.name, now);
                self.changed.notify_waiters();
            }
            Some(Err(failure)) => {
                drop(locked);
                let occasion = Occasion::Probe { on_probation };
                self.fail(session, &failure, occasion, flight.sent_at);
            }
        }
    }
}

fn sample(flight: &Flight, latency: Duration) -> Sample {
    Sample {
        size: flight.size,
        load: flight.load,
        latency,
        supersedes: flight.exploring,
    }
}

fn too_slow(flight: &Flight, latency: Duration) -> Attempt {
    let problem = format!("it is far slower than the others, with no answer for {latency:.1?}");
    Failure::new(Fault::TimedOut, problem).at(&flight.session.peer.label, latency)
}
