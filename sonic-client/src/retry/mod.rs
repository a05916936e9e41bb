//! What follows a failure. [`decide`] says so, and a [`Record`] gives it the history of a call.
//! Only an [`experiment`] can blame an event.

mod blame;
mod decide;
mod experiment;
mod record;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub(crate) use blame::OVERSIZED;
pub(crate) use decide::{Action, Next, Occasion, Rules, Verdict, backoff, verdict};
pub(crate) use experiment::{ControlKind, Halt, Subject};
pub(crate) use record::{Record, Setback};
