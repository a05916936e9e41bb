//! Turns a panic of the Parquet or Arrow library, which asserts on some damaged files, into an error.

use std::cell::Cell;
use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

pub(super) fn damaged(format: &str, cause: impl fmt::Display) -> String {
    format!("the {format} is damaged, or in a form that cannot be read: {cause}")
}

pub(super) fn guarded<T, E: fmt::Display>(
    format: &str,
    read: impl FnOnce() -> Result<T, E>,
) -> Result<T, String> {
    let read = unwinding(read).ok_or_else(|| damaged(format, "its parts do not fit together"))?;
    read.map_err(|error| damaged(format, error))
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
