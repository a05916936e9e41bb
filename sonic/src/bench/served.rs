//! What the servers' own statistics say about a load.

use std::time::Duration;

use futures_util::future::try_join_all;
use serde::Serialize;
use sonic_client::untyped::Model;
use sonic_client::{Control, ModelStatistics, Result};

/// A model's statistics on each server, at one moment.
pub(super) struct Snapshot(Vec<ModelStatistics>);

/// What the servers did between two snapshots, for all their clients.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Served {
    pub(super) requests: u64,
    /// The requests that a response cache answered.
    pub(super) cached: u64,
    /// The mean times of a request.
    pub(super) queue_ms: Option<f64>,
    pub(super) compute_ms: Option<f64>,
    /// The mean size of the batches that the model ran, which a server may make of several requests.
    pub(super) batch: Option<f64>,
}

impl Snapshot {
    pub(super) async fn take(servers: &[Control], model: &Model) -> Result<Self> {
        let asked = servers.iter().map(|server| server.statistics(model.name()));
        let (all, version) = (try_join_all(asked).await?, model.version());
        let is_used = |own: &ModelStatistics| version.as_ref().is_none_or(|it| *it == own.version);
        Ok(Self(all.into_iter().flatten().filter(is_used).collect()))
    }

    /// `None` if no request was counted, or if a reload has set the counts back.
    #[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
    pub(super) fn since(&self, earlier: &Self) -> Option<Served> {
        let count = |of: fn(&ModelStatistics) -> u64| {
            let total = |all: &Self| all.0.iter().map(of).fold(0, u64::saturating_add);
            total(self).checked_sub(total(earlier))
        };
        let mean_ms = |of: fn(&ModelStatistics) -> Duration, count: u64| {
            let total = |all: &Self| all.0.iter().map(of).sum::<Duration>();
            let spent = total(self).checked_sub(total(earlier))?;
            (count > 0).then(|| spent.as_secs_f64() * 1e3 / count as f64)
        };
        let requests = count(|own| own.succeeded.count).filter(|&count| count > 0)?;
        let computed = count(|own| own.compute.count)?;
        let (entries, runs) = (count(|own| own.entries)?, count(|own| own.executions)?);
        // Triton counts a hit as a success with no computing. A server that has never computed
        // cannot have cached anything, and only does not keep that count.
        let counts_computing = self.0.iter().any(|own| own.compute.count > 0);
        let cached = requests.saturating_sub(computed);
        Some(Served {
            requests,
            cached: if counts_computing { cached } else { 0 },
            queue_ms: mean_ms(|own| own.queue.total, count(|own| own.queue.count)?),
            compute_ms: mean_ms(|own| own.compute.total, computed),
            batch: (runs > 0).then(|| entries as f64 / runs as f64),
        })
    }
}
