//! Evaluates recipes: from Arrow arrays to tensors, and from outputs to results.
