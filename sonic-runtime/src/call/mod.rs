//! The path of one call: entries, parts, requests, replies, outputs.

mod assemble;
mod attempt;
mod batcher;
mod part;
mod reply;
mod request;

use std::sync::Arc;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use tokio::time::Instant;
use tracing::Instrument;

use self::assemble::Piece;
use self::batcher::Batcher;
use self::part::Part;
use self::request::Request;
use crate::Result;
use crate::buffer::BufferPool;
use crate::model::{InputBatch, OutputBatch};
use crate::pool::{History, Router, backoff};

type Answering<'a> = BoxFuture<'a, Result<Vec<Piece>>>;

/// Makes the calls of one model.
pub(crate) struct Caller {
    pub(crate) router: Arc<Router>,
    pools: Pools,
    batcher: Batcher,
}

/// One pool for each use, so that a buffer that is taken already has the size that is needed.
struct Pools {
    inputs: Vec<BufferPool>,
    converted: Vec<BufferPool>,
    outputs: Vec<BufferPool>,
    requests: BufferPool,
    replies: BufferPool,
}

impl Caller {
    pub(crate) fn new(router: Arc<Router>) -> Self {
        let signature = router.target.signature;
        let pools = |count| (0..count).map(|_| BufferPool::default()).collect();
        Self {
            router,
            pools: Pools {
                inputs: pools(signature.inputs.len()),
                converted: pools(signature.inputs.len()),
                outputs: pools(signature.outputs.len()),
                requests: BufferPool::default(),
                replies: BufferPool::default(),
            },
            batcher: Batcher::default(),
        }
    }

    pub(crate) fn new_batch(&self) -> InputBatch {
        InputBatch::new(self.router.target.signature, &self.pools.inputs)
    }

    pub(crate) async fn call(self: &Arc<Self>, batch: InputBatch) -> Result<OutputBatch> {
        let started = Instant::now();
        let entries = batch.len();
        let span = tracing::debug_span!("call", model = self.router.target.name, entries);
        let mut parts = Part::by_shape(batch)?;
        let pieces = match parts.len() {
            // Triton never answers some empty batches.
            0 => Vec::new(),
            1 => self.submit(parts.swap_remove(0)).instrument(span).await?,
            _ => {
                self.each(parts, |caller, part| Box::pin(caller.submit(part)))
                    .instrument(span)
                    .await?
            }
        };
        let outputs = self.assemble(pieces, entries)?;

        let mut stats = self.router.shared.stats.lock();
        stats.events += 1;
        if entries > 0 {
            stats.record_latency(started.elapsed());
        }
        Ok(outputs)
    }

    /// Sends a part with those of other events if the settings allow it, and otherwise alone.
    async fn submit(self: &Arc<Self>, part: Part) -> Result<Vec<Piece>> {
        if let Some(merged) = self.merge(&part)
            && let Ok(Some(result)) = merged.await
        {
            return Ok(result?);
        }
        // Boxed, so that the many calls that only wait for a batch stay small.
        Box::pin(self.send(part)).await
    }

    /// Runs `step` on all parts, as many at once as the servers can take.
    fn each<'a>(
        self: &'a Arc<Self>,
        parts: Vec<Part>,
        step: fn(&'a Arc<Self>, Part) -> Answering<'a>,
    ) -> Answering<'a> {
        let steps = stream::iter(parts).map(move |part| step(self, part));
        Box::pin(
            steps
                .buffer_unordered(self.router.shared.capacity())
                .try_concat(),
        )
    }

    fn send_all(self: &Arc<Self>, parts: Vec<Part>) -> Answering<'_> {
        self.each(parts, |caller, part| Box::pin(caller.send(part)))
    }

    /// Tries servers until one answers, or the retry policy gives up.
    async fn send(self: &Arc<Self>, part: Part) -> Result<Vec<Piece>> {
        let router = &self.router;
        let (shared, model) = (&router.shared, &router.target.name);
        let settings = &shared.settings;
        let mut request = Request::new(part);
        let mut history = History::default();
        loop {
            let waiting_since = Instant::now();
            let lease = match router.lease(history.last_server()).await {
                Ok(lease) => lease,
                Err(attempts) => {
                    history.record(attempts, model, router.servers(), settings)?;
                    shared.stats.lock().retries += 1;
                    continue;
                }
            };
            let queued = waiting_since.elapsed();

            // Limits and converters differ between servers, so this waits until one is chosen.
            if let Some(smaller) = request
                .part
                .split(&lease.session.plan, settings.max_request_bytes)?
            {
                drop((lease, request));
                return self.send_all(smaller).await;
            }
            request.convert(
                &lease.session.plan,
                &self.pools.converted,
                settings.strict_conversion,
            )?;

            let sent_at = Instant::now();
            let mut failure = match self.attempt(&lease.session, &mut request).await {
                Ok(reply) => {
                    router.report_success(&lease);
                    request.record_losses(&lease.session.plan, &shared.stats);
                    return Ok(Piece::cut(&request.part, reply));
                }
                Err(failure) => failure,
            };
            let attempt = router.report_failure(&lease, &mut failure, queued, sent_at.elapsed());
            drop(lease);
            tracing::debug!("an attempt failed on {attempt}");
            if failure.misdelivered && history.may_redeliver() {
                continue;
            }
            if failure.cause.spares_the_server() && failure.cause.is_lasting() {
                // A broken server answers fastest, and would otherwise condemn most events.
                let ask_another = !failure.blames_the_data
                    && router.has_other_than(&attempt.server)
                    && history.may_ask_another();
                if !ask_another {
                    return Err(history.give_up(Some(attempt), model).into());
                }
            }
            // A server that went down sets the pace itself, through its checks.
            let must_pause = failure.cause.spares_the_server()
                && (history.tries() > 0 || !router.has_other_than(&attempt.server));
            history.record([attempt], model, router.servers(), settings)?;
            shared.stats.lock().retries += 1;
            if must_pause {
                let pause = backoff(history.tries() + 1, settings.max_backoff, fastrand::f64());
                shared.executor.sleep(pause).await;
            }
        }
    }
}
