//! Registers [regions](crate::region) of shared memory with a server on the same host.

mod release;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use sonic_proto::inference::{
    SystemSharedMemoryRegisterRequest, SystemSharedMemoryRegisterResponse,
};

use crate::failure::{Failure, Fault, Reach};
use crate::region::segment::Segment;
use crate::region::{Ledger, Loan, Purpose, Region, Shelf};
use crate::transport::Connection;

/// A server that loses all our regions this often is taken to be several behind one address.
const LOSSES: u32 = 3;

/// Our regions on one server.
#[derive(Default)]
pub(crate) struct Regions {
    /// Part of their names, and unique within the process.
    owner: u32,
    ledger: Arc<Mutex<Ledger>>,
    unregistering: tokio::sync::Mutex<()>,
    /// The last connection on which shared memory was refused.
    refused_on: AtomicU64,
    behind_a_balancer: AtomicBool,
    stopped: AtomicBool,
    orphans_retired: AtomicBool,
}

impl Regions {
    pub(crate) fn new() -> Self {
        static NEXT_OWNER: AtomicU32 = AtomicU32::new(0);
        Self {
            owner: NEXT_OWNER.fetch_add(1, Relaxed),
            ..Self::default()
        }
    }

    pub(crate) fn are_usable_on(&self, connection: &Connection) -> bool {
        connection.same_host
            && self.refused_on.load(Relaxed) != connection.id
            && !self.stopped.load(Relaxed)
    }

    pub(crate) fn shelf(&self) -> Shelf {
        Shelf(Arc::downgrade(&self.ledger))
    }

    /// Gives `None` unless `bytes` lie in a region that the server knows.
    pub(crate) fn lend(&self, connection: &Connection, bytes: &[u8]) -> Option<Loan> {
        Loan::of(&self.ledger, bytes, connection.id)
    }

    /// An idle region of at least `size` bytes.
    pub(crate) fn take(
        &self,
        connection: &Connection,
        purpose: Purpose,
        size: usize,
    ) -> Option<Region> {
        Region::take_or_retire(&self.ledger, purpose, size, connection.id)
    }

    /// A new region of at least `size` bytes, unless the server has its fill of them.
    pub(crate) async fn register(
        &self,
        connection: &Connection,
        purpose: Purpose,
        size: usize,
    ) -> Result<Option<Region>, Failure> {
        if !self.orphans_retired.swap(true, Relaxed) {
            self.retire_orphans(connection).await;
        }
        let size = size.next_power_of_two();
        self.ledger.lock().make_room(size);
        if let Ok(_only_one) = self.unregistering.try_lock() {
            self.unregister_retired(connection).await;
        }
        if !self.are_usable_on(connection) || !self.ledger.lock().has_room(size) {
            return Ok(None);
        }
        // Dropping `_file` unlinks it. The mappings outlive that, and a crash leaves nothing.
        let (segment, _file) = Segment::create(self.owner, size).map_err(|error| {
            Failure::new(
                Fault::Unsupported,
                format!("cannot create a region: {error}"),
            )
        })?;
        let (region, mut loan) = Region::new(&self.ledger, segment, purpose, connection.id);
        let request = SystemSharedMemoryRegisterRequest {
            name: loan.name.to_string(),
            key: format!("/{}", loan.name),
            // Triton before 2.60 applies any other offset twice.
            offset: 0,
            byte_size: size as u64,
        };
        loan.is_out = true;
        let call = connection.call("SystemSharedMemoryRegister", &request);
        // Whatever became of this call, the inference request has not been sent.
        let _: SystemSharedMemoryRegisterResponse =
            (call.await).map_err(|failure| match failure.reach {
                Reach::MayHaveRun => failure.reached(Reach::Refused),
                _ => failure,
            })?;
        loan.is_out = false;
        Ok(Some(region))
    }

    /// Gives up on this connection, and tells whether that is the first time on any.
    pub(crate) fn refuse(&self, connection: &Connection) -> bool {
        self.refused_on.swap(connection.id, Relaxed) == 0
    }

    /// Notes that the server did not know one of a request's regions, and tells whether that has
    /// just shown it to be a balancer, which passes each call to another server.
    pub(crate) fn lost<'a>(&self, mut loans: impl Iterator<Item = &'a Loan> + Clone) -> bool {
        let mut ledger = self.ledger.lock();
        // Someone else may have unregistered all regions, which all requests then find at once.
        if loans.clone().any(|loan| loan.losses < ledger.losses) {
            return false;
        }
        ledger.losses += 1;
        ledger.spend_all();
        let is_balancer = loans.all(|loan| !loan.has_served) || ledger.losses >= LOSSES;
        is_balancer && !self.behind_a_balancer.swap(true, Relaxed)
    }

    pub(crate) fn are_behind_a_balancer(&self) -> bool {
        self.behind_a_balancer.load(Relaxed)
    }

    /// Retires every region as soon as no request names it. What a caller holds stays mapped here.
    pub(crate) fn clear(&self) {
        self.ledger.lock().spend_all();
    }

    /// Makes no more regions, on any connection.
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    pub(crate) fn are_in_use(&self) -> bool {
        self.ledger.lock().has_loans()
    }

    pub(crate) fn may_be_registered(&self) -> bool {
        !self.ledger.lock().is_empty()
    }
}
