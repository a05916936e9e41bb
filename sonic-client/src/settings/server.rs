//! How to reach one server.

use std::path::PathBuf;

use super::address::Address;
use super::secret::Opaque;
use super::{HeaderContent, Secret};

/// One server of the pool.
///
/// ```
/// use sonic_runtime::{Secret, Server};
///
/// let server = Server::new("triton.example.org:443")
///     .name("site")
///     .use_ssl(true)
///     .bearer_token(Secret::Env("SONIC_TOKEN".into()));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Server {
    pub(super) address: Address,
    pub(crate) name: Option<String>,
    pub(crate) port: Option<u16>,
    pub(super) protocol: Option<Protocol>,
    pub(super) authority: Option<Address>,
    pub(crate) use_ssl: Option<bool>,
    pub(crate) root_certificates: Option<PathBuf>,
    pub(crate) private_key: Option<PathBuf>,
    pub(crate) certificate_chain: Option<PathBuf>,
    pub(crate) bearer_token: Option<Secret>,
    pub(crate) headers: Vec<(String, HeaderContent)>,
}

/// How a server is spoken to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protocol {
    /// gRPC, over HTTP/2.
    #[default]
    Grpc,
    /// The Open Inference Protocol's HTTP API, over HTTP/1.1. It needs the feature `http`.
    Http,
}

impl Server {
    /// A server at `host` or `host:port`. The port is 8001 unless given, and `https://` in front
    /// turns on TLS. With [`Protocol::Http`], a path may follow.
    pub fn new(address: impl Into<String>) -> Self {
        Self {
            address: Address(address.into()),
            name: None,
            port: None,
            protocol: None,
            authority: None,
            use_ssl: None,
            root_certificates: None,
            private_key: None,
            certificate_chain: None,
            bearer_token: None,
            headers: Vec::new(),
        }
    }

    /// A name for messages, and for [`Settings::preferred_server`](crate::Settings::preferred_server).
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The port, if the address has none.
    pub fn port(mut self, port: u16) -> Self {
        self.port = Some(port);
        self
    }

    /// The protocol, which is gRPC unless set, even if the address has `http://` or `https://`.
    ///
    /// For HTTP, the port is 80 or 443 after one of those, and otherwise 8000, unless it is given.
    pub fn protocol(mut self, protocol: Protocol) -> Self {
        self.protocol = Some(protocol);
        self
    }

    /// The `host` or `host:port` that requests name, and that the server's certificate must be for,
    /// in place of the address. It is for a tunnel, or a proxy that routes by name.
    pub fn authority(mut self, authority: impl Into<String>) -> Self {
        self.authority = Some(Address(authority.into()));
        self
    }

    /// Whether to use TLS. Giving any certificate turns it on too.
    ///
    /// A secret is sent without TLS only if this is set to `false`, or the address has `http://`.
    pub fn use_ssl(mut self, on: bool) -> Self {
        self.use_ssl = Some(on);
        self
    }

    /// A PEM file of the authorities to trust in place of the system's.
    pub fn root_certificates(mut self, pem: impl Into<PathBuf>) -> Self {
        self.root_certificates = Some(pem.into());
        self
    }

    /// The PEM file of the client's key, for mutual TLS.
    pub fn private_key(mut self, pem: impl Into<PathBuf>) -> Self {
        self.private_key = Some(pem.into());
        self
    }

    /// The PEM file of the client's certificates, for mutual TLS.
    pub fn certificate_chain(mut self, pem: impl Into<PathBuf>) -> Self {
        self.certificate_chain = Some(pem.into());
        self
    }

    /// Sends `authorization: Bearer …` with every call.
    pub fn bearer_token(mut self, token: Secret) -> Self {
        self.bearer_token = Some(token);
        self
    }

    /// Sends a header that is no secret with every call.
    pub fn plain_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        let value = HeaderContent::Plain(Opaque(value.into()));
        self.headers.push((name.into(), value));
        self
    }

    /// Sends a secret header with every call.
    pub fn header(mut self, name: impl Into<String>, value: Secret) -> Self {
        let value = HeaderContent::Secret(value);
        self.headers.push((name.into(), value));
        self
    }

    /// This server, with `shared` filling the gaps.
    pub(super) fn or(mut self, shared: &Self) -> Self {
        let mut shared = shared.clone();
        for (own, _) in &self.headers {
            shared.remove_header(own);
        }
        self.headers.append(&mut shared.headers);
        // An address with a port of its own does not fit another.
        let fits = |port: &u16| self.address.parse(Some(*port), *port).is_ok();
        let shared_protocol = shared.protocol.filter(|_| !self.address.says_grpc());
        Self {
            port: self.port.or(shared.port.filter(fits)),
            protocol: self.protocol.or(shared_protocol),
            authority: self.authority.or(shared.authority),
            use_ssl: self.use_ssl.or(shared.use_ssl),
            root_certificates: self.root_certificates.or(shared.root_certificates),
            private_key: self.private_key.or(shared.private_key),
            certificate_chain: self.certificate_chain.or(shared.certificate_chain),
            bearer_token: self.bearer_token.or(shared.bearer_token),
            ..self
        }
    }

    pub(super) fn remove_header(&mut self, name: &str) {
        (self.headers).retain(|(own, _)| !own.eq_ignore_ascii_case(name));
    }

    /// The files of the server's secrets, keys and certificates.
    pub(super) fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let headers = self.headers.iter().filter_map(|(_, value)| match value {
            HeaderContent::Secret(Secret::File(path)) => Some(path),
            _ => None,
        });
        let token = match &self.bearer_token {
            Some(Secret::File(path)) => Some(path),
            _ => None,
        };
        headers.chain(token).chain(self.pem_files())
    }

    pub(super) fn pem_files(&self) -> impl Iterator<Item = &PathBuf> {
        let own = self.private_key.iter().chain(&self.certificate_chain);
        self.root_certificates.iter().chain(own)
    }
}

impl From<&str> for Server {
    fn from(address: &str) -> Self {
        Self::new(address)
    }
}

impl From<String> for Server {
    fn from(address: String) -> Self {
        Self::new(address)
    }
}

impl From<std::net::SocketAddr> for Server {
    fn from(address: std::net::SocketAddr) -> Self {
        Self::new(address.to_string())
    }
}
