//! System shared memory, for a server on the same host.
//!
//! A region holds the tensors of one request at a time. The server may read and write it after a
//! deadline or a cancellation, so only a request that was answered gives its region back. Any
//! other drops it, which unmaps it and queues its name for unregistering.

#[cfg_attr(not(target_os = "linux"), path = "unsupported.rs")]
mod segment;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;
use sonic_proto::inference::{
    SystemSharedMemoryRegisterRequest, SystemSharedMemoryStatusRequest,
    SystemSharedMemoryUnregisterRequest,
};

use self::segment::Segment;
use crate::Cause;
use crate::failure::Failure;
use crate::transport::Connection;

/// Memory that one server has mapped too.
pub(crate) struct Region {
    segment: Segment,
    /// A server that restarted has forgotten its regions, so they last as long as the connection.
    connection: u64,
    retired: Arc<Mutex<Vec<String>>>,
}

impl Region {
    pub(crate) fn name(&self) -> &str {
        &self.segment.name
    }

    pub(crate) fn bytes(&mut self) -> &mut [u8] {
        self.segment.bytes()
    }
}

impl Drop for Region {
    fn drop(&mut self) {
        self.retired.lock().push(mem::take(&mut self.segment.name));
    }
}

/// Our regions on one server. There are no more of them than requests in flight.
#[derive(Default)]
pub(crate) struct Regions {
    idle: Mutex<Vec<Region>>,
    /// Names that the server may still have registered.
    retired: Arc<Mutex<Vec<String>>>,
    unregistering: tokio::sync::Mutex<()>,
    /// The last connection on which shared memory was refused.
    refused_on: AtomicU64,
    swept: AtomicBool,
}

impl Regions {
    /// A region of at least `size` bytes, or `None` if the tensors have to travel inline.
    pub(crate) async fn take(
        &self,
        connection: &Arc<Connection>,
        size: usize,
        server: &str,
    ) -> Result<Option<Region>, Failure> {
        if !connection.same_host || self.refused_on.load(Ordering::Relaxed) == connection.id {
            return Ok(None);
        }
        // One that does not fit is replaced, so that the regions grow to what the job needs.
        let idle = self.idle.lock().pop();
        if let Some(mut region) = idle
            && region.connection == connection.id
            && region.bytes().len() >= size
        {
            return Ok(Some(region));
        }
        match Box::pin(self.register(connection, size)).await {
            Ok(region) => Ok(Some(region)),
            Err(failure) if failure.cause == Cause::Unreachable => Err(failure),
            Err(Failure { message, .. }) => {
                if self.refused_on.swap(connection.id, Ordering::Relaxed) == 0 {
                    tracing::warn!(
                        "no shared memory with {server}, so tensors go inline: {message}"
                    );
                }
                Ok(None)
            }
        }
    }

    /// Takes back the region of a request that the server has finished with.
    pub(crate) fn give_back(&self, region: Region) {
        self.idle.lock().push(region);
    }

    /// Retires every idle region.
    pub(crate) fn clear(&self) {
        self.idle.lock().clear();
    }

    async fn register(&self, connection: &Arc<Connection>, size: usize) -> Result<Region, Failure> {
        if !self.swept.swap(true, Ordering::Relaxed) {
            self.retire_orphans(connection).await;
        }
        if let Ok(_only_one) = self.unregistering.try_lock() {
            self.unregister_retired(connection).await;
        }
        let size = size.next_power_of_two();
        // Dropping `_file` unlinks it. The mappings outlive that, and a crash leaves nothing.
        let (segment, _file) = Segment::create(size).map_err(|error| {
            Failure::new(
                Cause::Unsupported,
                format!("cannot create a region: {error}"),
            )
        })?;
        let region = Region {
            segment,
            connection: connection.id,
            retired: Arc::clone(&self.retired),
        };
        let request = SystemSharedMemoryRegisterRequest {
            name: region.name().to_owned(),
            key: format!("/{}", region.name()),
            // Triton before 2.60 applies any other offset twice.
            offset: 0,
            byte_size: size as u64,
        };
        let registered = connection
            .stubs()
            .system_shared_memory_register(request)
            .await;
        registered.map_err(|status| connection.failure(&status))?;
        Ok(region)
    }

    /// A killed client's regions would hold memory for as long as the server runs.
    async fn retire_orphans(&self, connection: &Arc<Connection>) {
        segment::remove_orphan_files();
        let request = SystemSharedMemoryStatusRequest::default();
        if let Ok(status) = connection
            .stubs()
            .system_shared_memory_status(request)
            .await
        {
            let names = status.into_inner().regions.into_keys();
            self.retired
                .lock()
                .extend(names.filter(|name| segment::is_orphan(name)));
        }
    }

    async fn unregister_retired(&self, connection: &Arc<Connection>) {
        let names = self.retired.lock().clone();
        for name in names {
            let request = SystemSharedMemoryUnregisterRequest { name: name.clone() };
            match connection
                .stubs()
                .system_shared_memory_unregister(request)
                .await
            {
                Err(status) if connection.failure(&status).cause == Cause::Unreachable => return,
                Err(status) if status.message().contains("in use") => {}
                _ => self.retired.lock().retain(|retired| *retired != name),
            }
        }
    }

    /// Unregisters all that is not in use, and tells whether anything is left for another try.
    pub(crate) async fn release(&self, connection: &Arc<Connection>) -> bool {
        self.clear();
        let _only_one = self.unregistering.lock().await;
        self.unregister_retired(connection).await;
        !self.retired.lock().is_empty()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.idle.lock().is_empty() && self.retired.lock().is_empty()
    }
}
