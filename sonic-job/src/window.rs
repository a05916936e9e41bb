//! How many tasks a job has in flight.

use std::collections::VecDeque;
use std::task::Poll;

use futures_util::stream::{self, FuturesOrdered, Stream, StreamExt};
use sonic_client::untyped::Signature;
use sonic_client::{Client, Cores};

/// The most bytes that the events in flight may hold.
const BUDGET: usize = 128 << 20;

/// The bytes of events that stand for one request, if they share requests. With more, they would
/// only leave the cache while they wait.
const REQUEST_BYTES: usize = 256 << 10;

/// About what an event in flight takes beside its fixed-size tensors, its result included.
const EVENT_BYTES: usize = 1 << 10;

/// How many tasks more are read while the servers have refused all so far.
const READ_AHEAD: usize = 1000;

pub(crate) struct Window {
    usual: usize,
    /// The width while the job looks for its first good event, without which it can reject none.
    widest: usize,
    /// No task is added to so many events.
    fitting: usize,
    /// Nor is one added to so many for each request that the width allows, once every core has work.
    per_request: usize,
    /// So many tasks give each core one to work on, and one that waits.
    for_all_cores: usize,
    client: Client,
}

impl Window {
    /// The window of a job whose events each push about one entry to each of `models`.
    pub(crate) fn new(
        client: &Client,
        models: &[&Signature],
        skips_bad_events: bool,
        cores: &Cores,
    ) -> Self {
        let tensor_bytes = models.iter().copied().map(entry_bytes);
        let event_bytes = tensor_bytes.fold(EVENT_BYTES, usize::saturating_add);
        let usual = client.useful_calls();
        let extra = if skips_bad_events { READ_AHEAD } else { 0 };
        Self {
            usual,
            widest: usual.saturating_add(extra),
            fitting: (BUDGET / event_bytes).max(2),
            per_request: (REQUEST_BYTES / event_bytes).max(1),
            for_all_cores: 2 * cores.count().get(),
            client: client.clone(),
        }
    }

    /// About the most events that are in flight at once. It is no less than one task has.
    pub(crate) fn most_events(&self, per_task: usize) -> usize {
        (self.widest.saturating_mul(per_task).min(self.fitting)).max(per_task)
    }

    /// Runs as many of `tasks` at once as the window allows, and gives their outputs in order. Each
    /// comes with its number of events.
    pub(crate) fn run<F: Future>(
        &self,
        tasks: impl Stream<Item = (usize, F)>,
    ) -> impl Stream<Item = F::Output> {
        let mut tasks = Box::pin(tasks.fuse());
        let mut requests_for_more =
            Box::pin(stream::repeat(()).then(|()| self.client.lacks_a_control()));
        let (mut running, mut width) = (FuturesOrdered::new(), self.usual);
        let (mut sizes, mut events) = (VecDeque::new(), 0);
        stream::poll_fn(move |context| {
            while width < self.widest && requests_for_more.poll_next_unpin(context).is_ready() {
                width = width.saturating_mul(2).min(self.widest);
            }
            while running.len() < width
                && events < self.fitting
                && (running.len() < self.for_all_cores
                    || events < width.saturating_mul(self.per_request))
                && let Poll::Ready(Some((size, task))) = tasks.poll_next_unpin(context)
            {
                running.push_back(task);
                sizes.push_back(size);
                events += size;
            }
            match running.poll_next_unpin(context) {
                Poll::Ready(None) if !tasks.is_done() => Poll::Pending,
                Poll::Ready(output) => {
                    width = self.usual;
                    events -= sizes.pop_front().unwrap_or(0);
                    Poll::Ready(output)
                }
                Poll::Pending => Poll::Pending,
            }
        })
    }
}

/// The bytes of one entry's tensors, if each dimension that varies is 1.
pub(crate) fn entry_bytes(model: &Signature) -> usize {
    let mut bytes = 0;
    for tensor in model.inputs.iter().chain(model.outputs) {
        let fixed = tensor.dims.iter().flat_map(|&dim| usize::try_from(dim));
        bytes += fixed.product::<usize>() * tensor.datatype.size().unwrap_or(1);
    }
    bytes
}
