//! System shared memory, for a server on the same host.
//!
//! A region holds the tensors of one request at a time. The server may read and write it after a
//! deadline or a cancellation, so only a request that has ended for certain gives its region back.
//! Any other drops it, which unmaps it and queues its name for unregistering.

mod release;
#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod segment;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use sonic_proto::inference::{
    SystemSharedMemoryRegisterRequest, SystemSharedMemoryRegisterResponse,
};

use self::segment::Segment;
use crate::failure::{Failure, Fault, Reach};
use crate::transport::Connection;

/// A server that loses all our regions this often is taken to be several behind one address.
const LOSSES: u32 = 3;

/// Memory that one server has mapped too.
pub(crate) struct Region {
    segment: Segment,
    /// A server that restarted has forgotten its regions, so they last as long as the connection.
    connection: u64,
    /// How often the server had lost our regions when this one was made.
    losses: u32,
    /// Whether the server has ever found it.
    has_served: bool,
    names: Arc<Mutex<Names>>,
}

#[derive(Default)]
struct Names {
    /// Those of the regions that exist.
    live: Vec<String>,
    /// Those that the server may still have registered.
    retired: Vec<String>,
}

impl Region {
    pub(crate) fn name(&self) -> &str {
        &self.segment.name
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        self.segment.bytes()
    }

    pub(crate) fn mark_as_served(&mut self) {
        self.has_served = true;
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        let mut names = self.names.lock();
        names.live.retain(|name| *name != self.segment.name);
        names.retired.push(mem::take(&mut self.segment.name));
    }
}

/// Our regions on one server. There are no more of them than requests in flight.
#[derive(Default)]
pub(crate) struct Regions {
    /// Part of their names, and unique within the process.
    owner: u32,
    idle: Mutex<Vec<Region>>,
    names: Arc<Mutex<Names>>,
    unregistering: tokio::sync::Mutex<()>,
    /// The last connection on which shared memory was refused.
    refused_on: AtomicU64,
    losses: AtomicU32,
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

    /// An idle region of at least `size` bytes.
    pub(crate) fn take(&self, connection: &Connection, size: usize) -> Option<Region> {
        // One that does not fit is replaced, so that the regions grow to what the job needs.
        let mut region = self.idle.lock().pop()?;
        (region.connection == connection.id && region.bytes().len() >= size).then_some(region)
    }

    /// A new region of at least `size` bytes.
    pub(crate) async fn register(
        &self,
        connection: &Connection,
        size: usize,
    ) -> Result<Region, Failure> {
        if !self.orphans_retired.swap(true, Relaxed) {
            self.retire_orphans(connection).await;
        }
        if let Ok(_only_one) = self.unregistering.try_lock() {
            self.unregister_retired(connection).await;
        }
        let size = size.next_power_of_two();
        // Dropping `_file` unlinks it. The mappings outlive that, and a crash leaves nothing.
        let (segment, _file) = Segment::create(self.owner, size).map_err(|error| {
            Failure::new(
                Fault::Unsupported,
                format!("cannot create a region: {error}"),
            )
        })?;
        self.names.lock().live.push(segment.name.clone());
        let region = Region {
            segment,
            connection: connection.id,
            losses: self.losses.load(Relaxed),
            has_served: false,
            names: Arc::clone(&self.names),
        };
        let request = SystemSharedMemoryRegisterRequest {
            name: region.name().to_owned(),
            key: format!("/{}", region.name()),
            // Triton before 2.60 applies any other offset twice.
            offset: 0,
            byte_size: size as u64,
        };
        let call = connection.call("SystemSharedMemoryRegister", &request);
        // Whatever became of this call, the inference request has not been sent.
        let _: SystemSharedMemoryRegisterResponse =
            (call.await).map_err(|failure| match failure.reach {
                Reach::MayHaveRun => failure.reached(Reach::Refused),
                _ => failure,
            })?;
        Ok(region)
    }

    /// Gives up on this connection, and tells whether that is the first time on any.
    pub(crate) fn refuse(&self, connection: &Connection) -> bool {
        self.refused_on.swap(connection.id, Relaxed) == 0
    }

    /// Takes back the region of a request that the server has finished with.
    pub(crate) fn give_back(&self, region: Region) {
        let mut idle = self.idle.lock();
        if !self.stopped.load(Relaxed) && region.losses == self.losses.load(Relaxed) {
            idle.push(region);
        }
    }

    /// Notes that the server did not know `region`, and tells whether that has just shown it to be
    /// a balancer, which passes each call to another server.
    pub(crate) fn lost(&self, region: &Region) -> bool {
        // Someone else may have unregistered all regions, which all requests then find at once.
        let losses = self.losses.fetch_max(region.losses + 1, Relaxed);
        self.clear();
        let is_news = region.losses == losses;
        let is_balancer = is_news && (!region.has_served || losses + 1 >= LOSSES);
        is_balancer && !self.behind_a_balancer.swap(true, Relaxed)
    }

    pub(crate) fn are_behind_a_balancer(&self) -> bool {
        self.behind_a_balancer.load(Relaxed)
    }

    /// Retires every idle region.
    pub(crate) fn clear(&self) {
        self.idle.lock().clear();
    }

    /// Retires every region as soon as it is idle, and makes no more.
    pub(crate) fn stop(&self) {
        self.stopped.store(true, Relaxed);
        self.clear();
    }

    pub(crate) fn are_in_use(&self) -> bool {
        let idle = self.idle.lock().len();
        self.names.lock().live.len() > idle
    }

    pub(crate) fn may_be_registered(&self) -> bool {
        let names = self.names.lock();
        !(names.live.is_empty() && names.retired.is_empty())
    }
}
