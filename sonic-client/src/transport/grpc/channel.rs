//! One HTTP/2 connection to one server.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use h2::client::{ResponseFuture, SendRequest};
use http::uri::PathAndQuery;
use http::{HeaderMap, Uri};
use tokio::task::JoinHandle;

use crate::failure::{Failure, Reach};
use crate::fallback::Shortcut;
use crate::transport::credentials::Credentials;
use crate::transport::socket::{self, Socket};
use crate::transport::{Chunks, Window};

/// Replies are read as they come, so large windows cost no memory and save window updates.
/// Adaptive windows and keepalive would need pings, for which Triton closes the connection.
const WINDOW: u32 = 1 << 30;
const NARROW_WINDOW: u32 = 256 << 10;
const LARGEST_FRAME: u32 = 1 << 20;

pub(in crate::transport) struct Channel {
    pub(in crate::transport) credentials: Credentials,
    sender: SendRequest<Chunks>,
    driver: JoinHandle<()>,
    max_streams: Arc<AtomicUsize>,
}

impl Channel {
    /// Must be polled on the client's runtime, which then drives the connection.
    pub(crate) async fn start(
        socket: Socket,
        credentials: Credentials,
        window: Window,
    ) -> Result<Self, Failure> {
        let (sender, mut connection) = h2::client::Builder::new()
            .initial_window_size(match window {
                Window::Wide => WINDOW,
                Window::Narrow => NARROW_WINDOW,
            })
            .initial_connection_window_size(WINDOW)
            .max_frame_size(LARGEST_FRAME)
            .enable_push(false)
            .handshake(socket.stream)
            .await
            .map_err(broken)?;
        let max_streams = Arc::new(AtomicUsize::new(usize::MAX));
        let latest = Arc::clone(&max_streams);
        let driver = tokio::spawn(async move {
            let driving = poll_fn(|context| {
                let polled = Pin::new(&mut connection).poll(context);
                latest.store(connection.max_concurrent_send_streams(), Ordering::Relaxed);
                polled
            });
            if let Err(error) = driving.await {
                tracing::debug!("a connection ended: {error}");
            }
        });
        Ok(Self {
            credentials,
            sender,
            driver,
            max_streams,
        })
    }

    /// The server's `MAX_CONCURRENT_STREAMS`.
    pub(crate) fn max_streams(&self) -> usize {
        self.max_streams.load(Ordering::Relaxed)
    }

    /// The way past the socket, if the server is in this process.
    pub(crate) fn shortcut(&self) -> Option<&Shortcut> {
        self.credentials.endpoint.shortcut.as_ref()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.driver.is_finished()
    }

    pub(crate) fn infer_uri(&self, is_decoupled: bool) -> Uri {
        self.uri(if is_decoupled {
            "ModelStreamInfer"
        } else {
            "ModelInfer"
        })
    }

    /// Where a method of the inference service is called.
    pub(super) fn uri(&self, method: &str) -> Uri {
        let path = format!("/inference.GRPCInferenceService/{method}");
        let path = PathAndQuery::try_from(path).expect("a method's name is a word");
        let endpoint = &self.credentials.endpoint;
        Uri::builder()
            .scheme(endpoint.scheme.clone())
            .authority(endpoint.authority.clone())
            .path_and_query(path)
            .build()
            .expect("every part of the URI is given and valid")
    }

    /// Queues the headers and the whole body together, so that they leave in one write.
    pub(crate) fn send(
        &self,
        uri: Uri,
        mut headers: HeaderMap,
        body: Chunks,
    ) -> Result<ResponseFuture, Failure> {
        self.credentials.add_to(&mut headers);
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
}

/// A failure below gRPC, of one stream or of the whole connection.
#[expect(clippy::needless_pass_by_value, reason = "it is given to `map_err`")]
pub(super) fn broken(error: h2::Error) -> Failure {
    if let Some(reason) = error.reason().filter(|_| error.is_reset()) {
        return Failure::from_reset(reason);
    }
    let mut failure = socket::broken(&error, error.get_io());
    // Only the streams that the server says it has not taken end with its GOAWAY.
    if error.is_go_away() && error.is_remote() {
        failure.reach = Reach::Undelivered;
    }
    failure
}

impl Drop for Channel {
    fn drop(&mut self) {
        // A stalled server would keep the task, its socket and its buffers for ever.
        self.driver.abort();
    }
}
