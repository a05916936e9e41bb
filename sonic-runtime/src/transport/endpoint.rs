//! A server's settings, checked and ready for connecting.

use std::net::Ipv6Addr;

use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::{Error, Result, Secret, Server};

const DEFAULT_PORT: u16 = 8001;

pub(crate) struct Endpoint {
    /// How messages refer to it.
    pub(crate) label: String,
    pub(super) scheme: Scheme,
    pub(super) authority: Authority,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<super::tls::Tls>,
    server: Server,
}

impl Endpoint {
    pub(crate) fn new(server: &Server) -> Result<Self> {
        // What precedes an `@` may be a password.
        let shown = server.address.rsplit('@').next().unwrap_or_default();
        Self::checked(server)
            .map_err(|problem| Error::Settings(format!("server {shown:?}: {problem}")))
    }

    fn checked(server: &Server) -> Result<Self, String> {
        let (secure_scheme, authority) = parse_address(&server.address, server.port)?;
        let certificates = [
            &server.root_certificates,
            &server.private_key,
            &server.certificate_chain,
        ];
        let secure =
            secure_scheme || server.use_ssl || certificates.iter().any(|path| path.is_some());
        if secure && cfg!(not(feature = "tls")) {
            return Err("TLS needs the `tls` feature of sonic-runtime".to_owned());
        }
        let endpoint = Self {
            label: match &server.name {
                Some(name) => format!("{name} ({authority})"),
                None => authority.to_string(),
            },
            scheme: if secure { Scheme::HTTPS } else { Scheme::HTTP },
            #[cfg(feature = "tls")]
            tls: secure
                .then(|| super::tls::Tls::new(server, bare_host(&authority)))
                .transpose()?,
            authority,
            server: server.clone(),
        };
        endpoint.credentials()?;
        Ok(endpoint)
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.server.name.as_deref() == Some(name)
            || self.server.address == name
            || self.authority == name
    }

    pub(super) fn host_and_port(&self) -> (&str, u16) {
        (
            bare_host(&self.authority),
            self.authority.port_u16().unwrap_or(DEFAULT_PORT),
        )
    }

    /// A server that dislikes how it is spoken to just hangs up, which looks like an outage.
    pub(crate) fn first_contact_hint(&self) -> &'static str {
        if self.scheme == Scheme::HTTP {
            " (is this its gRPC port, and does it need `use_ssl`?)"
        } else if self.server.certificate_chain.is_none() {
            " (does it need a `certificate_chain` and a `private_key`?)"
        } else {
            " (does it trust the `certificate_chain`?)"
        }
    }

    /// Reads the secret headers afresh.
    pub(crate) fn credentials(&self) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        if let Some(token) = &self.server.bearer_token {
            headers.insert(http::header::AUTHORIZATION, read_secret("Bearer ", token)?);
        }
        for (name, secret) in &self.server.headers {
            let name =
                HeaderName::try_from(name).map_err(|_| format!("{name:?} is not a header name"))?;
            headers.append(name, read_secret("", secret)?);
        }
        Ok(headers)
    }
}

fn bare_host(authority: &Authority) -> &str {
    authority.host().trim_matches(['[', ']'])
}

/// Gives whether the scheme asks for TLS, and the host with its port.
fn parse_address(address: &str, port: Option<u16>) -> Result<(bool, Authority), String> {
    let address = address.trim().trim_end_matches('/');
    let (secure, rest) = match address.split_once("://") {
        None => (false, address),
        Some(("http" | "grpc", rest)) => (false, rest),
        Some(("https" | "grpcs", rest)) => (true, rest),
        Some(_) => return Err("the scheme must be http, https, grpc or grpcs".to_owned()),
    };
    if rest.contains('@') {
        return Err("an address holds no credentials; use a bearer token or a header".to_owned());
    }
    let malformed = || "expected `host` or `host:port`".to_owned();
    let rest = rest
        .parse::<Ipv6Addr>()
        .map_or(rest.to_owned(), |ip| format!("[{ip}]"));
    let parsed: Authority = rest.parse().map_err(|_| malformed())?;
    let host = parsed.host();
    if host.is_empty() || (parsed.port().is_none() && host != rest) {
        return Err(malformed());
    }
    let port = match (parsed.port_u16(), port) {
        (Some(inline), Some(port)) if inline != port => {
            return Err(format!(
                "the address has port {inline}, but `port` is {port}"
            ));
        }
        (inline, port) => inline.or(port).unwrap_or(DEFAULT_PORT),
    };
    Ok((
        secure,
        format!("{host}:{port}").parse().map_err(|_| malformed())?,
    ))
}

/// No error holds any part of the value.
fn read_secret(prefix: &str, secret: &Secret) -> Result<HeaderValue, String> {
    let (place, text) = match secret {
        Secret::File(path) => (
            format!("the file {}", path.display()),
            std::fs::read_to_string(path).map_err(|error| error.to_string()),
        ),
        Secret::Env(name) => (
            format!("the variable {name}"),
            std::env::var(name).map_err(|_| "it is not set, or is not text".to_owned()),
        ),
    };
    let text = text.map_err(|reason| format!("cannot read a secret from {place}: {reason}"))?;
    let text = text.trim_start_matches('\u{feff}').trim();
    if text.is_empty() {
        return Err(format!("the secret in {place} is empty"));
    }
    let mut value = HeaderValue::try_from(format!("{prefix}{text}"))
        .map_err(|_| format!("the secret in {place} must be one line of printable text"))?;
    value.set_sensitive(true);
    Ok(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_are_read_as_people_write_them() {
        for (address, port, secure, expected) in [
            ("gpu1", None, false, "gpu1:8001"),
            ("gpu1", Some(9), false, "gpu1:9"),
            (" grpc://gpu1:7/ ", Some(7), false, "gpu1:7"),
            ("https://gpu1:443", None, true, "gpu1:443"),
            ("::1", None, false, "[::1]:8001"),
            ("[::1]:5", None, false, "[::1]:5"),
        ] {
            let (tls, authority) = parse_address(address, port).unwrap();
            assert_eq!((tls, authority.as_str()), (secure, expected));
        }
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for address in [
            "",
            ":80",
            "gpu1:",
            "gpu1:http",
            "gpu1:70000",
            "ftp://gpu1",
            "gpu1/v2",
            "a b",
        ] {
            assert!(parse_address(address, None).is_err(), "{address:?}");
        }
        assert!(parse_address("gpu1:7", Some(8)).is_err());
    }

    #[test]
    fn a_password_in_an_address_is_not_repeated() {
        let error = Endpoint::new(&Server::new("https://me:hunter2@gpu1"))
            .err()
            .unwrap();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
