//! The headers of a gRPC request, and the status in those of its reply.

use std::time::Duration;

use http::header::{CONTENT_TYPE, TE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode;

use crate::Compression;
use crate::failure::{Code, Pushback};

const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
const TIMEOUT: HeaderName = HeaderName::from_static("grpc-timeout");
const ENCODING: HeaderName = HeaderName::from_static("grpc-encoding");
const ACCEPT_ENCODING: HeaderName = HeaderName::from_static("grpc-accept-encoding");
const PUSHBACK: HeaderName = HeaderName::from_static("grpc-retry-pushback-ms");
const PREVIOUS_ATTEMPTS: HeaderName = HeaderName::from_static("grpc-previous-rpc-attempts");
const RATE_LIMITED: HeaderName = HeaderName::from_static("x-envoy-ratelimited");

const GRPC: &str = "application/grpc";
const AGENT: &str = concat!("grpc-rust-sonic/", env!("CARGO_PKG_VERSION"));

/// The headers are in the order that the protocol asks for. A `timeout` of zero is none.
pub(crate) fn request_headers(timeout: Duration, compression: Compression) -> HeaderMap {
    let mut headers = HeaderMap::new();
    if let Some(timeout) = timeout_value(timeout) {
        headers.insert(TIMEOUT, timeout);
    }
    headers.insert(TE, HeaderValue::from_static("trailers"));
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(GRPC));
    if let Some(encoding) = compression.encoding() {
        headers.insert(ENCODING, HeaderValue::from_static(encoding));
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(encoding));
    }
    headers.insert(USER_AGENT, HeaderValue::from_static(AGENT));
    headers
}

/// Tells the server how many tries came before this one.
pub(crate) fn mark_as_retry(headers: &mut HeaderMap, earlier_tries: u32) {
    headers.insert(PREVIOUS_ATTEMPTS, earlier_tries.into());
}

/// The timeout rounded up, in the finest unit that takes at most the 8 digits that are allowed.
fn timeout_value(timeout: Duration) -> Option<HeaderValue> {
    let units = [('m', 1), ('S', 1000), ('M', 60_000), ('H', 3_600_000)];
    let (count, unit) = units
        .into_iter()
        .map(|(unit, milliseconds)| (timeout.as_nanos().div_ceil(milliseconds * 1_000_000), unit))
        .find(|(count, _)| (1..100_000_000).contains(count))?;
    HeaderValue::try_from(format!("{count}{unit}")).ok()
}

pub(super) fn code(headers: &HeaderMap) -> Option<Code> {
    Some(Code::parse(headers.get(STATUS)?.as_bytes()))
}

/// A message that is badly encoded keeps all that can be read of it.
pub(super) fn message(headers: &HeaderMap) -> String {
    let encoded = headers.get(MESSAGE).map_or(&[][..], HeaderValue::as_bytes);
    percent_decode(encoded).decode_utf8_lossy().into_owned()
}

/// gRPC's pushback, where any value but a number means "never", or a proxy's `retry-after`.
pub(super) fn pushback(headers: &HeaderMap) -> Option<Pushback> {
    let number = |value: &HeaderValue| value.to_str().ok()?.parse().ok();
    match headers.get(PUSHBACK).map(number) {
        Some(Some(milliseconds)) => Some(Pushback::After(Duration::from_millis(milliseconds))),
        Some(None) => Some(Pushback::Never),
        None => Pushback::retry_after(headers),
    }
}

/// Envoy marks the refusals of its global rate limit, which have no message.
pub(super) fn says_rate_limited(headers: &HeaderMap) -> bool {
    headers.contains_key(RATE_LIMITED)
}

pub(super) fn encoding(headers: &HeaderMap) -> Option<Compression> {
    Compression::named(headers.get(ENCODING)?)
}

/// The reply's content type, if it has one that is not gRPC's.
pub(super) fn foreign_content_type(headers: &HeaderMap) -> Option<String> {
    let value = headers.get(CONTENT_TYPE)?.as_bytes();
    let is_grpc = (value.strip_prefix(GRPC.as_bytes()))
        .is_some_and(|rest| matches!(rest, [] | [b'+' | b';', ..]));
    (!is_grpc).then(|| String::from_utf8_lossy(value).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_timeout_of_any_length_has_at_most_eight_digits() {
        for (timeout, expected) in [
            (Duration::ZERO, None),
            (Duration::from_nanos(1), Some("1m")),
            (Duration::from_mins(5), Some("300000m")),
            (Duration::from_hours(48), Some("172800S")),
            (Duration::from_mins(100_000_000), Some("1666667H")),
            (Duration::MAX, None),
        ] {
            assert_eq!(
                timeout_value(timeout),
                expected.map(HeaderValue::from_static)
            );
        }
    }
}
