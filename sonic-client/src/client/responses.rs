//! The responses of a decoupled model, in its own types.

use std::fmt;
use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::stream::{BoxStream, FusedStream, Stream, StreamExt};

use crate::call::Flow;
use crate::tensor::OutputBatch;
use crate::{AnyModel, Result};

/// A `Stream` of a decoupled model's responses to one request. An error is its last item.
///
/// The server can send only 256 KiB more than has been read. Dropping the stream cancels the
/// request. Until then it counts among the server's `max_in_flight`.
#[must_use = "dropping the responses cancels the request"]
pub struct Responses<'a, M> {
    /// `None` once the responses have ended, which frees the request's place.
    outputs: Option<BoxStream<'a, Result<OutputBatch>>>,
    version: Option<String>,
    model: PhantomData<fn() -> M>,
}

impl<'a, M: AnyModel> Responses<'a, M> {
    pub(super) fn new(Flow { outputs, version }: Flow<'a>) -> Self {
        Self {
            outputs: Some(outputs),
            version,
            model: PhantomData,
        }
    }

    /// The next response, or `None` after the last. Dropping the future loses none.
    ///
    /// # Errors
    ///
    /// If the model or its server fails, or the next response takes longer than `timeout`.
    pub async fn recv(&mut self) -> Result<Option<M::Outputs>> {
        self.next().await.transpose()
    }

    /// The version of the model that answers, unless the server knows no versions.
    #[must_use]
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }
}

impl<M: AnyModel> Stream for Responses<'_, M> {
    type Item = Result<M::Outputs>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let Some(outputs) = &mut self.outputs else {
            return Poll::Ready(None);
        };
        let next = ready!(outputs.poll_next_unpin(context));
        if !matches!(next, Some(Ok(_))) {
            self.outputs = None;
        }
        Poll::Ready(next.map(|next| next.map(M::wrap_outputs)))
    }
}

impl<M: AnyModel> FusedStream for Responses<'_, M> {
    fn is_terminated(&self) -> bool {
        self.outputs.is_none()
    }
}

impl<M> fmt::Debug for Responses<'_, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responses")
            .field("version", &self.version)
            .finish_non_exhaustive()
    }
}
