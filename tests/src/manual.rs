//! Compiles every Rust example in the manual.
