//! Lets a job see the tensors of each call.

use futures_util::future::BoxFuture;

use crate::Result;
use crate::model::{InputBatch, OutputBatch};

pub(crate) trait Observer: Send + Sync {
    /// Gets a copy of the inputs of a call that has been answered. An error fails that call.
    fn observe<'a>(
        &'a self,
        inputs: InputBatch,
        outputs: &'a OutputBatch,
    ) -> BoxFuture<'a, Result<()>>;
}
