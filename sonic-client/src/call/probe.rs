//! Requests that no event depends on, which show whether a server works. Each is a copy of a
//! request that has been answered.

use std::sync::Arc;

use tokio::time::Instant;

use super::Caller;
use super::part::Part;
use super::request::Request;
use crate::failure::{Failure, Fault};
use crate::pool::{Flight, ProbeOutcome, Session, SizeClass};

impl Caller {
    /// Sends the probes that the router wants, in the background.
    pub(super) fn start_probes(self: &Arc<Self>, size: usize) {
        let Some(part) = self.known_good.like(size).into_iter().next() else {
            return;
        };
        for session in self.router.take_due_probes() {
            let (caller, part) = (Arc::clone(self), part.clone());
            let probe = async move { caller.probe(&session, part).await };
            self.router.pool.executor.spawn(probe);
        }
    }

    async fn probe(&self, session: &Arc<Session>, mut part: Part) {
        let router = &self.router;
        while let Ok(Some(mut smaller)) = self.split(&part, session) {
            part = smaller.swap_remove(0);
        }
        let Some(mut lease) = router.lease_in(session, SizeClass::of(part.size())).await else {
            return;
        };
        lease.flight.sent_at = Instant::now();
        let flight = &lease.flight;
        let sending = self.send_as_a_test(flight, &part, 0);
        let outcome = match router
            .pool
            .executor
            .within(router.probe_limit(flight), sending)
            .await
        {
            Some(Ok(())) => ProbeOutcome::Answered,
            Some(Err(failure)) => {
                if failure.fault == Fault::CallDenied {
                    // The token in the known-good request has expired since it was answered.
                    self.known_good.renew();
                }
                ProbeOutcome::Failed(failure)
            }
            None => ProbeOutcome::Late,
        };
        router.probed(flight, outcome);
    }

    /// Sends a probe or a control.
    pub(super) async fn send_as_a_test(
        &self,
        flight: &Flight,
        part: &Part,
        earlier_tries: u32,
    ) -> Result<(), Failure> {
        let session = &flight.session;
        let mut request = Request::new(part);
        // A region could outlive the client, since closing waits for no probe.
        request.may_share = false;
        request.earlier_tries = earlier_tries;
        request.convert(&session.plan, &self.pools.converted);

        self.router.pool.stats.lock().probes += 1;
        let answered = self
            .attempt(session, &mut request, flight.sent_at, None)
            .await;
        answered.map(drop)
    }
}
