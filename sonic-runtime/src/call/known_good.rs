//! Copies of requests that have been answered, from which probes and controls are made.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::part::Part;
use crate::model::Signature;

/// Of a larger request, only the first entries are kept.
const LARGEST_KEPT: usize = 8 << 20;

/// The first request of each size that was answered, where sizes go by factors of four. A server
/// that has run short of memory may still manage a small request, so a probe has to be like for like.
#[derive(Default)]
pub(super) struct KnownGood {
    by_size: Mutex<BTreeMap<u32, Part>>,
    /// A bit for each key.
    sizes: AtomicU64,
}

impl KnownGood {
    pub(super) fn offer(&self, part: &Part, size: usize, signature: &'static Signature) {
        let key = Self::key(size);
        if self.sizes.load(Ordering::Relaxed) & (1 << key) == 0 {
            let copy = part.copy(signature, LARGEST_KEPT, false);
            self.by_size.lock().insert(key, copy);
            self.sizes.fetch_or(1 << key, Ordering::Relaxed);
        }
    }

    /// One of about that size or the next larger, or else the largest.
    pub(super) fn like(&self, size: usize) -> Option<Part> {
        let by_size = self.by_size.lock();
        let found = by_size.range(Self::key(size)..).next();
        found
            .or(by_size.last_key_value())
            .map(|(_, part)| part.clone())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_size.lock().is_empty()
    }

    /// Has the next requests that are answered take the place of these.
    pub(super) fn renew(&self) {
        self.sizes.store(0, Ordering::Relaxed);
    }

    fn key(size: usize) -> u32 {
        size.clamp(1, LARGEST_KEPT).ilog2() / 2
    }
}
