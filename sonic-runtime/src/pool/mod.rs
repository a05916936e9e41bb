//! The servers that all models share, and each model's choice among them.

mod peer;
mod retry;
mod route;
mod router;
mod session;
mod start;

pub(crate) use peer::Peer;
pub(crate) use retry::{History, backoff};
pub(crate) use router::Router;
pub(crate) use session::Session;
pub(crate) use start::first_offer;
