//! The figures of one load, and their row in the table.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::load::{Load, Seen};
use super::served::Served;

#[derive(Serialize)]
pub(super) struct Point {
    #[serde(flatten)]
    pub(super) load: Load,
    pub(super) seconds: f64,
    pub(super) answered: u64,
    /// At a fixed rate, this includes the requests that could not be sent in time.
    pub(super) failed: u64,
    pub(super) first_error: Option<String>,
    pub(super) most_in_flight: usize,
    pub(super) requests_per_second: f64,
    pub(super) entries_per_second: f64,
    /// `None` if no request was answered.
    pub(super) latency_ms: Option<Latency>,
    /// `None` if the servers have no statistics.
    pub(super) server: Option<Served>,
}

#[derive(Clone, Copy, Serialize)]
pub(super) struct Latency {
    pub(super) mean: f64,
    pub(super) min: f64,
    pub(super) p50: f64,
    pub(super) p90: f64,
    pub(super) p99: f64,
    pub(super) max: f64,
}

const HEADINGS: [&str; 12] = [
    "batch",
    "in flight",
    "requests/s",
    "entries/s",
    "p50 ms",
    "p90 ms",
    "p99 ms",
    "max ms",
    "queue ms",
    "compute ms",
    "failed",
    "rate",
];

/// Servers that answer this share of a fixed rate keep up with it.
const KEEPING_UP: f64 = 0.9;

/// The width of a column whose heading is shorter.
const NARROWEST: usize = 6;

impl Point {
    #[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
    pub(super) fn new(load: Load, seen: Seen, server: Option<Served>) -> Self {
        let (latencies, answered) = (&seen.latencies, seen.latencies.len());
        let at = |percentile| latencies.value_at_percentile(percentile) as f64 / 1e3;
        let seconds = seen.elapsed.max(Duration::from_micros(1)).as_secs_f64();
        let unsent = || "the servers fell too far behind the rate for it to be sent".to_owned();
        Self {
            load,
            seconds,
            answered,
            failed: seen.failed + seen.unsent,
            most_in_flight: seen.most_in_flight,
            requests_per_second: answered as f64 / seconds,
            entries_per_second: answered as f64 * load.batch as f64 / seconds,
            latency_ms: (answered > 0).then(|| Latency {
                mean: latencies.mean() / 1e3,
                min: latencies.min() as f64 / 1e3,
                p50: at(50.0),
                p90: at(90.0),
                p99: at(99.0),
                max: at(100.0),
            }),
            first_error: seen.first_error.or_else(|| (seen.unsent > 0).then(unsent)),
            server,
        }
    }

    /// Whether every request was answered, and at a fixed rate about as fast as they were due.
    pub(super) fn is_sustained(&self) -> bool {
        let Some(latency) = self.latency_ms.filter(|_| self.failed == 0) else {
            return false;
        };
        // Even a server that keeps up ends one latency after the last request.
        let busy = 1.0 - latency.min / 1e3 / self.seconds;
        (self.load.rate).is_none_or(|rate| self.requests_per_second >= KEEPING_UP * rate * busy)
    }

    pub(super) fn headings(has_rate: bool) -> String {
        row(HEADINGS[..HEADINGS.len() - usize::from(!has_rate)].iter())
    }
}

impl fmt::Display for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (latency, server) = (self.latency_ms, self.server);
        let figures = [
            Some(self.requests_per_second),
            Some(self.entries_per_second),
            latency.map(|own| own.p50),
            latency.map(|own| own.p90),
            latency.map(|own| own.p99),
            latency.map(|own| own.max),
            server.and_then(|own| own.queue_ms),
            server.and_then(|own| own.compute_ms),
        ];
        let mut cells = vec![self.load.batch.to_string(), self.most_in_flight.to_string()];
        cells.extend(figures.map(|figure| figure.map_or_else(|| "-".to_owned(), brief)));
        cells.push(self.failed.to_string());
        cells.extend(self.load.rate.map(|rate| rate.to_string()));
        f.write_str(&row(cells.iter()))
    }
}

fn row(cells: impl Iterator<Item: fmt::Display>) -> String {
    let widths = HEADINGS.map(|heading| heading.len().max(NARROWEST));
    let padded = cells
        .zip(widths)
        .map(|(cell, width)| format!("{cell:>width$}"));
    padded.collect::<Vec<_>>().join("  ")
}

/// A figure with about three digits, or all of those before the point.
pub(super) fn brief(figure: f64) -> String {
    let decimals = [100.0, 10.0, 1.0]
        .into_iter()
        .filter(|&limit| figure < limit);
    format!("{figure:.*}", decimals.count())
}
