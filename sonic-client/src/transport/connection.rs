//! One HTTP/2 connection to one server.

use std::future::poll_fn;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};

use h2::client::{ResponseFuture, SendRequest};
use http::header::USER_AGENT;
use http::{HeaderMap, Uri};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;

use super::{Chunks, Endpoint, without_secrets};
use crate::failure::{Failure, Fault, Reach};

/// Replies are read as they come, so large windows cost no memory and save window updates.
/// Adaptive windows and keepalive would need pings, for which Triton closes the connection.
const WINDOW: u32 = 1 << 30;
const NARROW_WINDOW: u32 = 256 << 10;
const LARGEST_FRAME: u32 = 1 << 20;

/// How far a server may send ahead of each call's reader. HTTP/2 sets it for a whole connection.
#[derive(Clone, Copy)]
pub(crate) enum Window {
    /// The window for calls with one reply.
    Wide,
    /// The window for streams of responses, so that a slow reader holds the server back.
    Narrow,
}

pub(crate) struct Connection {
    /// A number that is unique within the process.
    pub(crate) id: u64,
    pub(crate) same_host: bool,
    pub(super) endpoint: Arc<Endpoint>,
    pub(super) infer_uri: Uri,
    credentials: HeaderMap,
    sender: SendRequest<Chunks>,
    driver: JoinHandle<()>,
    max_streams: Arc<AtomicUsize>,
    retired: AtomicBool,
}

impl Connection {
    /// Connects to the first of `addresses` that accepts. Must be polled on the client's runtime,
    /// which then drives the connection.
    pub(crate) async fn open(
        endpoint: &Arc<Endpoint>,
        addresses: &[SocketAddr],
        window: Window,
    ) -> Result<Self, Failure> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);

        let credentials = endpoint
            .credentials()
            .map_err(|problem| Failure::new(Fault::Denied, problem).reached(Reach::Undelivered))?;
        let unreachable =
            |error| Failure::new(Fault::Disconnected, format!("cannot connect: {error}"));
        let socket = TcpStream::connect(addresses).await.map_err(unreachable)?;
        socket.set_nodelay(true).map_err(unreachable)?;
        let peer = socket.peer_addr().map_err(unreachable)?.ip();
        let same_host =
            peer.is_loopback() || peer == socket.local_addr().map_err(unreachable)?.ip();

        let max_streams = Arc::new(AtomicUsize::new(usize::MAX));
        #[cfg(feature = "tls")]
        let started = match &endpoint.tls {
            Some(tls) => start(tls.connect(socket).await?, window, Arc::clone(&max_streams)).await,
            None => start(socket, window, Arc::clone(&max_streams)).await,
        };
        #[cfg(not(feature = "tls"))]
        let started = start(socket, window, Arc::clone(&max_streams)).await;
        let (sender, driver) = started.map_err(broken)?;

        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            same_host,
            endpoint: Arc::clone(endpoint),
            infer_uri: endpoint.uri("ModelInfer"),
            credentials,
            sender,
            driver,
            max_streams,
            retired: AtomicBool::new(false),
        })
    }

    /// The server's `MAX_CONCURRENT_STREAMS`, which it may change at any time.
    pub(crate) fn max_streams(&self) -> usize {
        self.max_streams.load(Ordering::Relaxed)
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.retired.load(Ordering::Relaxed) || self.driver.is_finished()
    }

    /// Closes the connection to new requests of any model, if it may be the cause of `failure`.
    /// The requests on it may still finish.
    pub(crate) fn retire_after(&self, failure: &Failure) {
        if matches!(
            failure.fault,
            Fault::Disconnected | Fault::TimedOut | Fault::Denied | Fault::StaleSecret
        ) {
            self.retired.store(true, Ordering::Relaxed);
        }
    }

    /// Queues the headers and the whole body together, so that they leave in one write.
    pub(super) fn send(
        &self,
        uri: Uri,
        mut headers: HeaderMap,
        body: Chunks,
    ) -> Result<ResponseFuture, Failure> {
        self.endpoint.withhold_secrets(&mut headers);
        for name in self.credentials.keys() {
            if name == USER_AGENT {
                headers.remove(name);
            }
            // A call's own header stands in place of the server's.
            if !headers.contains_key(name) {
                for value in self.credentials.get_all(name) {
                    headers.append(name, value.clone());
                }
            }
        }
        let mut request = http::Request::new(());
        *request.method_mut() = http::Method::POST;
        *request.uri_mut() = uri;
        *request.headers_mut() = headers;

        // A fresh clone is always ready: h2 queues a stream that is past the server's limit.
        let sent = self.sender.clone().send_request(request, false);
        let (response, mut stream) =
            sent.map_err(|error| broken(error).reached(Reach::Undelivered))?;
        // This fails only if the stream has already ended, and then the response says why.
        _ = stream.send_data(body, true);
        Ok(response)
    }

    pub(crate) fn without_secrets(&self, message: String) -> String {
        without_secrets(message, &self.credentials)
    }

    /// A refusal means little if the secrets have been replaced since this connection read them.
    pub(super) fn excuse_stale_secret(&self, mut failure: Failure) -> Failure {
        let renewed = |current| current != self.credentials;
        if failure.fault == Fault::Denied && self.endpoint.credentials().is_ok_and(renewed) {
            (failure.fault, failure.reach) = (Fault::StaleSecret, Reach::Undelivered);
        }
        failure
    }
}

/// A failure below gRPC, of one stream or of the whole connection.
#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
pub(super) fn broken(error: h2::Error) -> Failure {
    if let Some(reason) = error.reason().filter(|_| error.is_reset()) {
        return Failure::from_reset(reason);
    }
    let problem = format!("the connection broke: {error}");
    let mut failure = Failure::new(Fault::Disconnected, problem);
    // Only the streams that the server says it has not taken end with its GOAWAY.
    if error.is_go_away() && error.is_remote() {
        failure.reach = Reach::Undelivered;
    }
    // TLS 1.3 refuses a client after the handshake, and h2 keeps only the text of rustls's error.
    if (error.get_io()).is_some_and(|io| io.to_string().contains("received fatal alert")) {
        failure.fault = Fault::Denied;
    }
    failure
}

async fn start(
    socket: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    window: Window,
    max_streams: Arc<AtomicUsize>,
) -> Result<(SendRequest<Chunks>, JoinHandle<()>), h2::Error> {
    let (sender, mut connection) = h2::client::Builder::new()
        .initial_window_size(match window {
            Window::Wide => WINDOW,
            Window::Narrow => NARROW_WINDOW,
        })
        .initial_connection_window_size(WINDOW)
        .max_frame_size(LARGEST_FRAME)
        .enable_push(false)
        .handshake(socket)
        .await?;
    let driver = tokio::spawn(async move {
        let driving = poll_fn(|context| {
            let polled = Pin::new(&mut connection).poll(context);
            max_streams.store(connection.max_concurrent_send_streams(), Ordering::Relaxed);
            polled
        });
        if let Err(error) = driving.await {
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
