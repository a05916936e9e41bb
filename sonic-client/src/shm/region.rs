//! A region while something holds it, and while a request names it.

use std::ops::Range;
use std::sync::Arc;

use super::{Entry, Regions, Segment, address, fits};

/// Memory for one tensor, which one server has mapped too. When this is dropped, the memory becomes
/// idle or is unmapped.
pub(crate) struct Region {
    /// `None` only while this is dropped.
    segment: Option<Segment>,
    /// The id of the buffer pool that the region serves.
    pool: usize,
    regions: Arc<Regions>,
}

/// The right of one call to name a part of a region. It must be dropped before the region is.
///
/// The server may read and write the region after a deadline or a cancellation. So if the loan is
/// dropped while its call [is out](Self::is_out), the region is never used again.
pub(crate) struct Loan {
    pub(crate) name: Arc<str>,
    pub(crate) span: Range<usize>,
    /// Whether the server has been sent the name, and is not known to have finished with it.
    pub(crate) is_out: bool,
    pub(crate) has_served: bool,
    /// How often the server had lost our regions when the loan was made.
    pub(super) times_lost: u32,
    start: usize,
    regions: Arc<Regions>,
}

impl Regions {
    /// Enters a new segment, which is about to be registered on `connection`.
    pub(crate) fn add(self: &Arc<Self>, segment: Segment, pool: usize, connection: u64) -> Region {
        let entry = Entry {
            name: segment.name.as_str().into(),
            size: segment.map.len(),
            connection,
            loans: 0,
            is_spent: false,
            has_served: false,
        };
        let mut ledger = self.ledger.lock();
        ledger.live_bytes += entry.size;
        ledger.live.insert(address(&segment), entry);
        self.hold(segment, pool)
    }

    /// The last idle region of `pool`, if it has `size` bytes and is known on `connection`.
    ///
    /// A region that does not suit a given `connection` is retired, so that the regions grow to
    /// what the job needs. With `None` any connection will do, and nothing is retired.
    pub(crate) fn take(
        self: &Arc<Self>,
        pool: usize,
        size: usize,
        connection: Option<u64>,
    ) -> Option<Region> {
        let suits = |entry: &Entry| {
            entry.size >= size && connection.is_none_or(|id| id == entry.connection)
        };
        let mut ledger = self.ledger.lock();
        let position = ledger.idle.iter().rposition(|(own, _)| *own == pool)?;
        let start = address(&ledger.idle[position].1);
        if ledger.live.get(&start).is_some_and(suits) {
            return Some(self.hold(ledger.idle.remove(position).1, pool));
        }
        if connection.is_some() {
            ledger.retire(start);
            ledger.idle.remove(position);
        }
        None
    }

    /// Gives `None` unless `bytes` lie in a region that the server knows on `connection`.
    pub(crate) fn lend(self: &Arc<Self>, bytes: &[u8], connection: u64) -> Option<Loan> {
        let (ledger, at) = (&mut *self.ledger.lock(), bytes.as_ptr().addr());
        let (&start, entry) = ledger.live.range_mut(..=at).next_back()?;
        let span = at - start..at - start + bytes.len();
        if span.end > entry.size || entry.is_spent {
            return None;
        }
        if entry.connection != connection {
            ledger.spend(start);
            return None;
        }
        entry.loans += 1;
        Some(Loan {
            name: Arc::clone(&entry.name),
            span,
            is_out: false,
            has_served: entry.has_served,
            times_lost: ledger.times_lost,
            start,
            regions: Arc::clone(self),
        })
    }

    fn hold(self: &Arc<Self>, segment: Segment, pool: usize) -> Region {
        Region {
            segment: Some(segment),
            pool,
            regions: Arc::clone(self),
        }
    }
}

impl Region {
    pub(crate) fn bytes(&self) -> &[u8] {
        self.segment.as_ref().map_or(&[], |own| &own.map)
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        self.segment.as_mut().map_or(&mut [], |own| &mut own.map)
    }

    /// Whether a caller may keep the region for as long as it likes, and leave room for requests.
    pub(crate) fn can_be_spared(&self) -> bool {
        let ledger = self.regions.ledger.lock();
        fits(2 * ledger.live_bytes, 2 * ledger.live.len())
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let Some(segment) = self.segment.take() else {
            return;
        };
        let (mut ledger, start) = (self.regions.ledger.lock(), address(&segment));
        match ledger.live.get(&start) {
            Some(entry) if entry.loans == 0 => ledger.idle.push((self.pool, segment)),
            _ => ledger.retire(start),
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut ledger = self.regions.ledger.lock();
        let entry = ledger.live.get_mut(&self.start);
        if let Some(entry) = entry.filter(|entry| Arc::ptr_eq(&entry.name, &self.name)) {
            entry.loans -= 1;
            entry.has_served |= self.has_served;
            if entry.is_spent || self.is_out {
                ledger.spend(self.start);
            }
        }
    }
}
