//! Reads a server's address.

use std::net::Ipv6Addr;

use http::uri::Authority;

use super::Server;
use super::secret::without_tokens;
use crate::Error;

pub(crate) const DEFAULT_PORT: u16 = 8001;

const SECURE_SCHEMES: [&str; 2] = ["https", "grpcs"];

impl Server {
    /// Its host with the port.
    pub(crate) fn parsed_address(&self) -> Result<Authority, String> {
        parse_address(&self.address, self.port)
    }

    /// Whether `name` is its name or its address, with or without the scheme and the port.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        let has_address = |own: Authority| {
            !name.contains("://") && parse_address(name, None).is_ok_and(|other| own == other)
        };
        self.name.as_deref() == Some(name)
            || self.address == name
            || self.parsed_address().is_ok_and(has_address)
    }

    pub(crate) fn uses_tls(&self) -> bool {
        let certificates = [
            &self.root_certificates,
            &self.private_key,
            &self.certificate_chain,
        ];
        self.use_ssl == Some(true)
            || certificates.iter().any(|path| path.is_some())
            || SECURE_SCHEMES.iter().any(|scheme| self.has_scheme(scheme))
    }

    /// Fails unless a secret would be encrypted, or the user has said that it need not be.
    pub(crate) fn admit_secret(&self, header: &str) -> Result<(), String> {
        if self.uses_tls() || self.use_ssl == Some(false) || self.has_scheme("http") {
            return Ok(());
        }
        Err(format!(
            "the secret in `{header}` would travel in the clear; set `use_ssl = true`, or allow \
             that with `use_ssl = false` or `http://` before the address"
        ))
    }

    fn has_scheme(&self, scheme: &str) -> bool {
        (self.address.trim().split_once("://")).is_some_and(|(own, _)| own == scheme)
    }

    /// The error for a `problem` with this server's settings.
    pub(crate) fn invalid(&self, problem: &str) -> Error {
        // Any part of a malformed address may be a password or a token.
        let address = parse_address(&self.address, None).map(|_| &self.address);
        Error::Settings(match address.ok().or(self.name.as_ref()) {
            Some(shown) => format!("server {shown:?}: {}", without_tokens(problem)),
            None => format!("a server's address: {problem}"),
        })
    }
}

/// Reads the `authority` setting.
pub(crate) fn parse_authority(text: &str) -> Result<Authority, String> {
    let parsed = text.parse::<Authority>().ok();
    parsed
        .filter(|parsed| !parsed.host().is_empty() && !text.contains('@'))
        .filter(|parsed| parsed.port().is_some() || parsed.host() == text)
        .ok_or_else(|| "`authority` must be `host` or `host:port`".to_owned())
}

fn parse_address(address: &str, port: Option<u16>) -> Result<Authority, String> {
    let address = address.trim().trim_end_matches('/');
    let rest = match address.split_once("://") {
        None => address,
        Some(("http" | "grpc", rest)) => rest,
        Some((scheme, rest)) if SECURE_SCHEMES.contains(&scheme) => rest,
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
    format!("{host}:{port}").parse().map_err(|_| malformed())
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
            assert_eq!(parse_address(address, port).unwrap(), expected);
            assert_eq!(Server::new(address).uses_tls(), secure);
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
}
