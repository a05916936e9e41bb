//! Copies of requests that have been answered, from which probes and controls are made.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::part::Part;
use crate::tensor::Signature;

/// A request past this size has only its first entries kept.
const LARGEST_KEPT: usize = 8 << 20;

/// How many requests are kept of each size, so that a control can mix their values.
const KEPT: usize = 3;

/// The first requests of each size that were answered, where sizes go by factors of four. A server
/// that has run short of memory may still manage a small request, so a probe has to be like for like.
#[derive(Default)]
pub(super) struct KnownGood {
    by_size: Mutex<BTreeMap<u32, Vec<Part>>>,
    /// A bit for each key that needs no more.
    full: AtomicU64,
}

impl KnownGood {
    pub(super) fn offer(&self, part: &Part, size: usize, signature: &'static Signature) {
        let key = Self::key(size);
        if self.full.load(Ordering::Relaxed) & (1 << key) == 0 {
            let copy = part.copy(signature, LARGEST_KEPT, false);
            let mut by_size = self.by_size.lock();
            let kept = by_size.entry(key).or_default();
            kept.insert(0, copy);
            if kept.len() >= KEPT {
                kept.truncate(KEPT);
                self.full.fetch_or(1 << key, Ordering::Relaxed);
            }
        }
    }

    /// The requests of about that size or the next larger, or else the largest. The latest is first.
    pub(super) fn like(&self, size: usize) -> Vec<Part> {
        let by_size = self.by_size.lock();
        let found = by_size.range(Self::key(size)..).next();
        let found = found.or(by_size.last_key_value());
        found.map(|(_, kept)| kept.clone()).unwrap_or_default()
    }

    /// Has the next request of each size that is answered take the place of the oldest.
    pub(super) fn renew(&self) {
        self.full.store(0, Ordering::Relaxed);
    }

    fn key(size: usize) -> u32 {
        size.clamp(1, LARGEST_KEPT).ilog2() / 2
    }
}
