//! Reads a server's address.

use std::fmt;
use std::net::Ipv6Addr;

use http::uri::{Authority, PathAndQuery};

use super::secret::without_tokens;
use super::{Protocol, Server};
use crate::Error;

/// Triton's ports.
const GRPC_PORT: u16 = 8001;
const HTTP_PORT: u16 = 8000;

impl Server {
    /// The host and the port to connect to.
    pub(crate) fn parsed_address(&self) -> Result<Authority, String> {
        self.address.parse(self.port, self.default_port())
    }

    /// The protocol, and what stands before its own paths.
    pub(crate) fn protocol_and_path(&self) -> Result<(Protocol, &str), &'static str> {
        match (self.protocol.unwrap_or_default(), self.address.parts().2) {
            (Protocol::Grpc, path) if !path.is_empty() => {
                Err("an address has a path only with `protocol = \"http\"`")
            }
            (Protocol::Http, _) if self.address.says_grpc() => {
                Err("its scheme says gRPC, but `protocol` is \"http\"")
            }
            fitting => Ok(fitting),
        }
    }

    fn default_port(&self) -> u16 {
        match (self.protocol.unwrap_or_default(), self.address.scheme()) {
            (Protocol::Grpc, _) => GRPC_PORT,
            (Protocol::Http, Some("http")) => 80,
            (Protocol::Http, Some("https")) => 443,
            (Protocol::Http, _) => HTTP_PORT,
        }
    }

    /// What requests and TLS call the server, if not by its address.
    pub(crate) fn parsed_authority(&self) -> Result<Option<Authority>, &'static str> {
        let parse = |Address(text): &Address| {
            (text.parse::<Authority>().ok())
                .filter(|parsed| is_host_and_port(parsed) && !text.contains('@'))
                .ok_or("`authority` must be `host` or `host:port`")
        };
        self.authority.as_ref().map(parse).transpose()
    }

    /// Whether `name` is the server's name or its address, with or without the scheme and the port.
    pub(crate) fn is_called(&self, name: &str) -> bool {
        let other = Address(name.to_owned());
        let is_other = |own| {
            (other.scheme(), other.parts().2) == (None, self.address.parts().2)
                && other.parse(None, self.default_port()) == Ok(own)
        };
        self.name.as_deref() == Some(name)
            || self.address == other
            || self.parsed_address().is_ok_and(is_other)
    }

    pub(crate) fn uses_tls(&self) -> bool {
        self.use_ssl == Some(true)
            || self.pem_files().next().is_some()
            || matches!(self.address.scheme(), Some("https" | "grpcs"))
    }

    /// Fails unless a secret would be encrypted, or the user has said that it need not be.
    pub(crate) fn admit_secret(&self, header: &str) -> Result<(), String> {
        if self.uses_tls() || self.use_ssl == Some(false) || self.address.scheme() == Some("http") {
            return Ok(());
        }
        Err(format!(
            "the secret in `{header}` would travel in the clear; set `use_ssl = true`, or allow \
             that with `use_ssl = false` or `http://` before the address"
        ))
    }

    /// The error for a `problem` with this server's settings.
    pub(crate) fn invalid(&self, problem: &str) -> Error {
        Error::Settings(match self.address.shown().or(self.name.clone()) {
            Some(shown) => format!("server {shown:?}: {}", without_tokens(problem)),
            None => format!("a server's address: {problem}"),
        })
    }
}

/// An address as it was written.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Address(pub(super) String);

impl Address {
    /// The host and the port, once all of the address has been found well formed.
    pub(super) fn parse(&self, port: Option<u16>, default_port: u16) -> Result<Authority, String> {
        let (scheme, rest, path) = self.parts();
        if !matches!(scheme, None | Some("http" | "https" | "grpc" | "grpcs")) {
            return Err("the scheme must be http, https, grpc or grpcs".into());
        }
        if self.0.contains('@') {
            return Err("an address holds no credentials; use a bearer token or a header".into());
        }
        if !path.is_empty() && !PathAndQuery::try_from(path).is_ok_and(|own| own.path() == path) {
            return Err("its path must be that of a URL, with no query".into());
        }
        let malformed = || "expected `host` or `host:port`".to_owned();
        let rest = (rest.parse::<Ipv6Addr>()).map_or(rest.to_owned(), |ip| format!("[{ip}]"));
        let parsed = (rest.parse().ok().filter(is_host_and_port)).ok_or_else(malformed)?;
        let port = match (parsed.port_u16(), port) {
            (Some(inline), Some(port)) if inline != port => {
                return Err(format!(
                    "the address has port {inline}, but `port` is {port}"
                ));
            }
            (inline, port) => inline.or(port).unwrap_or(default_port),
        };
        (format!("{}:{port}", parsed.host()).parse()).map_err(|_| malformed())
    }

    /// The scheme, the host with its port, and the path with no slash at its end.
    fn parts(&self) -> (Option<&str>, &str, &str) {
        let address = self.0.trim();
        let (scheme, rest) = address.split_once("://").unzip();
        let rest = rest.unwrap_or(address).trim_end_matches('/');
        let (host, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        (scheme, host, path)
    }

    fn scheme(&self) -> Option<&str> {
        self.parts().0
    }

    pub(super) fn says_grpc(&self) -> bool {
        matches!(self.scheme(), Some("grpc" | "grpcs"))
    }

    /// Any part of a malformed address may be a password or a token, and so may a path.
    fn shown(&self) -> Option<String> {
        self.parse(None, GRPC_PORT).ok()?;
        Some(match self.parts() {
            (_, _, "") => self.0.clone(),
            (_, host, _) => format!("{host}/…"),
        })
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.shown().fmt(f)
    }
}

/// An `Authority` may also have no host, or a port that is no number.
fn is_host_and_port(parsed: &Authority) -> bool {
    !parsed.host().is_empty() && (parsed.port().is_some() || parsed.host() == parsed.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_address(address: &str, port: Option<u16>) -> Result<Authority, String> {
        Address(address.to_owned()).parse(port, GRPC_PORT)
    }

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
    fn over_http_an_address_may_have_a_path_and_its_scheme_gives_the_port() {
        for (address, authority, path) in [
            ("gpu1", "gpu1:8000", ""),
            ("http://gpu1/", "gpu1:80", ""),
            ("https://gpu1/team/a/", "gpu1:443", "/team/a"),
            ("[::1]:7/a%20b", "[::1]:7", "/a%20b"),
        ] {
            let server = Server::new(address).protocol(Protocol::Http);
            assert_eq!(server.parsed_address().unwrap(), authority);
            assert_eq!(server.protocol_and_path(), Ok((Protocol::Http, path)));
        }
        assert!(Server::new("gpu1/team").protocol_and_path().is_err());
        let contradiction = Server::new("grpc://gpu1").protocol(Protocol::Http);
        assert!(contradiction.protocol_and_path().is_err());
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
            "gpu1/a?token=b",
            "gpu1/a#b",
            "gpu1/a b",
            "a b",
        ] {
            assert!(parse_address(address, None).is_err(), "{address:?}");
        }
        assert!(parse_address("gpu1:7", Some(8)).is_err());
    }
}
