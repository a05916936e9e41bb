//! The server that runs inside the job.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use futures_util::future::BoxFuture;

use crate::{BoxError, Cores};

/// A server that the client starts on this machine if it needs one. `sonic-server` has one.
pub trait Fallback: Send + Sync + 'static {
    /// Makes `model` available over plain gRPC, and returns the address.
    ///
    /// The method may block, and may be called again for the same or another model.
    ///
    /// # Errors
    ///
    /// If the model cannot be served. The error should name the file and the reason.
    fn serve(&self, model: &str) -> Result<SocketAddr, BoxError>;

    /// Has the fallback compute on its program's cores. A call comes before `serve`, if at all.
    #[doc(hidden)]
    fn share_cores(&mut self, cores: &Cores) {
        _ = cores;
    }

    /// A way round the socket at which the fallback serves, if it is in this process.
    #[doc(hidden)]
    fn shortcut(&self) -> Option<Shortcut> {
        None
    }
}

/// Answers an encoded `ModelInferRequest` with the encoded response, or gRPC's code and message.
/// It takes the tensors uncopied.
pub type Shortcut = Arc<dyn Fn(&mut dyn Buf) -> BoxFuture<'static, Replied> + Send + Sync>;
type Replied = Result<Bytes, (i32, String)>;

/// What the [`Fallback`] does when servers are listed. With none, it serves everything.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FallbackPolicy {
    /// The fallback is not used.
    Never,
    /// The fallback serves the models that every server says it does not have.
    #[default]
    MissingModels,
    /// The fallback also takes over while all servers are down.
    TakeOver,
}

/// Whether a stand-in network, whose results are made up, may answer a client.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(hidden)]
pub enum StandIns {
    Allowed,
    /// Anywhere but in the place of a listed server, which a trial run is meant to try.
    UnlessSubstituted,
    #[default]
    Refused,
}
