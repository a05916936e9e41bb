//! What follows a failure. [`decide`] is the one place that says so, and a [`Record`] gives it the
//! history of a call.

mod decide;
mod record;
#[cfg(test)]
mod tests;

pub(crate) use decide::{Action, Occasion, Rules, Step, Verdict, Witness, backoff, verdict};
pub(crate) use record::{Record, Setback};
