//! How the protocol's messages reach a server.
//!
//! The rest of the client sees a [`Connection`], on which it calls a [`Method`], and for inference a
//! [`Stub`]. They take and give the protocol's messages, and only this module knows their encoding.

#[cfg(feature = "tls")]
mod certificates;
mod chunks;
mod compression;
mod connection;
mod credentials;
mod endpoint;
mod gather;
mod greeting;
mod grpc;
#[cfg(feature = "http")]
mod http1;
mod method;
mod socket;
mod stencil;
mod stub;
#[cfg(feature = "tls")]
mod tls;

use chunks::{Chunks, ChunksBuilder};
pub(crate) use connection::{Connection, Window};
pub(crate) use credentials::without_secrets;
pub(crate) use endpoint::Endpoint;
pub(crate) use grpc::Responses;
pub(crate) use method::Method;
pub(crate) use stencil::Stencil;
pub(crate) use stub::{Answer, Outgoing, Payload, Purpose, Stub, Terms};
