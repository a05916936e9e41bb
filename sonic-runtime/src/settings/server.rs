//! How to reach one server.

use std::path::PathBuf;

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
    pub(crate) address: String,
    pub(crate) name: Option<String>,
    pub(crate) port: Option<u16>,
    pub(crate) authority: Option<String>,
    pub(crate) use_ssl: bool,
    pub(crate) root_certificates: Option<PathBuf>,
    pub(crate) private_key: Option<PathBuf>,
    pub(crate) certificate_chain: Option<PathBuf>,
    pub(crate) bearer_token: Option<Secret>,
    pub(crate) headers: Vec<(String, Secret)>,
    pub(crate) plain_headers: Vec<(String, String)>,
}

impl Server {
    /// A server at `host` or `host:port`. The port is 8001 unless given, and `https://` in front
    /// turns on TLS.
    pub fn new(address: impl Into<String>) -> Self {
        Self {
            address: address.into(),
            name: None,
            port: None,
            authority: None,
            use_ssl: false,
            root_certificates: None,
            private_key: None,
            certificate_chain: None,
            bearer_token: None,
            headers: Vec::new(),
            plain_headers: Vec::new(),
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

    /// The `host` or `host:port` that requests name, and that the server's certificate must be for,
    /// in place of the address. It is for a tunnel, or a proxy that routes by name.
    pub fn authority(mut self, authority: impl Into<String>) -> Self {
        self.authority = Some(authority.into());
        self
    }

    /// Whether to use TLS. Giving any certificate turns it on too.
    pub fn use_ssl(mut self, on: bool) -> Self {
        self.use_ssl = on;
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
        self.plain_headers.push((name.into(), value.into()));
        self
    }

    /// Sends a secret header with every call.
    pub fn header(mut self, name: impl Into<String>, value: Secret) -> Self {
        self.headers.push((name.into(), value));
        self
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

/// Where a header's value is kept. Settings never hold the value, so they cannot leak it.
///
/// It is read for each new connection and after a refusal, so a long job outlives its first token.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Secret {
    /// In this file, less any white space around it.
    File(PathBuf),
    /// In this environment variable.
    Env(String),
}
