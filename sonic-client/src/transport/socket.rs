//! A TCP connection, with TLS if the server's settings ask for it.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};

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
        let tcp = connect(addresses).await.map_err(unreachable)?;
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

async fn connect(addresses: &[SocketAddr]) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the name has no address"));
    for &address in addresses {
        outcome = async { socket_for(address)?.connect(address).await }.await;
        if outcome.is_ok() {
            break;
        }
    }
    outcome
}

fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = match address {
        SocketAddr::V4(_) => TcpSocket::new_v4()?,
        SocketAddr::V6(_) => TcpSocket::new_v6()?,
    };
    // Loopback has no congestion. Where BBR is the default, its timers would pace each request
    // all the same, at over half as much CPU again. Every user may choose Reno.
    #[cfg(target_os = "linux")]
    if address.ip().is_loopback() {
        _ = rustix::net::sockopt::set_tcp_congestion(&socket, "reno");
    }
    Ok(socket)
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

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::{Ipv4Addr, TcpListener};

    use rustix::net::sockopt::tcp_congestion;

    use super::*;

    #[tokio::test]
    async fn the_first_address_that_accepts_is_used_and_loopback_is_not_paced() {
        let listen = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        // A port that is bound and does not listen refuses, and no other test can take it.
        let deaf = TcpSocket::new_v4().unwrap();
        deaf.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let (first, second) = (listen(), listen());
        let addresses = [deaf.local_addr(), first.local_addr(), second.local_addr()];
        let addresses = addresses.map(Result::unwrap);
        let tcp = connect(&addresses).await.unwrap();
        assert_eq!(tcp.peer_addr().unwrap(), addresses[1]);
        assert_eq!(tcp_congestion(&tcp).unwrap(), "reno");
        let refusal = connect(&addresses[..1]).await.unwrap_err();
        assert_eq!(refusal.kind(), io::ErrorKind::ConnectionRefused);
    }
}
