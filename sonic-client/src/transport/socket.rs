//! A TCP connection, with TLS if the server's settings ask for it.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::Endpoint;
use crate::Protocol;
use crate::failure::{Failure, Fault};

pub(super) trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

pub(super) struct Socket {
    pub(super) stream: Box<dyn Stream>,
    pub(super) peer: SocketAddr,
    pub(super) is_on_this_host: bool,
}

impl Endpoint {
    /// Connects to the first of `addresses` that accepts. Must be polled on the client's runtime.
    #[cfg_attr(
        not(feature = "tls"),
        allow(unused_variables, reason = "only TLS offers a protocol")
    )]
    pub(super) async fn dial(
        &self,
        protocol: Protocol,
        addresses: &[SocketAddr],
    ) -> Result<Socket, Failure> {
        let unreachable =
            |error| Failure::new(Fault::Disconnected, format!("cannot connect: {error}"));
        let tcp = TcpStream::connect(addresses).await.map_err(unreachable)?;
        tcp.set_nodelay(true).map_err(unreachable)?;
        let peer = tcp.peer_addr().map_err(unreachable)?;
        let own = tcp.local_addr().map_err(unreachable)?;
        #[cfg(feature = "tls")]
        let stream: Box<dyn Stream> = match &self.tls {
            Some(tls) => Box::new(tls.connect(tcp, protocol).await?),
            None => Box::new(tcp),
        };
        #[cfg(not(feature = "tls"))]
        let stream = Box::new(tcp);
        Ok(Socket {
            stream,
            peer,
            is_on_this_host: peer.ip().is_loopback() || peer.ip() == own.ip(),
        })
    }
}

/// The failure of a connection that was made. `cause` is the socket's own error, if it had one.
pub(super) fn broken(problem: impl std::fmt::Display, cause: Option<&io::Error>) -> Failure {
    // TLS 1.3 refuses a client after the handshake, and h2 keeps only the text of rustls's error.
    let is_refused = cause.is_some_and(|io| io.to_string().contains("received fatal alert"));
    let fault = if is_refused {
        Fault::Denied
    } else {
        Fault::Disconnected
    };
    Failure::new(fault, format!("the connection broke: {problem}"))
}
