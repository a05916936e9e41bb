//! One server, as all models share it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use parking_lot::Mutex;
use prost::Message;

use super::slots::Slots;
use crate::executor::Executor;
use crate::failure::Failure;
use crate::shm::Regions;
use crate::transport::{Connection, Endpoint, Window};

/// How long closing may take to unregister regions. Behind a balancer it takes many more calls.
const RELEASE_LIMIT: Duration = Duration::from_secs(2);
const BALANCED_RELEASE_LIMIT: Duration = Duration::from_secs(10);

pub(crate) struct Peer {
    /// How messages refer to it.
    pub(crate) label: String,
    pub(crate) regions: Regions,
    pub(crate) is_fallback: bool,
    pub(super) endpoint: Arc<Endpoint>,
    /// Tried in turn.
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) slots: Arc<Slots>,
    /// Whether it has ever described a model, which shows that the settings suit it.
    pub(super) has_answered: AtomicBool,
    /// By [`Window`].
    current: Mutex<[Option<Arc<Connection>>; 2]>,
    /// Load balancers ration new connections, so models take turns to make the one.
    connecting: tokio::sync::Mutex<()>,
}

impl Peer {
    pub(super) fn new(
        endpoint: Arc<Endpoint>,
        label: String,
        addresses: Vec<SocketAddr>,
        slots: Arc<Slots>,
    ) -> Self {
        Self {
            label,
            regions: Regions::new(),
            is_fallback: false,
            endpoint,
            addresses,
            slots,
            has_answered: AtomicBool::new(false),
            current: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
        }
    }

    /// The open connection, or a new one. Must be polled on the client's runtime.
    pub(super) async fn connect(&self, window: Window) -> Result<Arc<Connection>, Failure> {
        let _turn = self.connecting.lock().await;
        let current = self.current.lock()[window as usize].clone();
        if let Some(connection) = current.filter(|connection| !connection.is_closed()) {
            return Ok(connection);
        }
        let connection = Arc::new(Connection::open(&self.endpoint, &self.addresses, window).await?);
        self.current.lock()[window as usize] = Some(Arc::clone(&connection));
        Ok(connection)
    }

    /// Calls a method that is not inference, once. Must be polled on the client's runtime.
    pub(crate) async fn call<Reply: Message + Default>(
        &self,
        method: &str,
        request: &impl Message,
    ) -> Result<Reply, Failure> {
        let connection = Box::pin(self.connect(Window::Wide)).await?;
        let reply = connection.call(method, request).await;
        // A server may refuse this method alone, which must not disturb inference.
        if let Some(failure) = reply.as_ref().err().filter(|own| own.is_the_connections()) {
            connection.retire_after(failure);
        }
        reply
    }

    /// Uses no more shared memory with this server, and frees what it has.
    pub(crate) fn stop_sharing_memory(self: Arc<Self>, executor: &Executor) {
        self.regions.stop();
        self.free_regions(executor);
    }

    /// Frees the regions that this server has, once the requests that name them have ended.
    pub(crate) fn free_regions(self: Arc<Self>, executor: &Executor) {
        self.regions.clear();
        if !self.regions.may_be_registered() {
            return;
        }
        let own = executor.clone();
        executor.spawn(async move {
            while self.regions.are_in_use() {
                own.sleep(Duration::from_millis(100)).await;
            }
            self.release_regions(&own).await;
        });
    }

    /// Unregisters our shared memory, if the server can be asked to.
    pub(super) async fn release_regions(&self, executor: &Executor) {
        if !self.regions.may_be_registered() {
            return;
        }
        let limit = if self.regions.are_behind_a_balancer() {
            BALANCED_RELEASE_LIMIT
        } else {
            RELEASE_LIMIT
        };
        let release = async {
            if let Ok(connection) = self.connect(Window::Wide).await {
                self.regions.release(&connection, executor).await;
            }
        };
        executor.within(limit, release).await;
        self.regions.clear();
    }
}
