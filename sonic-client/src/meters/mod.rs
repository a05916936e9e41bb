//! What the client tells the `metrics` facade. Without that feature, all of it does nothing.

#[cfg(feature = "metrics")]
mod facade;
#[cfg(not(feature = "metrics"))]
mod off;

#[cfg(feature = "metrics")]
pub(crate) use facade::{CallMeters, RequestMeters, count_failed_check};
#[cfg(not(feature = "metrics"))]
pub(crate) use off::{CallMeters, RequestMeters, count_failed_check};
