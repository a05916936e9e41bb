//! The SonicModel derive: Rust types from a Triton model config.
