//! The metrics. Those of every request are registered once, so that a request looks nothing up.

use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Label, counter, gauge, histogram};
use tokio::time::Instant;

use crate::failure::Failure;

/// Those of one model.
pub(crate) struct CallMeters {
    failures: Counter,
    duration: Histogram,
}

impl CallMeters {
    pub(crate) fn new(model: &str) -> Self {
        let labels = [Label::new("model", model.to_owned())];
        Self {
            failures: counter!("sonic_call_failures_total", labels.iter()),
            duration: histogram!("sonic_call_duration_seconds", labels.iter()),
        }
    }

    pub(crate) fn answered(&self, took: Duration) {
        self.duration.record(took);
    }

    pub(crate) fn failed(&self) {
        self.failures.increment(1);
    }
}

/// Those of one model on one server.
pub(crate) struct RequestMeters {
    labels: Vec<Label>,
    requests: Counter,
    in_flight: Gauge,
    duration: Histogram,
}

impl RequestMeters {
    pub(crate) fn new(model: &str, server: &str) -> Self {
        let labels = labels(model, server);
        Self {
            requests: counter!("sonic_requests_total", labels.iter()),
            in_flight: gauge!("sonic_requests_in_flight", labels.iter()),
            duration: histogram!("sonic_request_duration_seconds", labels.iter()),
            labels,
        }
    }

    pub(crate) fn took_off(&self) {
        self.in_flight.increment(1);
    }

    pub(crate) fn landed(&self) {
        self.in_flight.decrement(1);
    }

    pub(crate) fn sent(&self) {
        self.requests.increment(1);
    }

    pub(crate) fn answered(&self, sent_at: Instant) {
        self.duration.record(sent_at.elapsed());
    }

    pub(crate) fn failed(&self, failure: &Failure) {
        count("sonic_request_failures_total", self.labels.clone(), failure);
    }
}

/// A server that is down gets no requests, so this is where it shows.
pub(crate) fn count_failed_check(model: &str, server: &str, failure: &Failure) {
    count("sonic_check_failures_total", labels(model, server), failure);
}

fn labels(model: &str, server: &str) -> Vec<Label> {
    vec![
        Label::new("model", model.to_owned()),
        Label::new("server", server.to_owned()),
    ]
}

fn count(name: &'static str, mut labels: Vec<Label>, failure: &Failure) {
    labels.push(Label::new("cause", format!("{:?}", failure.fault.cause())));
    counter!(name, labels).increment(1);
}
