//! Tells whether a model had any part in some work.

use std::cell::Cell;

tokio::task_local! {
    static HAD_ENTRIES: Cell<bool>;
}

/// Runs `work`, and also gives whether a server answered any entries for it.
pub fn noting_entries<T>(work: impl Future<Output = T>) -> impl Future<Output = (T, bool)> {
    HAD_ENTRIES.scope(Cell::new(false), async {
        (work.await, HAD_ENTRIES.with(Cell::get))
    })
}

pub(super) fn note() {
    _ = HAD_ENTRIES.try_with(|had_entries| had_entries.set(true));
}
