//! gRPC over HTTP/2, built on h2.
//!
//! We write our own frames, because tonic's codec would copy the tensors and its channel would add
//! a hop between tasks. Every method takes the same path, so a status means the same on all.

mod call;
#[cfg(feature = "tls")]
mod certificates;
mod chunks;
mod compression;
mod connection;
mod endpoint;
mod framing;
mod headers;
mod stencil;
#[cfg(feature = "tls")]
mod tls;

pub(crate) use call::Body;
pub(crate) use chunks::{Chunks, ChunksBuilder};
pub(crate) use connection::{Connection, Window};
pub(crate) use endpoint::Endpoint;
pub(crate) use framing::frame;
pub(crate) use headers::{mark_as_retry, request_headers, without_secrets};
pub(crate) use stencil::Stencil;
