//! How many tasks a job has in flight.

use std::task::Poll;

use futures_util::stream::{self, FuturesOrdered, Stream, StreamExt};
use sonic_client::Client;
use sonic_client::untyped::Signature;

/// The most bytes of fixed-size tensors that the events in flight may hold.
const TENSOR_BUDGET: usize = 128 << 20;

/// How many tasks more are read while the servers have refused all so far.
const READ_AHEAD: usize = 1000;

pub(crate) struct Window {
    usual: usize,
    /// The width while the job looks for its first good event, without which it can reject none.
    pub(crate) widest: usize,
    client: Client,
}

impl Window {
    /// The window of a job whose events each push about one entry to each of `models`.
    pub(crate) fn new(client: &Client, models: &[&Signature], skips_bad_events: bool) -> Self {
        let event_bytes: usize = models.iter().copied().map(entry_bytes).sum();
        let fitting = (TENSOR_BUDGET / event_bytes.max(1)).max(2);
        let usual = client.useful_calls().min(fitting);
        let extra = if skips_bad_events { READ_AHEAD } else { 0 };
        let widest = usual.saturating_add(extra).min(fitting);
        Self {
            usual,
            widest,
            client: client.clone(),
        }
    }

    /// Runs as many of `tasks` at once as the window allows, and gives their outputs in order.
    pub(crate) fn run<F: Future>(
        &self,
        tasks: impl Stream<Item = F>,
    ) -> impl Stream<Item = F::Output> {
        let mut tasks = Box::pin(tasks.fuse());
        let mut requests_for_more =
            Box::pin(stream::repeat(()).then(|()| self.client.lacks_a_control()));
        let (mut running, mut width) = (FuturesOrdered::new(), self.usual);
        stream::poll_fn(move |context| {
            while width < self.widest && requests_for_more.poll_next_unpin(context).is_ready() {
                width = width.saturating_mul(2).min(self.widest);
            }
            while running.len() < width
                && let Poll::Ready(Some(task)) = tasks.poll_next_unpin(context)
            {
                running.push_back(task);
            }
            match running.poll_next_unpin(context) {
                Poll::Ready(None) if !tasks.is_done() => Poll::Pending,
                Poll::Ready(output) => {
                    width = self.usual;
                    Poll::Ready(output)
                }
                Poll::Pending => Poll::Pending,
            }
        })
    }
}

/// The bytes of one entry's tensors, if each dimension that varies is 1.
fn entry_bytes(model: &Signature) -> usize {
    let mut bytes = 0;
    for tensor in model.inputs.iter().chain(model.outputs) {
        let fixed = tensor.dims.iter().flat_map(|&dim| usize::try_from(dim));
        bytes += fixed.product::<usize>() * tensor.datatype.size().unwrap_or(1);
    }
    bytes
}
