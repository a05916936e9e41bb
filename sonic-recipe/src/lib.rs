//! Evaluates recipes: from Arrow arrays to tensors, and from outputs to results.

mod features;

pub use features::features;
