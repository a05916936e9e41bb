//! Whether merging events would have saved a job much.

use sonic_client::untyped::{Signature, TensorSpec};
use sonic_client::{Settings, Stats};

/// A shorter job is over before the saving would matter.
const FEWEST_REQUESTS: u64 = 1000;

/// Up to this size, most of a request's cost is the same whatever it carries.
const LARGEST_SMALL_REQUEST: u64 = 16 << 10;

/// Merging is advised if it would put at least so many requests into one.
const LEAST_GAIN: usize = 8;

/// Larger batches save little more, and keep more events waiting.
const LARGEST_ADVISED: usize = 256;

/// The `batch_size` to advise for a job on these models.
pub(crate) fn batch_size(
    models: &[&Signature],
    settings: &Settings,
    stats: &Stats,
) -> Option<usize> {
    let request = stats.bytes_sent.checked_div(stats.requests)?;
    if !settings.could_merge()
        || stats.requests < FEWEST_REQUESTS
        || request > LARGEST_SMALL_REQUEST
    {
        return None;
    }
    let size_for = |model: &&Signature| {
        // Entries whose shapes vary seldom find others of their own shape.
        let entry: Option<usize> = model.inputs.iter().map(TensorSpec::stride).sum();
        let entries = (usize::try_from(request).ok()? / entry?).max(1);
        let size = model.max_batch_size.min(LARGEST_ADVISED);
        (size >= LEAST_GAIN * entries).then_some(size)
    };
    let merging = models.iter().filter(|model| model.can_merge());
    merging.filter_map(size_for).max()
}
