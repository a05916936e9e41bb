//! gRPC over HTTP/2, built on h2.
//!
//! We write our own frames, because tonic's codec would copy the tensors and its channel would add
//! a hop between tasks. Every method takes the same path, so a status means the same on all.

mod call;
mod channel;
mod contents;
mod framing;
mod headers;
mod inference;
mod shortcut;

pub(super) use channel::Channel;
pub(super) use headers::{mark_as_retry, request_headers};
pub(crate) use inference::Responses;
pub(super) use inference::{decode, encode};
pub(super) use shortcut::infer_by;
