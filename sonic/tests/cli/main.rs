//! The `sonic` program, as a user runs it.

mod support;
mod triton;
