//! One request's place on one server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tokio::time::Instant;

use super::{Session, SizeClass};

/// The right to have one request in flight in a session. It counts as load from the moment the
/// server is chosen, so that those who wait for a permit are spread out too.
pub(crate) struct Lease {
    pub(crate) flight: Flight,
    /// When to first ask whether the request is late. `None` if it could go nowhere else.
    pub(crate) look_after: Option<Duration>,
    is_in_flight: bool,
    has_permit: bool,
}

/// What is needed to judge how long a request takes.
#[derive(Clone)]
pub(crate) struct Flight {
    pub(crate) session: Arc<Session>,
    pub(crate) sent_at: Instant,
    pub(super) size: SizeClass,
    /// The largest of this request and those that the server had before it.
    pub(super) largest: SizeClass,
    /// How many requests the server had before this one.
    pub(super) load: usize,
    /// Whether the server was chosen to find out if it has got better.
    pub(super) exploring: bool,
    /// Whether the request is a hedge that costs nothing if it wins, as the first was then stuck.
    pub(crate) is_refundable: bool,
}

/// The requests that one session has in flight, by size.
#[derive(Default)]
pub(super) struct Outstanding([AtomicU32; SizeClass::COUNT]);

impl Outstanding {
    pub(super) fn largest(&self) -> Option<SizeClass> {
        SizeClass::all().rfind(|size| self.0[size.index()].load(Relaxed) > 0)
    }
}

impl Lease {
    pub(super) fn new(session: Arc<Session>, size: SizeClass, now: Instant) -> Self {
        let max_streams = session.connection.max_streams();
        session.peer.permits.fit_to(max_streams);
        session.share.join();
        Self {
            flight: Flight {
                session,
                sent_at: now,
                size,
                largest: size,
                load: 0,
                exploring: false,
                is_refundable: false,
            },
            look_after: None,
            is_in_flight: false,
            has_permit: false,
        }
    }

    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.flight.session
    }

    pub(super) fn try_take_permit(&mut self) -> bool {
        self.has_permit = self.session().share.try_take();
        if self.has_permit {
            self.start();
        }
        self.has_permit
    }

    pub(super) async fn take_permit(&mut self) {
        self.session().share.take().await;
        self.has_permit = true;
        self.start();
    }

    /// Counts the request as in flight, with a permit or without.
    pub(super) fn start(&mut self) {
        self.is_in_flight = true;
        let flight = &mut self.flight;
        let outstanding = &flight.session.outstanding;
        outstanding.0[flight.size.index()].fetch_add(1, Relaxed);
        flight.session.meters.in_flight.increment(1);
        flight.largest = outstanding.largest().unwrap_or(flight.size);
        flight.load = flight.session.peer.permits.in_flight().saturating_sub(1);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let Flight { session, size, .. } = &self.flight;
        if self.is_in_flight {
            session.outstanding.0[size.index()].fetch_sub(1, Relaxed);
            session.meters.in_flight.decrement(1);
        }
        session.share.leave(self.has_permit);
    }
}
