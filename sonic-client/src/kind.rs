//! The kinds of model, each of which is called in its own way.
//!
//! | Kind | The config has | Call it with |
//! |---|---|---|
//! | [`Plain`] | | [`Model::infer`](crate::Model::infer) |
//! | [`Decoupled`] | `decoupled: true` | [`Model::infer_stream`](crate::Model::infer_stream) |
//! | [`Stateful`] | `sequence_batching` | [`Sequence::step`](crate::Sequence::step) |
//! | [`StatefulDecoupled`] | both | [`Sequence::step_stream`](crate::Sequence::step_stream) |

/// Answers each request once, and remembers nothing.
#[derive(Debug)]
pub enum Plain {}

/// Answers each request with any number of responses.
#[derive(Debug)]
pub enum Decoupled {}

/// Keeps state between the steps of a sequence, and answers each step once.
#[derive(Debug)]
pub enum Stateful {}

/// Keeps state between the steps of a sequence, and answers each with any number of responses.
#[derive(Debug)]
pub enum StatefulDecoupled {}

/// The kinds that take sequences.
#[diagnostic::on_unimplemented(
    message = "this model takes no sequences",
    note = "its config has no `sequence_batching`; for an ensemble whose steps do, add `#[sonic(sequence)]`"
)]
pub trait TakesSequences: sealed::Sealed {}

impl TakesSequences for Stateful {}
impl TakesSequences for StatefulDecoupled {}

mod sealed {
    pub trait Sealed {}

    impl Sealed for super::Stateful {}
    impl Sealed for super::StatefulDecoupled {}
}
