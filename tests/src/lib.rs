//! Tests that span crates, their mock servers, and the benchmarks.
