//! Generated bindings at work: on the corpus of configs, in users' crates, and against real Triton.

#![allow(clippy::float_cmp, reason = "these values must come back exactly")]

mod corpus;
mod crates;
mod features;
mod inert;
mod labels;
mod recipe;
mod round_trip;
mod triton;
