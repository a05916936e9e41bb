//! What the tests of every crate share: mock servers, real Triton and the reference data.

#![allow(
    clippy::missing_panics_doc,
    clippy::must_use_candidate,
    reason = "test helpers fail by panicking"
)]

mod faast;
#[cfg(doctest)]
mod manual;
mod paths;
mod triton;

pub use faast::Faast;
pub use paths::{root, shared, skip};
pub use triton::{Triton, TritonBuilder, copy_folder, python};
