//! How many tasks a job has in flight.

use std::task::Poll;

use futures_util::stream::{self, FuturesOrdered, Stream, StreamExt};

use sonic_client::Client;

/// How many tasks more are read while the servers have refused all so far.
const READ_AHEAD: usize = 1000;

#[derive(Clone)]
pub(crate) struct Window {
    usual: usize,
    /// While the job looks for its first good event, without which it can reject none.
    pub(crate) widest: usize,
    client: Client,
}

impl Window {
    /// Memory allows for `fitting` tasks.
    pub(crate) fn new(client: &Client, fitting: usize, skips_bad_events: bool) -> Self {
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
