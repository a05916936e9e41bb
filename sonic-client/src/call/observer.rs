//! Lets a job see the tensors of each call.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::Terms;
use crate::Result;
use crate::model::{InputBatch, OutputBatch};

pub(crate) trait Observer: Send + Sync {
    /// Gets a copy of the inputs of a call that has been answered. An error fails that call.
    fn observe<'a>(
        &'a self,
        inputs: InputBatch,
        terms: Option<Arc<Terms>>,
        outputs: &'a OutputBatch,
    ) -> BoxFuture<'a, Result<()>>;
}
