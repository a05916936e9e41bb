//! One connection type, built on h2.
//!
//! tonic's stubs run over it for every call but `ModelInfer`. That one writes its own gRPC frame,
//! because tonic's codec would copy the tensors and its channel would add a hop between tasks.

mod chunks;
mod compression;
mod connection;
mod endpoint;
mod infer;
mod stubs;
#[cfg(feature = "tls")]
mod tls;

pub(crate) use chunks::{Chunks, ChunksBuilder};
pub(crate) use connection::Connection;
pub(crate) use endpoint::Endpoint;
pub(crate) use infer::{frame, infer_headers};
#[cfg(feature = "tls")]
pub(crate) use tls::is_refusal as is_tls_refusal;

#[cfg(not(feature = "tls"))]
pub(crate) fn is_tls_refusal(_: &std::io::Error) -> bool {
    false
}
