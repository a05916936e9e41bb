//! The protocol's HTTP API, over HTTP/1.1 on hyper.

mod client;
mod config;
mod dialect;
mod refusal;
mod reply;
mod request;
mod routes;
mod sockets;
mod values;

use http::HeaderName;

pub(super) use client::Client;
pub(super) use dialect::Dialect;
pub(super) use reply::decode;
pub(super) use request::{binary_head, encode_binary, encode_json};
pub(crate) use routes::Route;

/// The length of the JSON in a body that has binary tensors behind it, before any compression.
const JSON_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");
