//! How to reach one server.

use std::fmt;
use std::path::PathBuf;

use super::Secret;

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
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Server {
    pub(crate) address: String,
    pub(crate) name: Option<String>,
    pub(crate) port: Option<u16>,
    pub(crate) authority: Option<String>,
    pub(crate) use_ssl: Option<bool>,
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
            use_ssl: None,
            root_certificates: None,
            private_key: None,
            certificate_chain: None,
            bearer_token: None,
            headers: Vec::new(),
            plain_headers: Vec::new(),
        }
    }

    /// The files of its secrets, keys and certificates.
    #[doc(hidden)]
    pub fn files(&self) -> impl Iterator<Item = &PathBuf> {
        let headers = self.headers.iter().map(|(_, secret)| secret);
        let secrets = headers
            .chain(&self.bearer_token)
            .filter_map(|secret| match secret {
                Secret::File(path) => Some(path),
                Secret::Env(_) => None,
            });
        let tls = [
            &self.root_certificates,
            &self.private_key,
            &self.certificate_chain,
        ];
        secrets.chain(tls.into_iter().flatten())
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
        self.plain_headers.push((name.into(), value.into()));
        self
    }

    /// Sends a secret header with every call.
    pub fn header(mut self, name: impl Into<String>, value: Secret) -> Self {
        self.headers.push((name.into(), value));
        self
    }

    /// This server, with `shared` filling the gaps.
    pub(super) fn or(self, shared: &Self) -> Self {
        let (shared, mut all) = (shared.clone(), self.clone());
        let is_new = |name: &str| {
            let secret = self.headers.iter().map(|(own, _)| own);
            let mut own = secret.chain(self.plain_headers.iter().map(|(own, _)| own));
            !own.any(|own| own.eq_ignore_ascii_case(name))
        };
        (all.headers).extend(shared.headers.into_iter().filter(|(name, _)| is_new(name)));
        let plain_headers = shared.plain_headers.into_iter();
        (all.plain_headers).extend(plain_headers.filter(|(name, _)| is_new(name)));
        // An address with a port of its own does not fit another.
        all.port = self.port.or(shared.port);
        if all.parsed_address().is_err() {
            all.port = self.port;
        }
        Self {
            authority: self.authority.or(shared.authority),
            use_ssl: self.use_ssl.or(shared.use_ssl),
            root_certificates: self.root_certificates.or(shared.root_certificates),
            private_key: self.private_key.or(shared.private_key),
            certificate_chain: self.certificate_chain.or(shared.certificate_chain),
            bearer_token: self.bearer_token.or(shared.bearer_token),
            ..all
        }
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

/// An address or a header may hold a secret that should not be there.
impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            address,
            name,
            port,
            authority,
            use_ssl,
            root_certificates,
            private_key,
            certificate_chain,
            bearer_token,
            headers,
            plain_headers,
        } = self;
        let plain_headers: Vec<_> = plain_headers.iter().map(|(name, _)| name).collect();
        let is_plain = |text: &&String| Self::new(*text).parsed_address().is_ok();
        f.debug_struct("Server")
            .field("address", &Some(address).filter(is_plain))
            .field("name", name)
            .field("port", port)
            .field("authority", &authority.as_ref().filter(is_plain))
            .field("use_ssl", use_ssl)
            .field("root_certificates", root_certificates)
            .field("private_key", private_key)
            .field("certificate_chain", certificate_chain)
            .field("bearer_token", bearer_token)
            .field("headers", headers)
            .field("plain_headers", &plain_headers)
            .finish()
    }
}
