//! A server's settings, checked and ready for connecting.

use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderValue};

use crate::fallback::Shortcut;
use crate::settings::secret::{HIDDEN, is_credential};
use crate::settings::{HeaderContent, header_name, plain_header, without_tokens};
use crate::{Protocol, Result, Secret, Server};

pub(crate) struct Endpoint {
    /// How messages refer to the server.
    pub(crate) label: String,
    pub(super) protocol: Protocol,
    /// What stands before the paths of the HTTP API.
    pub(crate) path: String,
    pub(super) scheme: Scheme,
    address: Authority,
    /// What requests and TLS call the server: its address, unless the settings say otherwise.
    pub(super) authority: Authority,
    #[cfg(feature = "tls")]
    pub(super) tls: Option<super::tls::Tls>,
    server: Server,
    /// What takes the requests for inference, if they need no socket.
    pub(crate) shortcut: Option<Shortcut>,
}

impl Endpoint {
    pub(crate) fn new(server: &Server) -> Result<Self> {
        Self::checked(server).map_err(|problem| server.invalid(&problem))
    }

    fn checked(server: &Server) -> Result<Self, String> {
        let address = server.parsed_address()?;
        let authority = server.parsed_authority()?.unwrap_or(address.clone());
        let secure = server.uses_tls();
        if secure && cfg!(not(feature = "tls")) {
            return Err("TLS needs the `tls` feature of sonic-runtime".to_owned());
        }
        let (protocol, path) = server.protocol_and_path()?;
        if protocol == Protocol::Http && cfg!(not(feature = "http")) {
            return Err("HTTP needs the `http` feature of sonic-runtime".to_owned());
        }
        let place = format!("{address}{}", without_tokens(path).replace(HIDDEN, "/…"));
        let endpoint = Self {
            label: match &server.name {
                Some(name) => format!("{name} ({place})"),
                None => place,
            },
            protocol,
            path: path.to_owned(),
            scheme: if secure { Scheme::HTTPS } else { Scheme::HTTP },
            #[cfg(feature = "tls")]
            tls: secure
                .then(|| super::tls::Tls::new(server, bare_host(&authority)))
                .transpose()?,
            address,
            authority,
            server: server.clone(),
            shortcut: None,
        };
        let credentials = endpoint.credentials()?;
        if let Some((name, _)) = credentials.iter().find(|(_, value)| value.is_sensitive()) {
            server.admit_secret(name.as_str())?;
        }
        Ok(endpoint)
    }

    pub(crate) fn host_and_port(&self) -> (&str, u16) {
        let port = self
            .address
            .port_u16()
            .expect("an address is given its port");
        (bare_host(&self.address), port)
    }

    pub(super) fn uses_tls(&self) -> bool {
        self.scheme == Scheme::HTTPS
    }

    /// An ingress may match the header as text, so a scheme's own port is left out, as browsers do.
    pub(super) fn host_header(&self) -> HeaderValue {
        let usual = if self.uses_tls() { 443 } else { 80 };
        let host = match self.authority.port_u16() {
            Some(port) if port == usual => self.authority.host(),
            _ => self.authority.as_str(),
        };
        HeaderValue::from_str(host).expect("an authority is printable")
    }

    /// A server that dislikes how it is spoken to just hangs up, which looks like an outage.
    pub(crate) fn first_contact_hint(&self) -> &'static str {
        if !self.uses_tls() {
            " (is this its port for our `protocol`, and does it need `use_ssl`?)"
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
        // Under one name, plain values are sent before secret ones.
        let mut listed: Vec<_> = self.server.headers.iter().collect();
        listed.sort_by_key(|(_, value)| matches!(value, HeaderContent::Secret(_)));
        for (name, value) in listed {
            let (name, value) = match value {
                HeaderContent::Plain(text) => plain_header(name, &text.0)?,
                HeaderContent::Secret(secret) => (header_name(name)?, read_secret("", secret)?),
            };
            headers.append(name, value);
        }
        Ok(headers)
    }

    /// Takes out a call's own secrets unless they may go here. A call with one is refused if a
    /// listed server may not have it, so this is for the local fallback, which needs none.
    pub(super) fn withhold_secrets(&self, headers: &mut HeaderMap) {
        let withheld: Vec<_> = (headers.iter())
            .filter(|&(name, value)| value.is_sensitive() && is_credential((name, value)))
            .filter(|(name, _)| self.server.admit_secret(name.as_str()).is_err())
            .map(|(name, _)| name.clone())
            .collect();
        for name in withheld {
            headers.remove(name);
        }
    }
}

fn bare_host(authority: &Authority) -> &str {
    authority.host().trim_matches(['[', ']'])
}

/// No error holds any part of the value.
fn read_secret(prefix: &str, secret: &Secret) -> Result<HeaderValue, String> {
    let place = secret.place();
    let text = match secret {
        Secret::File(path) => sonic_text::read_file(path, 1).map_err(|error| error.to_string()),
        Secret::Env(name) => {
            std::env::var(name).map_err(|_| "it is not set, or is not text".to_owned())
        }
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
