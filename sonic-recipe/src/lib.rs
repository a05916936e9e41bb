//! Evaluates recipes: from Arrow arrays to tensors, and from outputs to results.
//!
//! A checked recipe becomes a *plan*, a list of steps. Each step computes one *column*, which has a
//! value for every row of a *frame*. The events are a frame, and so are the items of each loop, of
//! all events end to end. A step is in the outermost frame that has all it needs, so nothing is
//! computed again for each turn of a loop that it does not depend on.
//!
//! Both sides of an `if` are computed. So a *fault*, such as an overflow, does not stop the plan:
//! it marks its row, and makes an event a bad one only if it reaches a tensor or a result.
//!
//! This crate serves the other `sonic-*` crates, which pin its exact version. Its API is not stable.

mod answer;
mod arrays;
mod arrow;
mod column;
mod elements;
mod evaluator;
mod fault;
mod features;
mod kernels;
mod lists;
mod machine;
mod outputs;
mod plan;
mod planner;
mod reads;
mod tensors;
mod wide;

pub use crate::answer::Answer;
pub use crate::arrow::{Events, kind_of};
pub use crate::evaluator::Evaluator;
pub use crate::fault::BadEvent;
pub use crate::features::features;
