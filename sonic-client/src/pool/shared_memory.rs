//! Has a server on the same host register our regions of shared memory, and unregister them.

use std::iter::repeat_n;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use sonic_proto::inference::{
    SystemSharedMemoryRegisterRequest, SystemSharedMemoryStatusRequest,
    SystemSharedMemoryUnregisterRequest,
};

use super::{Peer, Pool, Session};
use crate::buffer::BufferPool;
use crate::executor::Executor;
use crate::failure::{Code, Failure, Fault, Reach, RegionTrouble};
use crate::shm::segment::{self, Segment};
use crate::shm::{Loan, Region, SMALLEST_SHARED};
use crate::transport::{Connection, Window};

/// How long closing may take to unregister regions. Behind a balancer it takes many more calls.
const RELEASE_LIMIT: Duration = Duration::from_secs(2);
const BALANCED_RELEASE_LIMIT: Duration = Duration::from_secs(10);

/// Behind a balancer, each call reaches one of several servers. So many lists in a row have to be
/// free of our regions: the second number once there has been a sign of a balancer.
const CLEAN_LISTS: usize = 8;
const CLEAN_LISTS_BEHIND_A_BALANCER: usize = 64;

/// The most calls that are made at once for one region, in the hope that one finds its server.
const MOST_REPEATS: usize = 16;

const PAUSE: Duration = Duration::from_millis(20);

impl Session {
    pub(crate) fn can_share_memory(&self) -> bool {
        self.connection.same_host
            && self.stub.may_share_memory()
            && !self.peer.is_fallback
            && self.peer.sharing_refused_on.load(Relaxed) != self.connection.id
            && !self.peer.has_stopped_sharing.load(Relaxed)
    }

    /// A region of at least `size` bytes for one of `buffers`, unless that size is too small for a
    /// region or the server will not have one.
    pub(crate) async fn region(
        &self,
        pool: &Pool,
        buffers: &BufferPool,
        size: usize,
    ) -> Result<Option<Region>, Failure> {
        if size < SMALLEST_SHARED {
            return Ok(None);
        }
        let (peer, connection) = (&self.peer, self.connection.id);
        if let Some(idle) = peer.regions.take(buffers.id(), size, Some(connection)) {
            return Ok(Some(idle));
        }
        let limit = ("connect_timeout", pool.settings.connect_timeout);
        let registering = Box::pin(self.register(buffers.id(), size.next_power_of_two()));
        let refusal = match pool.within(limit, registering).await {
            Err(failure) if !failure.is_the_connections() => failure,
            registered => return registered,
        };
        let was_sharing = self.can_share_memory();
        if peer.sharing_refused_on.swap(connection, Relaxed) == 0 {
            let server = &peer.label;
            let reason = match refusal.code {
                Some(Code::Unimplemented) => "the server does not offer it",
                _ => &refusal.message,
            };
            tracing::warn!("no shared memory with {server}, so tensors go inline: {reason}");
        }
        // If `/dev/shm` is full, the server needs the room that our idle regions take.
        if was_sharing {
            Arc::clone(peer).free_regions(&pool.executor);
        }
        Ok(None)
    }

    /// A new region, unless the server has its fill of them.
    async fn register(&self, buffers: usize, size: usize) -> Result<Option<Region>, Failure> {
        let (peer, regions, connection) = (&self.peer, &self.peer.regions, &self.connection);
        if !peer.has_retired_orphans.swap(true, Relaxed) {
            peer.retire_orphans(connection).await;
        }
        regions.ledger.lock().make_room(size);
        if let Ok(_only_one) = peer.unregistering.try_lock() {
            peer.unregister_retired(connection).await;
        }
        if !self.can_share_memory() || !regions.ledger.lock().has_room(size) {
            return Ok(None);
        }
        let failed = |error| {
            let problem = format!("cannot create a region: {error}");
            Failure::new(Fault::Unsupported, problem)
        };
        // Dropping `_file` unlinks it. The mappings outlive that, and a crash leaves nothing.
        let (segment, _file) = Segment::create(regions.owner, size).map_err(failed)?;
        let region = regions.add(segment, buffers, connection.id);
        let Some(mut loan) = regions.lend(region.bytes(), connection.id) else {
            return Ok(None);
        };
        let request = SystemSharedMemoryRegisterRequest {
            name: loan.name.to_string(),
            key: format!("/{}", loan.name),
            // Triton before 2.60 applies any other offset twice.
            offset: 0,
            byte_size: size as u64,
        };
        loan.is_out = true;
        let call = connection.call(&request);
        // Whatever became of this call, the inference request has not been sent.
        call.await.map_err(|failure| match failure.reach {
            Reach::MayHaveRun => failure.reached(Reach::Refused),
            _ => failure,
        })?;
        loan.is_out = false;
        Ok(Some(region))
    }
}

impl Peer {
    /// Notes that the server did not know one of the regions that a request had `loans` of.
    pub(crate) fn lost_regions<'a>(
        self: &Arc<Self>,
        loans: impl Iterator<Item = &'a Loan> + Clone,
        executor: &Executor,
    ) {
        if self.regions.ledger.lock().lost(loans) {
            tracing::warn!(
                "no shared memory with {}, so tensors go inline: it loses the regions that it is \
                 given, as a balancer in front of several servers would",
                self.label
            );
            Arc::clone(self).stop_sharing_memory(executor);
        }
    }

    /// Uses no more shared memory with this server, on any connection, and frees what it has.
    pub(super) fn stop_sharing_memory(self: Arc<Self>, executor: &Executor) {
        self.has_stopped_sharing.store(true, Relaxed);
        self.free_regions(executor);
    }

    /// Frees the regions that this server has, once the requests that name them have ended.
    fn free_regions(self: Arc<Self>, executor: &Executor) {
        self.regions.ledger.lock().spend_all();
        if !self.may_have_regions() {
            return;
        }
        let own = executor.clone();
        executor.spawn(async move {
            while self.regions.ledger.lock().has_loans() {
                own.sleep(Duration::from_millis(100)).await;
            }
            self.release_regions(&own).await;
        });
    }

    pub(super) fn may_have_regions(&self) -> bool {
        !self.regions.ledger.lock().is_empty()
    }

    /// Unregisters our shared memory, if the server can be asked to.
    pub(super) async fn release_regions(&self, executor: &Executor) {
        if !self.may_have_regions() {
            return;
        }
        let limit = if self.regions.ledger.lock().is_behind_a_balancer {
            BALANCED_RELEASE_LIMIT
        } else {
            RELEASE_LIMIT
        };
        executor.within(limit, self.unregister_all(executor)).await;
        self.regions.ledger.lock().spend_all();
    }

    /// Unregisters all that is not in use. The caller sets the deadline.
    async fn unregister_all(&self, executor: &Executor) {
        let Ok(connection) = &Box::pin(self.connect(Window::Wide)).await else {
            return;
        };
        self.regions.ledger.lock().spend_all();
        let _only_one = self.unregistering.lock().await;
        // The names stay until the end, so that another release knows that there is work left.
        let retired = self.retired();
        let mut strays = retired.clone();
        let mut repeats = 1;
        while !strays.is_empty() {
            let calls = strays.iter().flat_map(|name| repeat_n(name, repeats));
            let replies = join_all(calls.map(|name| unregister(connection, name))).await;
            let mut failures = replies.iter().filter_map(|reply| reply.as_ref().err());
            if failures.clone().any(Failure::is_the_connections) {
                return;
            }
            // Triton can find a region in use for a moment after its reply.
            if failures.any(is_in_use) {
                executor.sleep(PAUSE).await;
                continue;
            }
            if replies.iter().all(Result::is_err) {
                break;
            }
            let is_balanced = self.regions.ledger.lock().is_behind_a_balancer || repeats > 1;
            strays = self.find_strays(connection, is_balanced).await;
            if repeats == MOST_REPEATS {
                executor.sleep(PAUSE).await;
            }
            repeats = MOST_REPEATS.min(2 * repeats);
        }
        let mut ledger = self.regions.ledger.lock();
        ledger.retired.retain(|name, _| !retired.contains(name));
    }

    /// Regions of ours that a server lists although we are done with them.
    async fn find_strays(&self, connection: &Connection, is_balanced: bool) -> Vec<String> {
        let lists = if is_balanced {
            CLEAN_LISTS_BEHIND_A_BALANCER
        } else {
            CLEAN_LISTS
        };
        let lists = join_all((0..lists).map(|_| registered(connection))).await;
        let ledger = self.regions.ledger.lock();
        let mut strays = lists.concat();
        strays.retain(|name| segment::is_of(self.regions.owner, name) && !ledger.is_live(name));
        strays.sort_unstable();
        strays.dedup();
        strays
    }

    /// A killed client's regions would hold memory for as long as the server runs.
    async fn retire_orphans(&self, connection: &Connection) {
        segment::remove_orphan_files();
        let names = registered(connection).await.into_iter();
        let orphans = names.filter(|name| segment::is_orphan(name));
        let mut ledger = self.regions.ledger.lock();
        ledger.retired.extend(orphans.map(|name| (name, 0)));
    }

    async fn unregister_retired(&self, connection: &Connection) {
        let calls = self.retired().into_iter().map(|name| async move {
            match unregister(connection, &name).await {
                Err(failure) if failure.is_the_connections() || is_in_use(&failure) => {}
                _ => _ = self.regions.ledger.lock().retired.remove(&name),
            }
        });
        join_all(calls).await;
    }

    fn retired(&self) -> Vec<String> {
        self.regions.ledger.lock().retired.keys().cloned().collect()
    }
}

fn is_in_use(failure: &Failure) -> bool {
    failure.region == Some(RegionTrouble::InUse)
}

/// The names of every client's regions, or none if the server does not say.
async fn registered(connection: &Connection) -> Vec<String> {
    let request = SystemSharedMemoryStatusRequest::default();
    let status = connection.call(&request).await.unwrap_or_default();
    status.regions.into_keys().collect()
}

async fn unregister(connection: &Connection, name: &str) -> Result<(), Failure> {
    let name = name.to_owned();
    let request = SystemSharedMemoryUnregisterRequest { name };
    connection.call(&request).await.map(drop)
}
