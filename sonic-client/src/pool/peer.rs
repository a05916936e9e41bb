//! One server, as all models share it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use parking_lot::Mutex;

use super::permits::Permits;
use crate::failure::Failure;
use crate::shm::Regions;
use crate::transport::{Connection, Endpoint, Method, Window};

pub(crate) struct Peer {
    /// How messages refer to the server.
    pub(crate) label: String,
    pub(crate) is_fallback: bool,
    pub(super) endpoint: Arc<Endpoint>,
    /// The addresses to try, in turn.
    pub(super) addresses: Vec<SocketAddr>,
    pub(super) permits: Arc<Permits>,
    /// Whether the server has ever described a model, which shows that the settings suit it.
    pub(super) has_answered: AtomicBool,
    /// The latest connection for each [`Window`].
    current: Mutex<[Option<Arc<Connection>>; 2]>,
    /// Load balancers ration new connections, so models take turns to make the one.
    connecting: tokio::sync::Mutex<()>,
    pub(crate) regions: Arc<Regions>,
    /// The last connection on which shared memory was refused, or 0.
    pub(super) sharing_refused_on: AtomicU64,
    pub(super) has_stopped_sharing: AtomicBool,
    pub(super) has_retired_orphans: AtomicBool,
    pub(super) unregistering: tokio::sync::Mutex<()>,
}

impl Peer {
    pub(super) fn new(
        endpoint: Arc<Endpoint>,
        label: String,
        addresses: Vec<SocketAddr>,
        permits: Arc<Permits>,
    ) -> Self {
        Self {
            label,
            is_fallback: false,
            endpoint,
            addresses,
            permits,
            has_answered: AtomicBool::new(false),
            current: Mutex::default(),
            connecting: tokio::sync::Mutex::default(),
            regions: Regions::new(),
            sharing_refused_on: AtomicU64::new(0),
            has_stopped_sharing: AtomicBool::new(false),
            has_retired_orphans: AtomicBool::new(false),
            unregistering: tokio::sync::Mutex::default(),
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
    pub(crate) async fn call<M: Method>(&self, request: &M) -> Result<M::Reply, Failure> {
        let connection = match Box::pin(self.connect(Window::Wide)).await {
            Ok(connection) => connection,
            Err(failure) => return Err(self.explain(failure, None).await),
        };
        match connection.call(request).await {
            // A server may refuse this method alone, which must not disturb inference.
            Err(failure) if failure.is_the_connections() => {
                Err(self.explain(failure, Some(&connection)).await)
            }
            reply => reply,
        }
    }

    /// Retires the `connection` if it may be at fault. If the server has never answered, this adds
    /// which setting may be wrong. Must be polled on the client's runtime.
    pub(super) async fn explain(
        &self,
        failure: Failure,
        connection: Option<&Connection>,
    ) -> Failure {
        if let Some(connection) = connection {
            connection.retire_after(&failure);
        }
        if self.has_answered.load(Ordering::Relaxed) {
            return failure;
        }
        if failure.lacks_a_route() {
            return failure.and(" (are the address and `protocol` right?)");
        }
        if !failure.is_the_connections() {
            return failure;
        }
        match Box::pin(self.endpoint.wrong_protocol(&self.addresses)).await {
            Some(wrong) => wrong,
            None if connection.is_some() => failure.and(self.endpoint.first_contact_hint()),
            None => failure,
        }
    }
}
