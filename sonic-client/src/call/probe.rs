//! Requests that no event depends on, which show whether a server works. Each is a copy of a
//! request that has been answered.

use std::sync::Arc;
use std::time::Duration;

use super::Caller;
use super::part::Part;
use super::request::Request;
use crate::failure::{Failure, Fault};
use crate::pool::{Flight, Session, SizeClass};

impl Caller {
    /// Sends the probes that the router wants, in the background.
    pub(super) fn start_probes(self: &Arc<Self>, size: usize) {
        let Some(part) = self.known_good.like(size).into_iter().next() else {
            return;
        };
        for session in self.router.take_due_probes() {
            let (caller, part) = (Arc::clone(self), part.clone());
            let probe = async move { caller.probe(&session, part).await };
            self.pool.executor.spawn(probe);
        }
    }

    async fn probe(&self, session: &Arc<Session>, mut part: Part) {
        let router = &self.router;
        while let Ok(Some(mut smaller)) = self.split(&part, session) {
            part = smaller.swap_remove(0);
        }
        let Some(lease) = router.lease_in(session, SizeClass::of(part.size())).await else {
            return;
        };
        let limit = router.probe_limit(&lease.flight);
        let outcome = self.send_as_a_test(&lease.flight, &part, 0, limit).await;
        if matches!(&outcome, Some(Err(failure)) if failure.fault == Fault::CallDenied) {
            // The token in the known-good request has expired since it was answered.
            self.known_good.renew();
        }
        router.probed(&lease.flight, outcome);
    }

    /// Sends a probe or a control, and gives `None` if `limit` passes first. Zero is no limit.
    pub(super) async fn send_as_a_test(
        &self,
        flight: &Flight,
        part: &Part,
        earlier_tries: u32,
        limit: Duration,
    ) -> Option<Result<(), Failure>> {
        let mut request = Request::new(self, part);
        // A region could outlive the client, since closing waits for no probe.
        request.may_share = false;
        request.earlier_tries = earlier_tries;
        let sending = async {
            request.convert(&flight.session.plan);
            self.pool.stats.lock().probes += 1;
            request.attempt(&flight.session, flight.sent_at, None).await
        };
        Some(self.pool.executor.within(limit, sending).await?.map(drop))
    }
}
