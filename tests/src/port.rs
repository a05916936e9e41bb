//! Ports on loopback that no other test can take.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};

use sonic_runtime::{Protocol, Server};
use tokio::net::TcpSocket;

/// Bound but never listening. A server can share it, and while that is down connections are refused.
pub(crate) struct Port(TcpSocket);

impl Port {
    pub(crate) fn reserve() -> Self {
        Self(bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap())
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.local_addr().unwrap()
    }
}

pub(crate) fn bind(address: SocketAddr) -> io::Result<TcpSocket> {
    let socket = TcpSocket::new_v4()?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    Ok(socket)
}

/// A port for each protocol.
pub(crate) struct Ports {
    grpc: Port,
    http: Port,
}

impl Ports {
    pub(crate) fn reserve() -> Self {
        let (grpc, http) = (Port::reserve(), Port::reserve());
        Self { grpc, http }
    }

    pub(crate) fn address(&self, protocol: Protocol) -> SocketAddr {
        match protocol {
            Protocol::Http => self.http.address(),
            _ => self.grpc.address(),
        }
    }

    pub(crate) fn server(&self, protocol: Protocol) -> Server {
        Server::from(self.address(protocol)).protocol(protocol)
    }
}
