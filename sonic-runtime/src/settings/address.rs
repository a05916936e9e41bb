//! Reads a server's address.

use std::net::Ipv6Addr;

use http::uri::Authority;

use super::Server;
use crate::Error;

pub(crate) const DEFAULT_PORT: u16 = 8001;

impl Server {
    /// Whether the address asks for TLS, and its host with the port.
    pub(crate) fn parsed_address(&self) -> Result<(bool, Authority), String> {
        parse_address(&self.address, self.port)
    }

    /// The error for a `problem` with this server's settings.
    pub(crate) fn invalid(&self, problem: &str) -> Error {
        // What precedes an `@` may be a password.
        let shown = self.address.rsplit('@').next().unwrap_or_default();
        Error::Settings(format!("server {shown:?}: {problem}"))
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
}
