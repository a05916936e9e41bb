//! Turns a checked Triton model config into Rust types.
