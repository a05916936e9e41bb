//! The settings with which a client would put the best of the measured loads on the servers.

use std::fmt;

use serde::Serialize;

use super::point::{Point, brief};

/// A lighter load is preferred if it has this share of the best throughput.
const NEARLY: f64 = 0.95;

/// The fields are keys of the client's settings.
#[derive(Serialize)]
pub(super) struct Advice<'a> {
    batch_size: usize,
    max_in_flight: usize,
    #[serde(skip)]
    point: &'a Point,
}

impl<'a> Advice<'a> {
    /// `None` if the servers sustained no load.
    pub(super) fn new(points: &'a [Point], servers: usize) -> Option<Self> {
        let sound = points.iter().filter(|point| point.is_sustained());
        let rates = sound.clone().map(|point| point.entries_per_second);
        let best = rates.reduce(f64::max)?;
        let median = |point: &Point| point.latency_ms.map_or(f64::INFINITY, |own| own.p50);
        let point = (sound.filter(|point| point.entries_per_second >= NEARLY * best))
            .min_by(|a, b| median(a).total_cmp(&median(b)))?;
        Some(Self {
            batch_size: Some(point.load.batch).filter(|&size| size > 1).unwrap_or(0),
            max_in_flight: point.most_in_flight.div_ceil(servers.max(1)),
            point,
        })
    }
}

impl fmt::Display for Advice<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = brief(self.point.entries_per_second);
        let median = brief(self.point.latency_ms.map_or(0.0, |own| own.p50));
        let (batch_size, max_in_flight) = (self.batch_size, self.max_in_flight);
        write!(
            f,
            "For {rate} entries/s at a median of {median} ms, use these settings:\n  \
             batch_size = {batch_size}\n  max_in_flight = {max_in_flight}"
        )
    }
}
