//! What one version of a model has done so far.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use parking_lot::Mutex;
use sonic_client::convert::Losses;
use sonic_proto::inference::{InferStatistics, ModelStatistics, StatisticDuration};

use crate::tensor::Tensor;

#[derive(Debug)]
pub(crate) struct Statistics {
    totals: Mutex<ModelStatistics>,
    /// The tensors whose losses have been reported.
    warned: Mutex<BTreeSet<String>>,
}

impl Statistics {
    pub(crate) fn new(model: &str, version: i64) -> Self {
        Self {
            totals: Mutex::new(ModelStatistics {
                name: model.to_owned(),
                version: version.to_string(),
                inference_stats: Some(InferStatistics::default()),
                ..ModelStatistics::default()
            }),
            warned: Mutex::default(),
        }
    }

    /// Counts a request that was `waiting` for a thread, and in which the network was `computing`.
    pub(crate) fn record_success(
        &self,
        batch: usize,
        waiting: Range<Instant>,
        computing: Range<Instant>,
    ) {
        self.record(batch, |stages| {
            add(&mut stages.success, waiting.start.elapsed());
            add(&mut stages.queue, waiting.end - waiting.start);
            add(&mut stages.compute_input, computing.start - waiting.end);
            add(&mut stages.compute_infer, computing.end - computing.start);
            add(&mut stages.compute_output, computing.end.elapsed());
        });
    }

    pub(crate) fn record_failure(&self, arrived: Instant) {
        self.record(0, |stages| add(&mut stages.fail, arrived.elapsed()));
    }

    fn record(&self, entries: usize, update: impl FnOnce(&mut InferStatistics)) {
        let now = SystemTime::now().duration_since(UNIX_EPOCH);
        let mut totals = self.totals.lock();
        totals.last_inference = now.map_or(0, |now| now.as_millis().try_into().unwrap_or(u64::MAX));
        totals.inference_count += entries as u64;
        totals.execution_count += 1;
        update(totals.inference_stats.get_or_insert_default());
    }

    pub(crate) fn report(&self) -> ModelStatistics {
        self.totals.lock().clone()
    }

    /// Warns once per tensor. A client cannot count what is lost on this side of the wire.
    pub(crate) fn warn_of(&self, losses: Losses, model: &str, tensor: &Tensor) {
        if tensor.emulated && losses.total() > 0 && self.warned.lock().insert(tensor.name.clone()) {
            tracing::warn!(
                "tensor `{}` of `{model}`: in one request, {} values overflowed its converter and \
                 {} were not finite. Later ones are not reported",
                tensor.bare_name(),
                losses.overflowed,
                losses.not_finite
            );
        }
    }
}

fn add(total: &mut Option<StatisticDuration>, duration: Duration) {
    let total = total.get_or_insert_default();
    total.count += 1;
    let nanoseconds = duration.as_nanos().try_into().unwrap_or(u64::MAX);
    total.ns = total.ns.saturating_add(nanoseconds);
}
