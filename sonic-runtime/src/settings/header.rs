//! Checks the headers that users write out.

use http::{HeaderName, HeaderValue};

/// HTTP/2 forbids these or gives them a meaning. The last can crash Triton.
const RESERVED: [&str; 10] = [
    "connection",
    "content-length",
    "content-type",
    "host",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
    "triton_grpc_error",
];

/// No error holds any part of the value.
pub(crate) fn plain_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let is_legal = |letter: u8| letter.is_ascii_alphanumeric() || b"-_.".contains(&letter);
    let parsed = HeaderName::try_from(name).ok();
    let Some(name) = parsed.filter(|_| name.bytes().all(is_legal)) else {
        return Err(format!("{name:?} is not a header name"));
    };
    if name.as_str().starts_with("grpc-") || RESERVED.contains(&name.as_str()) {
        return Err(format!("the header `{name}` is the protocol's own"));
    }
    let is_base64 = |letter: u8| letter.is_ascii_alphanumeric() || b"+/".contains(&letter);
    let digits = value.trim_end_matches('=');
    if name.as_str().ends_with("-bin") && (digits.len() % 4 == 1 || !digits.bytes().all(is_base64))
    {
        return Err(format!("the header `{name}` must be base64"));
    }
    let is_printable = value.bytes().all(|letter| (b' '..=b'~').contains(&letter));
    match HeaderValue::try_from(value.trim()) {
        Ok(value) if is_printable => Ok((name, value)),
        _ => Err(format!("the header `{name}` must be printable ASCII")),
    }
}
