//! What the client tells the `metrics` facade. Without that feature, none of it does anything.
//!
//! The metrics of every request are registered once, so that a request looks nothing up.

#[cfg(feature = "metrics")]
use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};

#[cfg(not(feature = "metrics"))]
use self::off::{
    Off as Counter, Off as Gauge, Off as Histogram, off as counter, off as gauge, off as histogram,
};
use crate::failure::Failure;

/// The metrics of one model.
pub(crate) struct CallMeters {
    pub(crate) failures: Counter,
    pub(crate) duration: Histogram,
}

impl CallMeters {
    pub(crate) fn new(model: &str) -> Self {
        let labels = [("model", model.to_owned())];
        Self {
            failures: counter!("sonic_call_failures_total", &labels),
            duration: histogram!("sonic_call_duration_seconds", &labels),
        }
    }
}

/// The metrics of one model on one server.
pub(crate) struct RequestMeters {
    pub(crate) requests: Counter,
    pub(crate) in_flight: Gauge,
    pub(crate) duration: Histogram,
}

impl RequestMeters {
    pub(crate) fn new(model: &str, server: &str) -> Self {
        let labels = [("model", model.to_owned()), ("server", server.to_owned())];
        Self {
            requests: counter!("sonic_requests_total", &labels),
            in_flight: gauge!("sonic_requests_in_flight", &labels),
            duration: histogram!("sonic_request_duration_seconds", &labels),
        }
    }
}

pub(crate) fn count_failed_request(model: &str, server: &str, failure: &Failure) {
    count_failure("sonic_request_failures_total", model, server, failure);
}

/// A server that is down gets no requests, so this is where it shows.
pub(crate) fn count_failed_check(model: &str, server: &str, failure: &Failure) {
    count_failure("sonic_check_failures_total", model, server, failure);
}

fn count_failure(name: &'static str, model: &str, server: &str, failure: &Failure) {
    let labels = [
        ("model", model.to_owned()),
        ("server", server.to_owned()),
        ("cause", format!("{:?}", failure.fault.cause())),
    ];
    counter!(name, &labels).increment(1);
}

#[cfg(not(feature = "metrics"))]
mod off {
    /// Stands in for each of the facade's meters.
    pub(crate) struct Off;

    #[expect(clippy::unused_self, reason = "the methods mirror the facade's")]
    impl Off {
        pub(crate) fn increment(&self, _: u32) {}

        pub(crate) fn decrement(&self, _: u32) {}

        pub(crate) fn record(&self, _: std::time::Duration) {}
    }

    macro_rules! off {
        ($name:expr, $labels:expr) => {{
            _ = ($name, $labels);
            off::Off
        }};
    }
    pub(super) use off;
}
