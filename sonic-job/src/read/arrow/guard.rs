//! Turns a panic of the Parquet or Arrow library, which asserts on some damaged files, into an error.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

use sonic_client::BoxError;

use crate::read::{FormatError, Result};

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn guarded<T, E: Into<BoxError>>(
    format: &'static str,
    read: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    let read = unwinding(|| read().map_err(E::into));
    let read = read.unwrap_or_else(|| Err("its parts do not fit together".into()));
    read.map_err(|cause| FormatError::Damaged(format, cause))
}

/// `None` if `run` panics, of which nothing is printed.
pub(crate) fn unwinding<T>(run: impl FnOnce() -> T) -> Option<T> {
    static QUIETEN: Once = Once::new();
    QUIETEN.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                report(panic);
            }
        }));
    });
    IS_GUARDED.set(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    IS_GUARDED.set(false);
    outcome.ok()
}
