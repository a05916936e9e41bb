//! A server's settings, checked and ready for connecting.

use http::uri::{Authority, PathAndQuery, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Uri};

use crate::settings::address::{DEFAULT_PORT, parse_authority};
use crate::settings::plain_header;
use crate::{Result, Secret, Server};

pub(crate) struct Endpoint {
    /// How messages refer to it.
    pub(crate) label: String,
    scheme: Scheme,
    address: Authority,
    /// What requests and TLS call it, which is its address unless the settings say otherwise.
    authority: Authority,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<super::tls::Tls>,
    server: Server,
}

impl Endpoint {
    pub(crate) fn new(server: &Server) -> Result<Self> {
        Self::checked(server).map_err(|problem| server.invalid(&problem))
    }

    fn checked(server: &Server) -> Result<Self, String> {
        let (secure_scheme, address) = server.parsed_address()?;
        let authority = server.authority.as_deref().map(parse_authority);
        let authority = authority.transpose()?.unwrap_or_else(|| address.clone());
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
                Some(name) => format!("{name} ({address})"),
                None => address.to_string(),
            },
            scheme: if secure { Scheme::HTTPS } else { Scheme::HTTP },
            #[cfg(feature = "tls")]
            tls: secure
                .then(|| super::tls::Tls::new(server, bare_host(&authority)))
                .transpose()?,
            address,
            authority,
            server: server.clone(),
        };
        endpoint.credentials()?;
        Ok(endpoint)
    }

    pub(crate) fn is_called(&self, name: &str) -> bool {
        self.server.name.as_deref() == Some(name)
            || self.server.address == name
            || self.address == name
    }

    pub(crate) fn host_and_port(&self) -> (&str, u16) {
        (
            bare_host(&self.address),
            self.address.port_u16().unwrap_or(DEFAULT_PORT),
        )
    }

    /// Where a method of the inference service is called.
    pub(super) fn uri(&self, method: &str) -> Uri {
        let path = format!("/inference.GRPCInferenceService/{method}");
        let path = PathAndQuery::try_from(path).expect("a method's name is a word");
        Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone())
            .path_and_query(path)
            .build()
            .expect("every part of the URI is given and valid")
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

    /// The headers of every call, with their secrets read afresh.
    pub(super) fn credentials(&self) -> Result<HeaderMap, String> {
        let mut headers = HeaderMap::new();
        if let Some(token) = &self.server.bearer_token {
            headers.insert(http::header::AUTHORIZATION, read_secret("Bearer ", token)?);
        }
        for (name, value) in &self.server.plain_headers {
            let (name, value) = plain_header(name, value)?;
            headers.append(name, value);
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

/// No error holds any part of the value.
fn read_secret(prefix: &str, secret: &Secret) -> Result<HeaderValue, String> {
    let (place, text) = match secret {
        Secret::File(path) => (
            format!("the file {}", path.display()),
            sonic_text::read_file(path, 1).map_err(|error| error.to_string()),
        ),
        Secret::Env(name) => (
            format!("the variable {name}"),
            std::env::var(name).map_err(|_| "it is not set, or is not text".to_owned()),
        ),
    };
    let text = text.map_err(|reason| format!("cannot read a secret from {place}: {reason}"))?;
    let text = sonic_text::unmarked(&text).trim();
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
    fn a_password_in_an_address_is_not_repeated() {
        let error = Endpoint::new(&Server::new("https://me:hunter2@gpu1"))
            .err()
            .unwrap();
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
