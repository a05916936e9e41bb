//! The link to one server, in the protocol that its settings name.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::credentials::Credentials;
#[cfg(feature = "http")]
use super::http1;
use super::{Endpoint, Method, grpc};
use crate::Protocol;
use crate::failure::{Failure, Fault, Reach};

/// Room for the index of a very large repository.
const LARGEST_DESCRIPTION: usize = 64 << 20;

/// How far a server may send ahead of each call's reader. HTTP/2 sets it for a whole connection.
#[derive(Clone, Copy)]
pub(crate) enum Window {
    /// The window for calls with one reply.
    Wide,
    /// The window for streams of responses, so that a slow reader holds the server back.
    Narrow,
}

/// One HTTP/2 connection for gRPC, or for HTTP as many sockets as there are requests.
pub(crate) struct Connection {
    /// A number that is unique within the process.
    pub(crate) id: u64,
    pub(crate) same_host: bool,
    pub(super) wire: Wire,
    retired: AtomicBool,
}

pub(super) enum Wire {
    Grpc(Arc<grpc::Channel>),
    #[cfg(feature = "http")]
    Http(Arc<http1::Client>),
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

        if matches!(
            (endpoint.protocol, window),
            (Protocol::Http, Window::Narrow)
        ) {
            return Err(no_streams());
        }
        let credentials = Credentials::read(endpoint)?;
        let socket = endpoint.dial(endpoint.protocol, addresses).await?;
        let same_host = socket.is_on_this_host;
        let wire = match endpoint.protocol {
            Protocol::Grpc => Wire::Grpc(
                grpc::Channel::start(socket, credentials, window)
                    .await?
                    .into(),
            ),
            #[cfg(feature = "http")]
            Protocol::Http => Wire::Http(http1::Client::start(socket, credentials).await?.into()),
            #[cfg(not(feature = "http"))]
            Protocol::Http => unreachable!("such an endpoint is refused"),
        };
        Ok(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            same_host,
            wire,
            retired: AtomicBool::new(false),
        })
    }

    pub(crate) async fn call<M: Method>(&self, request: &M) -> Result<M::Reply, Failure> {
        let reply = match &self.wire {
            Wire::Grpc(channel) => channel.call(request, LARGEST_DESCRIPTION).await,
            #[cfg(feature = "http")]
            Wire::Http(client) => Box::pin(client.call(request, LARGEST_DESCRIPTION)).await,
        };
        reply.map_err(|failure| self.hide_secrets(failure))
    }

    /// A failure may quote a reply, and that may repeat a header.
    pub(crate) fn hide_secrets(&self, mut failure: Failure) -> Failure {
        let credentials = match &self.wire {
            Wire::Grpc(channel) => &channel.credentials,
            #[cfg(feature = "http")]
            Wire::Http(client) => &client.credentials,
        };
        failure.message = credentials.hide_in(failure.message);
        failure
    }

    /// Whether a [stub](super::Stub) has to know what the server says of itself.
    pub(crate) fn has_dialects(&self) -> bool {
        !matches!(self.wire, Wire::Grpc(_))
    }

    /// The most requests that the server takes at once, which it may change at any time.
    pub(crate) fn max_streams(&self) -> usize {
        match &self.wire {
            Wire::Grpc(channel) => channel.max_streams(),
            #[cfg(feature = "http")]
            Wire::Http(_) => usize::MAX,
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.retired.load(Ordering::Relaxed)
            || match &self.wire {
                Wire::Grpc(channel) => channel.is_closed(),
                #[cfg(feature = "http")]
                Wire::Http(client) => client.is_closed(),
            }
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
}

pub(super) fn no_streams() -> Failure {
    let problem = "a decoupled model needs gRPC, but `protocol` is \"http\"";
    Failure::new(Fault::Unsupported, problem).reached(Reach::Refused)
}
