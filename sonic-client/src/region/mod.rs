//! Which of our regions of shared memory one server has, and what may still be done with each.
//!
//! | Word | Is |
//! |---|---|
//! | [`Region`] | Memory for one tensor of one request at a time, which one server has mapped too |
//! | [`Loan`] | The right of one request to name a region. One that is abandoned spends the region |
//! | [`Shelf`] | A server's idle regions. Buffers draw on it, so that inputs are filled in place |

#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
pub(crate) mod segment;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use self::segment::Segment;

/// The most that one server has registered for us at a time. Past either limit, tensors go inline.
const MOST_BYTES: usize = 1 << 30;
const MOST_REGIONS: usize = 1024;

/// Tells apart what regions are used for, since those of one use have like sizes.
pub(crate) type Purpose = usize;

#[derive(Default)]
pub(crate) struct Ledger {
    /// By the address at which we have them mapped.
    live: BTreeMap<usize, Entry>,
    /// Those that nothing holds. The last one in is the warmest in cache.
    idle: Vec<(Purpose, Segment)>,
    /// The sizes of former regions that the server may still have registered, by name.
    pub(crate) retired: BTreeMap<String, usize>,
    /// Of the live ones.
    bytes: usize,
    /// How often the server has lost all our regions.
    pub(crate) losses: u32,
}

struct Entry {
    name: Arc<str>,
    size: usize,
    /// A server that restarted has forgotten its regions, so they last as long as the connection.
    connection: u64,
    /// The calls that name it, and have not ended.
    loans: u32,
    /// No new request may name it. It is retired with its last loan.
    is_spent: bool,
    /// Whether the server has ever found it.
    has_served: bool,
}

impl Ledger {
    /// Retires idle regions until one of `size` would fit, once they are unregistered.
    pub(crate) fn make_room(&mut self, size: usize) {
        let is_full = |ledger: &Self| !fits(ledger.bytes + size, ledger.live.len() + 1);
        while is_full(self) && !self.idle.is_empty() && size <= MOST_BYTES {
            let (_, oldest) = self.idle.remove(0);
            self.retire(address(&oldest));
        }
    }

    pub(crate) fn has_room(&self, size: usize) -> bool {
        let bytes = self.bytes + self.retired.values().sum::<usize>();
        fits(bytes + size, self.live.len() + self.retired.len() + 1)
    }

    /// Retires every region as soon as no request names it.
    pub(crate) fn spend_all(&mut self) {
        for start in self.live.keys().copied().collect::<Vec<_>>() {
            self.spend(start);
        }
        self.idle.clear();
    }

    pub(crate) fn has_loans(&self) -> bool {
        self.live.values().any(|entry| entry.loans > 0)
    }

    pub(crate) fn is_live(&self, name: &str) -> bool {
        self.live.values().any(|entry| *entry.name == *name)
    }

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
            self.bytes -= entry.size;
            self.retired.insert(entry.name.to_string(), entry.size);
        }
    }
}

fn fits(bytes: usize, regions: usize) -> bool {
    bytes <= MOST_BYTES && regions <= MOST_REGIONS
}

fn address(segment: &Segment) -> usize {
    segment.as_ref().as_ptr().addr()
}

/// The idle regions of one server, for buffers to draw on. It does not keep them alive.
#[derive(Clone, Default)]
pub(crate) struct Shelf(pub(crate) Weak<Mutex<Ledger>>);

impl Shelf {
    /// The last idle region of that purpose, if it has `size` bytes.
    pub(crate) fn take(&self, purpose: Purpose, size: usize) -> Option<Region> {
        let suits = |entry: &Entry| entry.size >= size;
        Region::take(&self.0.upgrade()?, purpose, suits, false)
    }
}

/// Memory that one server has mapped too. When this is dropped, it becomes idle or is unmapped.
pub(crate) struct Region {
    /// `None` only while this is dropped.
    segment: Option<Segment>,
    purpose: Purpose,
    ledger: Arc<Mutex<Ledger>>,
}

impl Region {
    /// Enters a new segment, with the loan of the call that registers it.
    pub(crate) fn new(
        ledger: &Arc<Mutex<Ledger>>,
        segment: Segment,
        purpose: Purpose,
        connection: u64,
    ) -> (Self, Loan) {
        let (start, size) = (address(&segment), segment.as_ref().len());
        let entry = Entry {
            name: segment.name.as_str().into(),
            size,
            connection,
            loans: 0,
            is_spent: false,
            has_served: false,
        };
        let mut locked = ledger.lock();
        let losses = locked.losses;
        locked.bytes += size;
        let entry = locked.live.entry(start).insert_entry(entry).into_mut();
        let loan = Loan::new(ledger, start, entry, 0..size, losses);
        let region = Self {
            segment: Some(segment),
            purpose,
            ledger: Arc::clone(ledger),
        };
        (region, loan)
    }

    /// The last idle one of that purpose, if it has `size` bytes and is known on `connection`.
    /// Otherwise that one is retired, so that the regions grow to what the job needs.
    pub(crate) fn take_or_retire(
        ledger: &Arc<Mutex<Ledger>>,
        purpose: Purpose,
        size: usize,
        connection: u64,
    ) -> Option<Self> {
        let suits = |entry: &Entry| entry.size >= size && entry.connection == connection;
        Self::take(ledger, purpose, suits, true)
    }

    fn take(
        ledger: &Arc<Mutex<Ledger>>,
        purpose: Purpose,
        suits: impl Fn(&Entry) -> bool,
        retires_misfit: bool,
    ) -> Option<Self> {
        let mut locked = ledger.lock();
        let position = locked.idle.iter().rposition(|(own, _)| *own == purpose)?;
        let start = address(&locked.idle[position].1);
        if locked.live.get(&start).is_some_and(suits) {
            return Some(Self {
                segment: Some(locked.idle.remove(position).1),
                purpose,
                ledger: Arc::clone(ledger),
            });
        }
        if retires_misfit {
            locked.retire(start);
            locked.idle.remove(position);
        }
        None
    }

    /// Whether a caller may keep it for as long as it likes, and still leave room for requests.
    pub(crate) fn can_be_spared(&self) -> bool {
        let ledger = self.ledger.lock();
        fits(2 * ledger.bytes, 2 * ledger.live.len())
    }
}

impl AsRef<[u8]> for Region {
    fn as_ref(&self) -> &[u8] {
        self.segment.as_ref().map_or(&[], Segment::as_ref)
    }
}

impl AsMut<[u8]> for Region {
    fn as_mut(&mut self) -> &mut [u8] {
        self.segment.as_mut().map_or(&mut [], Segment::as_mut)
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let Some(segment) = self.segment.take() else {
            return;
        };
        let (mut ledger, start) = (self.ledger.lock(), address(&segment));
        match ledger.live.get(&start) {
            Some(entry) if entry.loans == 0 => ledger.idle.push((self.purpose, segment)),
            _ => ledger.retire(start),
        }
    }
}

/// The right of one call to name a part of a region. It must be dropped before the region is.
///
/// The server may read and write the region after a deadline or a cancellation. So if the loan is
/// dropped while its call [is out](Self::is_out), the region is never used again.
pub(crate) struct Loan {
    pub(crate) name: Arc<str>,
    pub(crate) place: Range<usize>,
    /// Whether the server has been sent the name, and is not known to have finished with it.
    pub(crate) is_out: bool,
    pub(crate) has_served: bool,
    /// How often the server had lost our regions by then.
    pub(crate) losses: u32,
    start: usize,
    ledger: Arc<Mutex<Ledger>>,
}

impl Loan {
    /// Gives `None` unless `bytes` lie in a region that the server knows on `connection`.
    pub(crate) fn of(ledger: &Arc<Mutex<Ledger>>, bytes: &[u8], connection: u64) -> Option<Self> {
        let (mut locked, at) = (ledger.lock(), bytes.as_ptr().addr());
        let losses = locked.losses;
        let (&start, entry) = locked.live.range_mut(..=at).next_back()?;
        let place = at - start..at - start + bytes.len();
        if place.end > entry.size || entry.is_spent {
            return None;
        }
        if entry.connection != connection {
            locked.spend(start);
            return None;
        }
        Some(Self::new(ledger, start, entry, place, losses))
    }

    fn new(
        ledger: &Arc<Mutex<Ledger>>,
        start: usize,
        entry: &mut Entry,
        place: Range<usize>,
        losses: u32,
    ) -> Self {
        entry.loans += 1;
        Self {
            name: Arc::clone(&entry.name),
            place,
            is_out: false,
            has_served: entry.has_served,
            losses,
            start,
            ledger: Arc::clone(ledger),
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut ledger = self.ledger.lock();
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
