//! The headers that a connection adds to every request.

use std::sync::Arc;

use http::header::USER_AGENT;
use http::{HeaderMap, HeaderName, HeaderValue};

use super::Endpoint;
use crate::failure::{Failure, Fault, Reach};
use crate::settings::secret::HIDDEN;

/// A server's headers, with its secrets as they were when the connection was made.
pub(super) struct Credentials {
    pub(super) endpoint: Arc<Endpoint>,
    headers: HeaderMap,
}

impl Credentials {
    pub(super) fn read(endpoint: &Arc<Endpoint>) -> Result<Self, Failure> {
        let denied = |problem| Failure::new(Fault::Denied, problem).reached(Reach::Undelivered);
        Ok(Self {
            headers: endpoint.credentials().map_err(denied)?,
            endpoint: Arc::clone(endpoint),
        })
    }

    pub(super) fn add_to(&self, headers: &mut HeaderMap) {
        self.endpoint.withhold_secrets(headers);
        for name in self.headers.keys() {
            if name == USER_AGENT {
                headers.remove(name);
            }
            // A call's own header stands in place of the server's.
            if !headers.contains_key(name) {
                for value in self.headers.get_all(name) {
                    headers.append(name, value.clone());
                }
            }
        }
    }

    pub(super) fn hide_in(&self, message: String) -> String {
        without_secrets(message, &self.headers)
    }

    /// A refusal means little if the secrets have been replaced since they were read.
    pub(super) fn excuse_if_stale(&self, mut failure: Failure) -> Failure {
        let renewed = |current| current != self.headers;
        if failure.fault == Fault::Denied && self.endpoint.credentials().is_ok_and(renewed) {
            (failure.fault, failure.reach) = (Fault::StaleSecret, Reach::Undelivered);
        }
        failure
    }
}

/// Some proxies quote the token that they refuse.
pub(crate) fn without_secrets<'a>(
    mut message: String,
    headers: impl IntoIterator<Item = (&'a HeaderName, &'a HeaderValue)>,
) -> String {
    let values = headers.into_iter().map(|(_, value)| value);
    let values = values.filter(|value| value.is_sensitive());
    for value in values.filter_map(|value| value.to_str().ok()) {
        let secret = value.strip_prefix("Bearer ").unwrap_or(value);
        if !secret.is_empty() {
            message = message.replace(secret, HIDDEN);
        }
    }
    message
}
