//! Finds out whether a port that hangs up on us speaks the other protocol.
//!
//! A greeting carries no credentials, and only the first bytes of its answer are read.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::Endpoint;
use crate::Protocol;
use crate::failure::{Failure, Fault, Reach};

const PATIENCE: Duration = Duration::from_secs(2);

/// HTTP/2's preface, and a SETTINGS frame with no settings.
const HTTP2_GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// The length of an HTTP/2 frame's header, and of `HTTP/1.1 `.
const TELLING_BYTES: usize = 9;

impl Endpoint {
    /// The failure to report if the port speaks only the protocol that was not chosen. Must be
    /// polled on the client's runtime.
    pub(crate) async fn wrong_protocol(&self, addresses: &[SocketAddr]) -> Option<Failure> {
        let (other, problem) = match self.protocol {
            Protocol::Grpc => (
                Protocol::Http,
                "this port speaks HTTP/1.1, and not gRPC; set `protocol = \"http\"`, or name its \
                 gRPC port",
            ),
            Protocol::Http => (
                Protocol::Grpc,
                "this port speaks HTTP/2, and not HTTP/1.1; set `protocol = \"grpc\"`, or name its \
                 HTTP port",
            ),
        };
        // A proxy may speak both, and have hung up for a passing reason.
        let is_wrong =
            self.speaks(other, addresses).await? && !self.speaks(self.protocol, addresses).await?;
        let failure = Failure::new(Fault::Unsupported, problem).reached(Reach::Refused);
        // A TLS port of nginx answers anything in the clear with an error in HTTP/1.1.
        let may_want_tls = other == Protocol::Http && !self.uses_tls();
        let hint = may_want_tls.then_some(" (a port with TLS also needs `use_ssl`)");
        is_wrong.then(|| failure.and(hint.unwrap_or_default()))
    }

    /// Gives `None` if the port stays silent.
    async fn speaks(&self, protocol: Protocol, addresses: &[SocketAddr]) -> Option<bool> {
        let answer = tokio::time::timeout(PATIENCE, self.greet(protocol, addresses));
        Some(answer.await.ok()?.is_some_and(|answer| match protocol {
            Protocol::Grpc => matches!(answer, [_, _, _, 4, _, 0, 0, 0, 0]),
            Protocol::Http => answer.starts_with(b"HTTP/1."),
        }))
    }

    async fn greet(
        &self,
        protocol: Protocol,
        addresses: &[SocketAddr],
    ) -> Option<[u8; TELLING_BYTES]> {
        let (path, host) = (&self.path, &self.authority);
        let request =
            format!("GET {path}/v2 HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n\r\n");
        let greeting = match protocol {
            Protocol::Grpc => HTTP2_GREETING,
            Protocol::Http => request.as_bytes(),
        };
        let mut stream = self.dial(protocol, addresses).await.ok()?.stream;
        stream.write_all(greeting).await.ok()?;
        stream.flush().await.ok()?;
        let mut answer = [0; TELLING_BYTES];
        stream.read_exact(&mut answer).await.ok()?;
        Some(answer)
    }
}
