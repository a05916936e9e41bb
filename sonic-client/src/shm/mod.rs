//! The regions of shared memory that one server has, and what may still be done with each.
//!
//! Nothing here talks to the server. The pool registers and unregisters the regions.

mod region;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
pub(crate) mod segment;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::Mutex;

pub(crate) use self::region::{Loan, Region};
use self::segment::Segment;

/// Below this size, the parameters that point into a region cost more than the bytes that they save.
pub(crate) const SMALLEST_SHARED: usize = 16 << 10;

/// The most that one server has registered for us at a time. Past either limit, tensors go inline.
const MOST_BYTES: usize = 1 << 30;
const MOST_REGIONS: usize = 1024;

/// A server that loses all our regions this often is taken to be several behind one address.
const MOST_TIMES_LOST: u32 = 3;

/// Our regions on one server.
pub(crate) struct Regions {
    /// Part of the regions' names, and unique within the process.
    pub(crate) owner: u32,
    pub(crate) ledger: Mutex<Ledger>,
}

#[derive(Default)]
pub(crate) struct Ledger {
    /// The regions in use or idle, by the address at which we have them mapped.
    live: BTreeMap<usize, Entry>,
    live_bytes: usize,
    /// The regions that nothing holds, each with the id of its buffer pool, since the regions of
    /// one pool have like sizes. The last one in is the warmest in cache.
    idle: Vec<(usize, Segment)>,
    /// The sizes of former regions that the server may still have registered, by name.
    pub(crate) retired: BTreeMap<String, usize>,
    /// How often the server has lost all our regions.
    times_lost: u32,
    pub(crate) is_behind_a_balancer: bool,
}

struct Entry {
    name: Arc<str>,
    size: usize,
    /// A server that restarted has forgotten its regions, so they last as long as the connection.
    connection: u64,
    /// How many calls name the region, and have not ended.
    loans: u32,
    /// Whether no new request may name the region. It is then retired with its last loan.
    is_spent: bool,
    /// Whether the server has ever found the region.
    has_served: bool,
}

impl Regions {
    pub(crate) fn new() -> Arc<Self> {
        static NEXT_OWNER: AtomicU32 = AtomicU32::new(0);
        Arc::new(Self {
            owner: NEXT_OWNER.fetch_add(1, Ordering::Relaxed),
            ledger: Mutex::default(),
        })
    }
}

impl Ledger {
    /// Retires idle regions until one of `size` would fit, once they are unregistered.
    pub(crate) fn make_room(&mut self, size: usize) {
        let is_full = |ledger: &Self| !fits(ledger.live_bytes + size, ledger.live.len() + 1);
        while is_full(self) && !self.idle.is_empty() && size <= MOST_BYTES {
            let (_, oldest) = self.idle.remove(0);
            self.retire(address(&oldest));
        }
    }

    pub(crate) fn has_room(&self, size: usize) -> bool {
        let bytes = self.live_bytes + self.retired.values().sum::<usize>();
        fits(bytes + size, self.live.len() + self.retired.len() + 1)
    }

    /// Retires every region as soon as no request names it. What a caller holds stays mapped here.
    pub(crate) fn spend_all(&mut self) {
        for start in self.live.keys().copied().collect::<Vec<_>>() {
            self.spend(start);
        }
        self.idle.clear();
    }

    /// Notes that the server did not know one of a request's regions, and tells whether that has
    /// just shown it to be a balancer, which passes each call to another server.
    pub(crate) fn lost<'a>(&mut self, mut loans: impl Iterator<Item = &'a Loan> + Clone) -> bool {
        // Someone else may have unregistered all regions, which all requests then find at once.
        if loans.clone().any(|loan| loan.times_lost < self.times_lost) {
            return false;
        }
        self.times_lost += 1;
        self.spend_all();
        let is_balancer = loans.all(|loan| !loan.has_served) || self.times_lost >= MOST_TIMES_LOST;
        is_balancer && !std::mem::replace(&mut self.is_behind_a_balancer, true)
    }

    pub(crate) fn has_loans(&self) -> bool {
        self.live.values().any(|entry| entry.loans > 0)
    }

    pub(crate) fn is_live(&self, name: &str) -> bool {
        self.live.values().any(|entry| *entry.name == *name)
    }

    /// Whether the server is sure to have no region of ours.
    pub(crate) fn is_empty(&self) -> bool {
        self.live.is_empty() && self.retired.is_empty()
    }

    fn spend(&mut self, start: usize) {
        match self.live.get_mut(&start) {
            Some(entry) if entry.loans > 0 => entry.is_spent = true,
            _ => self.retire(start),
        }
    }

    fn retire(&mut self, start: usize) {
        if let Some(entry) = self.live.remove(&start) {
            self.live_bytes -= entry.size;
            self.retired.insert(entry.name.to_string(), entry.size);
        }
    }
}

fn fits(bytes: usize, regions: usize) -> bool {
    bytes <= MOST_BYTES && regions <= MOST_REGIONS
}

fn address(segment: &Segment) -> usize {
    segment.map.as_ptr().addr()
}
