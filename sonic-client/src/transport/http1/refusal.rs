//! Reads a reply whose status is not a success.

use http::header::{CONTENT_TYPE, LOCATION};
use http::response::Parts;
use http::{StatusCode, Uri};
use serde_json::Value;

use crate::failure::{Failure, Fault, Pushback, Speaker};
use crate::settings::without_tokens;
use crate::transport::credentials::Credentials;

/// Redirects are among the failures. None is followed, so no header ever reaches another host.
pub(super) fn failure(head: &Parts, body: &[u8], uri: &Uri, credentials: &Credentials) -> Failure {
    let (speaker, words) = words(head, body);
    let mut failure = Failure::from_http_api(head.status, speaker, &credentials.hide_in(words));
    failure.pushback = Pushback::retry_after(&head.headers);
    if head.status.is_redirection() {
        let target = credentials.hide_in(redirect_target(head).unwrap_or_default());
        failure = failure.and(&format!("; the redirect{target} is not followed"));
    } else if failure.fault == Fault::NoRoute {
        failure = failure.and(&format!(" for {}", without_tokens(uri.path())));
    }
    credentials.excuse_if_stale(failure)
}

/// Inference servers explain themselves in JSON, whatever type they give it.
fn words(head: &Parts, body: &[u8]) -> (Speaker, String) {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    match json.get("error").or(json.get("detail")) {
        // A route that is unknown gets only the status's own name.
        Some(Value::String(text)) if Some(&**text) == head.status.canonical_reason() => {
            return (Speaker::Unknown, String::new());
        }
        Some(Value::String(text)) => return (Speaker::Server, text.clone()),
        Some(other) => return (Speaker::Server, other.to_string()),
        None => {}
    }
    let content = head.headers.get(CONTENT_TYPE);
    if content.is_some_and(|content| content.as_bytes().starts_with(b"text/html")) {
        return (Speaker::Unknown, String::new());
    }
    // With no workers, MLServer answers a model's exception with a traceback as plain text.
    let text = String::from_utf8_lossy(body);
    let last_line = text.trim().lines().next_back().unwrap_or_default();
    let speaker = if head.status == StatusCode::INTERNAL_SERVER_ERROR && !last_line.is_empty() {
        Speaker::Server
    } else {
        Speaker::Unknown
    };
    (speaker, last_line.to_owned())
}

/// The query and the user info may be secret.
fn redirect_target(head: &Parts) -> Option<String> {
    let location = head.headers.get(LOCATION)?.to_str().ok()?;
    let place = location.split(['?', '#']).next()?;
    (!place.contains('@')).then(|| format!(" to {}", without_tokens(place)))
}
