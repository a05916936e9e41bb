//! One HTTP/2 connection to one server.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use h2::client::{ResponseFuture, SendRequest};
use http::uri::PathAndQuery;
use http::{HeaderMap, Uri};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tonic::Status;

use super::{Chunks, Endpoint};
use crate::Cause;
use crate::failure::Failure;

/// Replies are read as they come, so large windows cost no memory and save window updates.
/// Adaptive windows and keepalive would need pings, for which Triton closes the connection.
const WINDOW: u32 = 1 << 30;
const LARGEST_FRAME: u32 = 1 << 20;

pub(crate) struct Connection {
    /// Unique within the process.
    pub(crate) id: u64,
    pub(crate) same_host: bool,
    pub(super) infer_uri: Uri,
    credentials: HeaderMap,
    sender: SendRequest<Chunks>,
    driver: JoinHandle<()>,
    retired: AtomicBool,
}

impl Connection {
    /// Must be polled on the client's runtime, which then drives the connection.
    pub(crate) async fn open(endpoint: &Endpoint) -> Result<Self, Failure> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        let credentials = endpoint
            .credentials()
            .map_err(|problem| Failure::new(Cause::Denied, problem))?;
        let unreachable = |error| Failure::transport("cannot connect", &error);
        let socket = TcpStream::connect(endpoint.host_and_port())
            .await
            .map_err(unreachable)?;
        socket.set_nodelay(true).map_err(unreachable)?;
        let peer = socket.peer_addr().map_err(unreachable)?.ip();
        let same_host =
            peer.is_loopback() || peer == socket.local_addr().map_err(unreachable)?.ip();

        #[cfg(feature = "tls")]
        let started = match &endpoint.tls {
            Some(tls) => {
                let refused = |error| Failure::transport("the TLS handshake failed", &error);
                start(tls.connect(socket).await.map_err(refused)?).await
            }
            None => start(socket).await,
        };
        #[cfg(not(feature = "tls"))]
        let started = start(socket).await;
        let (sender, driver) =
            started.map_err(|error| Failure::transport("cannot start HTTP/2", &error))?;

        let infer_uri = Uri::builder()
            .scheme(endpoint.scheme.clone())
            .authority(endpoint.authority.clone())
            .path_and_query(PathAndQuery::from_static(
                "/inference.GRPCInferenceService/ModelInfer",
            ))
            .build()
            .expect("every part of the URI is given and valid");
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            same_host,
            infer_uri,
            credentials,
            sender,
            driver,
            retired: AtomicBool::new(false),
        })
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.retired.load(Ordering::Relaxed) || self.driver.is_finished()
    }

    /// Closes a suspect connection to new requests of any model. Those on it may still finish.
    pub(crate) fn retire(&self) {
        self.retired.store(true, Ordering::Relaxed);
    }

    /// Whether the secrets have been replaced since this connection read them.
    pub(crate) fn has_stale_credentials(&self, endpoint: &Endpoint) -> bool {
        endpoint
            .credentials()
            .is_ok_and(|current| current != self.credentials)
    }

    /// Queues the headers and the whole body together, so that they leave in one write.
    pub(super) async fn send(
        &self,
        mut request: http::Request<()>,
        body: Chunks,
    ) -> Result<ResponseFuture, h2::Error> {
        for (name, value) in &self.credentials {
            request.headers_mut().append(name, value.clone());
        }
        let mut sender = self.sender.clone().ready().await?;
        let (response, mut stream) = sender.send_request(request, false)?;
        // This fails only if the stream has already ended, and then the response says why.
        _ = stream.send_data(body, true);
        Ok(response)
    }

    /// Some proxies quote the token that they refuse.
    pub(crate) fn failure(&self, status: &Status) -> Failure {
        let mut failure = Failure::from_status(status);
        for value in self
            .credentials
            .values()
            .filter_map(|value| value.to_str().ok())
        {
            let secret = value.strip_prefix("Bearer ").unwrap_or(value);
            failure.message = failure.message.replace(secret, "<secret>");
        }
        failure
    }
}

async fn start(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
) -> Result<(SendRequest<Chunks>, JoinHandle<()>), h2::Error> {
    let (sender, connection) = h2::client::Builder::new()
        .initial_window_size(WINDOW)
        .initial_connection_window_size(WINDOW)
        .max_frame_size(LARGEST_FRAME)
        .enable_push(false)
        .handshake(socket)
        .await?;
    let driver = tokio::spawn(async move {
        if let Err(error) = connection.await {
            tracing::debug!("a connection ended: {error}");
        }
    });
    Ok((sender, driver))
}

impl Drop for Connection {
    fn drop(&mut self) {
        // A stalled server would keep the task, its socket and its buffers for ever.
        self.driver.abort();
    }
}
