//! Which loads are measured. Sizes that the user has not chosen stop growing once they get slow.

use std::iter::successors;
use std::time::Duration;

use sonic_client::untyped::Signature;
use sonic_text::quoted;

use super::flags::Bench;
use super::load::Load;
use super::point::Point;

const CONCURRENCIES: [usize; 4] = [1, 4, 16, 64];
const LIMIT_AT_A_RATE: usize = 1024;

const BATCH_STEP: usize = 16;
const LARGEST_BATCH: usize = 4096;

/// The bytes of a request, and of all in flight, up to which the defaults go.
const USUAL_REQUEST_BYTES: usize = 4 << 20;
const USUAL_BYTES_IN_FLIGHT: usize = 1 << 30;

/// Each request in flight is a copy in memory.
const MOST_BYTES_IN_FLIGHT: usize = 2 << 30;

/// The latency that a default load may be expected to have, unless `--duration` is longer.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub(super) enum SweepError {
    #[error("--batch is {}, but a request to {} has at most {} {}", .0, quoted(.1), .2, if *.2 == 1 { "entry" } else { "entries" })]
    Batch(usize, &'static str, usize),
    #[error("{0} requests of {1} bytes would be in flight, past the limit of 2 GiB")]
    Memory(usize, usize),
}

pub(super) struct Sweep {
    /// The loads, by batch size, then by concurrency and then by rate.
    pub(super) loads: Vec<Load>,
    chooses_batch: bool,
    chooses_concurrency: bool,
    patience: Duration,
}

impl Sweep {
    pub(super) fn new(
        flags: &Bench,
        signature: &Signature,
        entry_bytes: usize,
    ) -> Result<Self, SweepError> {
        let most = signature.max_batch_size.max(1);
        let batches = match (&flags.batch[..], &flags.rate[..]) {
            ([], []) => {
                let top = (USUAL_REQUEST_BYTES / entry_bytes).clamp(1, most.min(LARGEST_BATCH));
                let next = |&size: &usize| (size < top).then(|| top.min(size * BATCH_STEP));
                successors(Some(1), next).collect()
            }
            ([], _) => vec![1],
            (chosen, _) => chosen.to_vec(),
        };
        let mut rates: Vec<_> = flags.rate.iter().copied().map(Some).collect();
        rates.resize(rates.len().max(1), None);

        let mut loads = Vec::new();
        for batch in batches {
            if batch > most {
                return Err(SweepError::Batch(batch, signature.name, most));
            }
            let bytes = entry_bytes.saturating_mul(batch);
            let fitting = (USUAL_BYTES_IN_FLIGHT / bytes).max(1);
            let concurrencies = match (&flags.concurrency[..], &flags.rate[..]) {
                ([], []) => CONCURRENCIES
                    .into_iter()
                    .filter(|&it| it <= fitting)
                    .collect(),
                ([], _) => vec![LIMIT_AT_A_RATE.min(fitting)],
                (chosen, _) => chosen.to_vec(),
            };
            for concurrency in concurrencies {
                if bytes.saturating_mul(concurrency) > MOST_BYTES_IN_FLIGHT {
                    return Err(SweepError::Memory(concurrency, bytes));
                }
                loads.extend(rates.iter().map(|&rate| Load {
                    batch,
                    concurrency,
                    rate,
                }));
            }
        }
        Ok(Self {
            loads,
            chooses_batch: flags.batch.is_empty(),
            chooses_concurrency: flags.concurrency.is_empty(),
            patience: PATIENCE.max(flags.duration),
        })
    }

    /// Whether `load` is left out, given the next lighter loads that have been measured.
    pub(super) fn skips(&self, load: Load, measured: &[Point]) -> bool {
        let is_a_step_below = |point: &&Point| {
            if point.load.batch == load.batch {
                self.chooses_concurrency && point.load.concurrency < load.concurrency
            } else {
                self.chooses_batch && point.load.concurrency == load.concurrency
            }
        };
        let mut latest_first = measured.iter().rev().filter(is_a_step_below);
        // At worst, the servers are saturated already, and latency grows with the load.
        #[expect(clippy::cast_precision_loss, reason = "sizes are far below 2^52")]
        let size = |load: Load| load.batch as f64 * load.concurrency as f64;
        latest_first.next().is_some_and(|lighter| {
            let expected = |median| median / 1e3 * size(load) / size(lighter.load);
            (lighter.latency_ms).is_none_or(|own| expected(own.p50) > self.patience.as_secs_f64())
        })
    }
}
