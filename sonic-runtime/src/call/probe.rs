//! Requests that no event depends on, which show whether a server works.
//!
//! A probe is a copy of a request that has been answered. Until there is one, it is zeros in the
//! shape of the event at hand, and proves something only by succeeding.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use tokio::time::Instant;

use super::Caller;
use super::part::Part;
use super::request::Request;
use crate::failure::Fault;
use crate::model::Signature;
use crate::pool::{ProbeOutcome, Session, SizeClass};
use crate::retry::Witness;

/// Of a larger request, only the first entries are kept.
const LARGEST_KEPT: usize = 8 << 20;

/// The first request of each size that was answered, where sizes go by factors of four. A server
/// that has run short of memory may still manage a small request, so a probe has to be like for like.
#[derive(Default)]
pub(super) struct KnownGood {
    by_size: Mutex<BTreeMap<u32, Part>>,
    /// A bit for each key.
    sizes: AtomicU64,
}

impl KnownGood {
    pub(super) fn offer(&self, part: &Part, size: usize, signature: &'static Signature) {
        let key = Self::key(size);
        if self.sizes.load(Ordering::Relaxed) & (1 << key) == 0 {
            let copy = part.copy(signature, LARGEST_KEPT, false);
            self.by_size.lock().insert(key, copy);
            self.sizes.fetch_or(1 << key, Ordering::Relaxed);
        }
    }

    /// One of about that size or the next larger, or else the largest.
    fn like(&self, size: usize) -> Option<Part> {
        let by_size = self.by_size.lock();
        let found = by_size.range(Self::key(size)..).next();
        found
            .or(by_size.last_key_value())
            .map(|(_, part)| part.clone())
    }

    /// Has the next requests that are answered take the place of these.
    fn renew(&self) {
        self.sizes.store(0, Ordering::Relaxed);
    }

    fn key(size: usize) -> u32 {
        size.clamp(1, LARGEST_KEPT).ilog2() / 2
    }
}

impl Caller {
    /// Sends the probes that the router wants, in the background.
    pub(super) fn start_probes(self: &Arc<Self>, size: usize) {
        let Some(part) = self.known_good.like(size) else {
            return;
        };
        for session in self.router.take_due_probes() {
            let (caller, part) = (Arc::clone(self), part.clone());
            let probe = async move { caller.probe(&session, part, true).await };
            self.router.pool.executor.spawn(probe);
        }
    }

    /// Puts a good request to the server that has just failed `suspect`.
    pub(super) async fn call_witness(&self, session: &Arc<Session>, suspect: &Part) -> Witness {
        let good = self.known_good.like(suspect.size());
        let is_known = good.is_some();
        let blank = || suspect.copy(self.router.target.signature, usize::MAX, true);
        let part = good.unwrap_or_else(blank);
        match self.probe(session, part.clone(), is_known).await {
            // A balancer that alternates between a broken server and a sound one would otherwise
            // give the event the first and its witness the second, every time.
            Witness::Answered => self.probe(session, part, is_known).await,
            other => other,
        }
    }

    async fn probe(&self, session: &Arc<Session>, mut part: Part, known_good: bool) -> Witness {
        let router = &self.router;
        while let Ok(Some(mut smaller)) = self.split(&part, session) {
            part = smaller.swap_remove(0);
        }
        let Some(mut lease) = router.lease_in(session, SizeClass::of(part.size())).await else {
            return Witness::Unanswered;
        };
        let mut request = Request::new(&part);
        // A region could outlive the client, since closing waits for no probe.
        request.may_share = false;
        request.convert(&session.plan, &self.pools.converted);

        router.pool.stats.lock().probes += 1;
        lease.flight.sent_at = Instant::now();
        let (flight, executor) = (&lease.flight, &router.pool.executor);
        let attempt = self.attempt(session, &mut request, flight.sent_at, None);
        let outcome = match executor.within(router.probe_limit(flight), attempt).await {
            Some(Ok(_)) => ProbeOutcome::Answered,
            Some(Err(failure)) => {
                if failure.fault == Fault::CallDenied {
                    // The token in the known-good request has expired since it was answered.
                    self.known_good.renew();
                }
                ProbeOutcome::Failed(failure, known_good)
            }
            None => ProbeOutcome::Late,
        };
        router.probed(flight, outcome)
    }
}
