//! Lets a program see the tensors of each call.

use futures_util::future::BoxFuture;

use crate::tensor::{InputBatch, OutputBatch};
use crate::{CallOptions, Result};

/// Sees the calls of a plain model, once it is given to [`Model::observe`](super::Model::observe).
pub trait Observer: Send + Sync {
    /// Gets a copy of the inputs of a call that has been answered. An error fails that call.
    fn observe<'a>(
        &'a self,
        inputs: InputBatch,
        options: Option<&'a CallOptions>,
        outputs: &'a OutputBatch,
    ) -> BoxFuture<'a, Result<()>>;
}
