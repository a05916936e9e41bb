//! Chooses among servers that are all usable.
//!
//! Events come out in order, so one slow answer holds up all those behind it. A request therefore
//! goes where it will be answered soonest, even if that means waiting for a permit while a slower
//! server stands idle.

use tokio::time::Instant;

use super::route::Route;
use super::router::Table;
use super::{Lease, Router, SizeClass};

/// Servers within 20% of the best count as equal.
const TOLERANCE: f64 = 1.2;

impl Router {
    /// Joins the queue of one of the routes with the least `rank`. `None` rules a route out.
    ///
    /// If the request `may_explore`, a server that has been passed over for long enough gets a turn.
    pub(super) fn choose<Rank: Ord + Copy>(
        &self,
        table: &mut Table,
        rank: impl Fn(&Route) -> Option<Rank>,
        may_explore: bool,
        size: SizeClass,
        now: Instant,
    ) -> Option<Lease> {
        let balancing = self.pool.settings.balancing;
        let best_rank = table.routes.iter().filter_map(&rank).min()?;
        table.turn = table.turn.wrapping_add(1);
        let count = table.routes.len();
        table.candidates.clear();
        // Rotated, so that equal servers take turns.
        for index in (0..count).map(|offset| table.turn.wrapping_add(offset) % count) {
            let route = &table.routes[index];
            if let Some(session) = route.session().filter(|_| rank(route) == Some(best_rank)) {
                let load = session.peer.permits.load();
                // With equal costs, no server is passed over and the least busy is picked.
                let cost = if balancing {
                    route.pace.cost(load)
                } else {
                    1.0
                };
                table.candidates.push(Candidate { index, load, cost });
            }
        }
        let is_rested = |index: usize| {
            let route = &table.routes[index];
            may_explore
                && (route.session()).is_some_and(|session| session.outstanding.largest().is_none())
                && table.latencies.is_rested(&route.pace, size, now)
        };
        let (index, exploring) = pick(&table.candidates, is_rested)?;
        let route = &mut table.routes[index];
        route.pace.chosen(exploring);
        let mut lease = Lease::new(route.session()?.clone(), size, now);
        lease.flight.exploring = exploring;
        Some(lease)
    }
}

pub(super) struct Candidate {
    index: usize,
    load: usize,
    /// The cost is infinite if the server has not answered yet.
    cost: f64,
}

/// The index to use, and whether that is only to learn how the server is doing.
fn pick(candidates: &[Candidate], is_rested: impl Fn(usize) -> bool) -> Option<(usize, bool)> {
    let best = candidates.iter().map(|own| own.cost).reduce(f64::min)?;
    let is_good = |candidate: &&Candidate| candidate.cost <= best * TOLERANCE;
    let mut passed_over = candidates.iter().filter(|own| !is_good(own));
    if let Some(rested) = passed_over.find(|own| is_rested(own.index)) {
        return Some((rested.index, true));
    }
    let least_busy = candidates.iter().filter(is_good).min_by_key(|own| own.load);
    Some((least_busy?.index, false))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_busy_of_the_fastest_is_picked_unless_another_has_rested() {
        const NEW: f64 = f64::INFINITY;
        // The latency and load of each server, the one that has rested, and the pick.
        for (servers, rested, expected) in [
            ([(10.0, 9), (11.0, 5), (13.0, 0)], None, (1, false)),
            ([(10.0, 9), (11.0, 5), (13.0, 0)], Some(2), (2, true)),
            ([(10.0, 0), (11.0, 5), (13.0, 0)], Some(1), (0, false)),
            ([(NEW, 3), (NEW, 2), (NEW, 4)], None, (1, false)),
            ([(NEW, 1), (50.0, 60), (NEW, 1)], None, (1, false)),
            ([(NEW, 0), (50.0, 60), (NEW, 1)], Some(0), (0, true)),
        ] {
            let candidate = |(index, (latency, load)): (usize, (f64, usize))| Candidate {
                index,
                load,
                cost: latency,
            };
            let candidates: Vec<_> = servers.into_iter().enumerate().map(candidate).collect();
            assert_eq!(
                pick(&candidates, |index| Some(index) == rested),
                Some(expected)
            );
        }
    }
}
