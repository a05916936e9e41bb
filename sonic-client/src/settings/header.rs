//! Checks the headers that users write out.

use http::{HeaderName, HeaderValue};

use super::secret::{Opaque, Secret, is_credential, without_tokens};

/// One of the protocols forbids these or gives them a meaning. The last can crash Triton.
const RESERVED: [&str; 12] = [
    "connection",
    "content-encoding",
    "content-length",
    "content-type",
    "host",
    "inference-header-content-length",
    "keep-alive",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
    "triton_grpc_error",
];

/// The value of a header that goes with every call to a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum HeaderContent {
    Plain(Opaque<String>),
    Secret(Secret),
}

/// Text that is no name may be a whole header, so the error repeats it only if it has no value.
pub(crate) fn header_name(name: &str) -> Result<HeaderName, String> {
    let is_legal = |letter: u8| letter.is_ascii_alphanumeric() || b"-_.".contains(&letter);
    let parsed = HeaderName::try_from(name).ok();
    parsed
        .filter(|_| name.bytes().all(is_legal))
        .ok_or_else(|| match name.split_once([':', '=']) {
            Some(_) => "a header's name and its value must be given apart".to_owned(),
            None => format!("{:?} is not a header name", without_tokens(name)),
        })
}

/// No error holds any part of the value. One that is a credential is marked as sensitive.
pub(crate) fn plain_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), String> {
    let name = header_name(name)?;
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
        Ok(mut value) if is_printable => {
            value.set_sensitive(is_credential((&name, &value)));
            Ok((name, value))
        }
        _ => Err(format!("the header `{name}` must be printable ASCII")),
    }
}
