//! One server, as all models share it.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Semaphore;

use crate::executor::Executor;
use crate::failure::Failure;
use crate::shm::Regions;
use crate::transport::{Connection, Endpoint};

pub(crate) struct Peer {
    pub(crate) endpoint: Endpoint,
    /// One permit for each request that it may have in flight.
    pub(super) slots: Arc<Semaphore>,
    pub(crate) regions: Regions,
    pub(crate) is_fallback: bool,
    /// Whether it has ever described a model, which shows that the settings suit it.
    pub(super) has_answered: AtomicBool,
    current: Mutex<Option<Arc<Connection>>>,
    /// Load balancers ration new connections, so models take turns to make the one.
    connecting: tokio::sync::Mutex<()>,
}

impl Peer {
    pub(crate) fn new(endpoint: Endpoint, max_in_flight: usize, is_fallback: bool) -> Self {
        Self {
            endpoint,
            slots: Arc::new(Semaphore::new(max_in_flight.min(Semaphore::MAX_PERMITS))),
            regions: Regions::default(),
            is_fallback,
            has_answered: AtomicBool::new(false),
            current: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
        }
    }

    pub(crate) fn label(&self) -> &str {
        &self.endpoint.label
    }

    pub(crate) fn open_connection(&self) -> Option<Arc<Connection>> {
        self.current
            .lock()
            .clone()
            .filter(|connection| !connection.is_closed())
    }

    /// The open connection, or a new one. Must be polled on the client's runtime.
    pub(crate) async fn connect(&self) -> Result<Arc<Connection>, Failure> {
        let _turn = self.connecting.lock().await;
        if let Some(connection) = self.open_connection() {
            return Ok(connection);
        }
        let connection = Arc::new(Connection::open(&self.endpoint).await?);
        *self.current.lock() = Some(Arc::clone(&connection));
        Ok(connection)
    }

    /// Unregisters our shared memory, if the server can be asked to.
    pub(crate) async fn release_regions(&self, executor: &Executor) {
        let release = async {
            let Ok(connection) = self.connect().await else {
                return;
            };
            // Triton can find a region in use for a moment after its reply.
            while self.regions.release(&connection).await && !connection.is_closed() {
                executor.sleep(Duration::from_millis(20)).await;
            }
        };
        if !self.regions.is_empty() {
            executor.within(Duration::from_secs(2), release).await;
            self.regions.clear();
        }
    }
}
