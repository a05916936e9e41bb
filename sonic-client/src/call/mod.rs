//! The path of one call: entries, parts, requests, replies, outputs.
//!
//! A [`Part`] is entries of one shape that travel together, from one call or several. A request is
//! a part in one server's types and bytes.

mod assemble;
mod attempt;
mod batcher;
mod context;
mod control;
pub(crate) mod double;
mod entries;
mod experiment;
mod known_good;
mod options;
mod part;
mod probe;
mod race;
mod reply;
mod request;
mod responses;
mod send;
mod shared;
mod values;
mod vary;
mod whole;

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use futures_util::future::BoxFuture;
use futures_util::stream::{self, StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::Instrument;

use self::assemble::ReplyRows;
use self::batcher::Batches;
use self::context::Deadline;
pub(crate) use self::context::{CallContext, Home};
pub use self::entries::noting_entries;
use self::known_good::KnownGood;
pub use self::options::{CallOptions, Parameter};
pub(crate) use self::part::Part;
pub use self::responses::Flow;
use self::vary::SeenControls;
use crate::buffer::BufferPool;
use crate::check::version_order;
use crate::meters::CallMeters;
use crate::pool::{Pool, Router};
use crate::tensor::{InputBatch, OutputBatch};
use crate::{Attempt, CallError, Cause, Error, Result};

type Answering<'a> = BoxFuture<'a, Result<Vec<ReplyRows>>>;

/// Makes the calls of one model.
pub(crate) struct Caller {
    pub(crate) router: Arc<Router>,
    pool: Arc<Pool>,
    meters: CallMeters,
    buffers: Buffers,
    batches: Mutex<Batches>,
    known_good: KnownGood,
    seen: SeenControls,
    /// The smallest entry that has stayed too large, unless a larger has been answered since.
    smallest_oversized: AtomicUsize,
    /// How many steps of sequences have been answered.
    steps: AtomicU64,
}

/// A buffer pool for each use, so that a buffer that is taken already has the size that is needed.
struct Buffers {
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
            meters: CallMeters::new(&router.target.name),
            pool: Arc::clone(&router.pool),
            router,
            buffers: Buffers {
                inputs: pools(signature.inputs.len()),
                converted: pools(signature.inputs.len()),
                outputs: pools(signature.outputs.len()),
                requests: BufferPool::default(),
                replies: BufferPool::default(),
            },
            batches: Mutex::default(),
            known_good: KnownGood::default(),
            seen: SeenControls::default(),
            smallest_oversized: AtomicUsize::new(usize::MAX),
            steps: AtomicU64::new(0),
        }
    }

    pub(crate) fn new_batch(&self) -> InputBatch {
        let (signature, buffers) = (self.router.target.signature, &self.buffers.inputs);
        InputBatch(OutputBatch::new(signature, signature.inputs, buffers))
    }

    /// Calls a plain model. `versions` gets each version that has answered.
    pub(crate) async fn call(
        self: &Arc<Self>,
        batch: InputBatch,
        context: CallContext,
        versions: Option<&mut Vec<String>>,
    ) -> Result<OutputBatch> {
        let started = Instant::now();
        let entries = batch.len();
        let span = tracing::debug_span!("call", model = self.router.target.name, entries);
        let mut parts = Part::by_shape(batch, &context)?;
        let answers = match parts.len() {
            // Triton never answers some empty batches.
            0 => Ok(Vec::new()),
            1 => {
                let submitted = pin!(self.submit(parts.swap_remove(0)));
                submitted.instrument(span).await
            }
            _ => {
                let submitted = self.each(parts, |caller, part| Box::pin(caller.submit(part)));
                submitted.instrument(span).await
            }
        };
        if let (Some(versions), Ok(answers)) = (versions, &answers) {
            let answered = answers.iter().filter_map(|own| own.reply.version());
            versions.extend(answered.map(str::to_owned));
            versions.sort_by_key(|version| version_order(version));
            versions.dedup();
        }
        let outputs = answers.and_then(|answers| self.assemble(answers, entries));
        self.count(outputs, entries, started)
    }

    /// Counts a call that has ended with `result`, and passes that on.
    fn count<T>(&self, result: Result<T>, entries: usize, started: Instant) -> Result<T> {
        let answer = result.inspect_err(|error| {
            self.meters.failures.increment(1);
            if matches!(error, Error::Call(call) if call.cause() == Cause::TimedOut) {
                self.router.suspect_connections();
            }
        })?;
        let mut stats = self.pool.stats.lock();
        stats.events += 1;
        if entries > 0 {
            let took = started.elapsed();
            stats.record_latency(took);
            self.meters.duration.record(took);
            entries::note();
        }
        Ok(answer)
    }

    /// Sends a part with those of other events if the settings allow it, and otherwise alone.
    async fn submit(self: &Arc<Self>, part: Part) -> Result<Vec<ReplyRows>> {
        let deadline = part.context.deadline;
        if self.pool.settings.batch_size > 1
            && !deadline.is_some_and(Deadline::has_passed)
            && let Some(merged) = self.merge(&part)
        {
            let outcome = match deadline {
                None => merged.await,
                Some(deadline) => {
                    let waiting = self.pool.executor.until(Some(deadline.at), merged);
                    let late = || self.error(deadline.in_the_client());
                    Box::pin(waiting).await.ok_or_else(late)?
                }
            };
            if let Ok(result) = outcome {
                return Ok(result?);
            }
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
        Box::pin(steps.buffer_unordered(self.pool.capacity()).try_concat())
    }

    fn send_all(self: &Arc<Self>, parts: Vec<Part>) -> Answering<'_> {
        self.each(parts, |caller, part| Box::pin(caller.send(part)))
    }

    /// The error of a call that ends with its only `attempt`.
    pub(crate) fn error(&self, attempt: Attempt) -> CallError {
        CallError::new(&self.router.target.name, [attempt])
    }
}
