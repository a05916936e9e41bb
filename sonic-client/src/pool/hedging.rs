//! When a request that is still out is also sent to another server.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::latency::Patience;
use super::route::Route;
use super::{Flight, Lease, Router};
use crate::failure::Fault;
use crate::retry::{Next, Record};

/// A hedge costs this many answers, so under 1.6% of requests are hedged.
const PRICE: i32 = 64;

/// The budget in hedges: what there is at the start, the most that is saved up, and the most
/// that overdue requests may borrow.
const OPENING_BALANCE: i32 = 2;
const MOST_SAVED: i32 = 16;
const MOST_BORROWED: i32 = 8;

/// Until some server has answered, nothing is known of what is usual.
const FIRST_PATIENCE: Patience = Patience {
    late: Duration::from_secs(1),
    overdue: Duration::MAX,
};

/// If our own thread was held up, the reply may be in the socket already.
const SECOND_LOOK: Duration = Duration::from_millis(2);

/// Keeps hedges from adding to the load of a pool that is slow all over.
pub(super) struct Budget(i32);

impl Default for Budget {
    fn default() -> Self {
        Self(OPENING_BALANCE * PRICE)
    }
}

impl Budget {
    pub(super) fn earn(&mut self) {
        self.0 = (self.0 + 1).min(MOST_SAVED * PRICE);
    }

    /// When a hung server holds up every new event, nothing is earned, so an overdue request may
    /// borrow.
    fn can_pay(&self, overdue: bool) -> bool {
        self.0 - PRICE >= if overdue { -MOST_BORROWED * PRICE } else { 0 }
    }

    fn pay(&mut self) {
        self.0 -= PRICE;
    }

    fn refund(&mut self) {
        self.0 = (self.0 + PRICE).min(MOST_SAVED * PRICE);
    }
}

enum Look {
    Send(Lease),
    AgainIn(Duration),
    Abandon,
}

impl Router {
    /// Waits until the last of a call's `flights` is late, and the budget and another server allow
    /// one more. `failed` is how another of its flights has failed meanwhile, and what was to follow.
    /// Gives `None` when it is better to follow that than to wait on.
    pub(crate) async fn hedge(
        self: &Arc<Self>,
        flights: &[Flight],
        record: &Record,
        failed: Option<(Fault, Next)>,
    ) -> Option<Lease> {
        let mut pause = SECOND_LOOK;
        loop {
            self.pool.executor.sleep(pause).await;
            pause = match self.look(flights, record, failed) {
                Look::Send(lease) => match self.wait_for_permit(lease).await {
                    Some(lease) => return Some(lease),
                    None => SECOND_LOOK,
                },
                Look::Abandon => return None,
                Look::AgainIn(pause) => pause,
            };
        }
    }

    fn look(
        self: &Arc<Self>,
        flights: &[Flight],
        record: &Record,
        failed: Option<(Fault, Next)>,
    ) -> Look {
        let now = Instant::now();
        let flight = flights.last().expect("a call that waits has a request out");
        let waited = now - flight.sent_at;
        // The usual latency, the budget and the servers all change, so no answer is final.
        let later = Look::AgainIn((waited / 8).max(SECOND_LOOK));

        let mut table = self.table.lock();
        // A hung server may be holding up every new request, and those are what start checks.
        self.start_due_checks(&mut table, now);
        // Moving the requests of an ejected server adds no load, and there are only so many.
        let stranded = flights.iter().all(|own| {
            let label = &own.session.peer.label;
            let mut routes = table.routes.iter();
            routes.any(|route| route.role.label() == label && route.setback.is_some())
        });
        let load = if stranded { 0 } else { flight.load };
        let patience = table.patience(&flight.session, flight.largest, load);
        let patience = patience.unwrap_or(FIRST_PATIENCE);
        let overdue = waited >= patience.overdue;
        if waited < patience.late {
            return later;
        }
        let is_affordable = stranded || table.budget.can_pay(overdue);
        let may_go_back = (overdue || stranded) && failed.is_none();

        let rank = |route: &Route| {
            let label = route.role.label();
            let has_it = flights.iter().any(|own| own.session.peer.label == label);
            let will_do = route.is_regular() || (overdue && route.is_on_probation());
            let aversion = record.aversion(label);
            let has_hope = aversion == 0 || (may_go_back && record.may_return_to(label));
            let rank = (route.is_on_probation(), aversion, !route.preferred);
            (is_affordable && will_do && !has_it && has_hope).then_some(rank)
        };
        let Some(mut lease) = self.choose(&mut table, rank, false, flight.size, now) else {
            // After a model's error elsewhere, a hung server would delay the decision on the event
            // until `timeout`, so its request is abandoned.
            // That happens only once on each server, since the request may just be slow.
            let once = (flights.iter()).all(|own| !record.has_abandoned(&own.session.peer.label));
            return match failed {
                None | Some((_, Next::GiveUp)) => later,
                Some(_) if stranded => Look::Abandon,
                Some((Fault::ModelFailed, _)) if overdue && once => Look::Abandon,
                Some(_) => later,
            };
        };
        if !stranded {
            table.budget.pay();
        }
        lease.flight.is_refundable = overdue && !stranded;
        Look::Send(lease)
    }

    /// Notes that a hedge has ended before the `flights` that were sent ahead of it.
    pub(crate) fn overtaken(&self, flights: &[Flight], refund: bool) {
        let now = Instant::now();
        let table = &mut *self.table.lock();
        if refund {
            table.budget.refund();
        }
        for flight in flights {
            if let Some(index) = table.route_of(&flight.session) {
                self.time(table, index, flight, false, now);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spend(budget: &mut Budget, overdue: bool) -> u32 {
        let mut hedges = 0;
        while budget.can_pay(overdue) {
            budget.pay();
            hedges += 1;
        }
        hedges
    }

    #[test]
    fn under_two_percent_are_hedged_even_if_every_request_is_late() {
        let mut budget = Budget::default();
        let hedges = (0..1000).map(|_| {
            budget.earn();
            spend(&mut budget, false)
        });
        assert_eq!(hedges.sum::<u32>(), 17);
    }

    #[test]
    fn savings_and_debts_are_bounded() {
        let mut budget = Budget::default();
        (0..100_000).for_each(|_| budget.earn());
        assert_eq!(
            [false, true].map(|overdue| spend(&mut budget, overdue)),
            [16, 8]
        );
        budget.refund();
        assert_eq!(
            [false, true].map(|overdue| spend(&mut budget, overdue)),
            [0, 1]
        );
    }
}
