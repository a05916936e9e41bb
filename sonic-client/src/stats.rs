//! What a client has done so far.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use hdrhistogram::Histogram;

use crate::convert::Losses;

/// A snapshot of a client's counters, over all its models.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stats {
    /// Calls that were answered, those with no entries included. A producer makes one an event.
    pub events: u64,
    /// Inference requests sent, with retries, hedges and probes.
    pub requests: u64,
    /// Tries that failed and were followed by another.
    pub retries: u64,
    /// Requests that were sent to another server because they were late.
    pub hedges: u64,
    /// Requests that were sent only to test a server.
    pub probes: u64,
    /// Bytes of inference requests, inline or through shared memory.
    pub bytes_sent: u64,
    /// Bytes of replies to them, inline or through shared memory.
    pub bytes_received: u64,
    /// How many requests each server answered, by its name and address.
    pub served_by: BTreeMap<String, u64>,
    /// The servers that have answered, by model and by a description of their converters. The
    /// results of a model with several descriptions depend on which server answered.
    pub converters: BTreeMap<String, BTreeMap<String, BTreeSet<String>>>,
    /// The engines that have answered, as far as the servers name them. A local one does.
    pub engines: BTreeSet<String>,
    /// The values that converters could not represent, by model and tensor.
    pub losses: BTreeMap<(String, String), Losses>,
    /// The latencies of calls, in microseconds.
    latencies: Histogram<u64>,
}

impl Stats {
    pub(crate) fn new() -> Self {
        Self {
            events: 0,
            requests: 0,
            retries: 0,
            hedges: 0,
            probes: 0,
            bytes_sent: 0,
            bytes_received: 0,
            served_by: BTreeMap::new(),
            converters: BTreeMap::new(),
            engines: BTreeSet::new(),
            losses: BTreeMap::new(),
            latencies: Histogram::new(2).expect("two digits is a valid precision"),
        }
    }

    /// The time within which that `percentile` (0 to 100) of calls were answered, to 1%.
    ///
    /// The time includes waiting and retries, and leaves out calls with no entries.
    #[must_use]
    pub fn latency(&self, percentile: f64) -> Duration {
        Duration::from_micros(self.latencies.value_at_percentile(percentile))
    }

    pub(crate) fn record_latency(&mut self, latency: Duration) {
        let microseconds = u64::try_from(latency.as_micros()).unwrap_or(u64::MAX);
        // Recording fails only for a value of thousands of years.
        _ = self.latencies.record(microseconds);
    }

    pub(crate) fn record_reply(&mut self, server: &str, bytes: usize) {
        self.bytes_received += bytes as u64;
        match self.served_by.get_mut(server) {
            Some(count) => *count += 1,
            None => _ = self.served_by.insert(server.to_owned(), 1),
        }
    }

    pub(crate) fn record_converters(&mut self, model: &str, converters: String, server: &str) {
        let of_model = self.converters.entry(model.to_owned()).or_default();
        let servers = of_model.entry(converters).or_default();
        servers.insert(server.to_owned());
    }

    /// One sentence for each model whose results depend on which server answered.
    #[doc(hidden)]
    pub fn mixed_converters(&self) -> impl Iterator<Item = String> {
        let mixed = self.converters.iter().filter(|(_, kinds)| kinds.len() > 1);
        mixed.map(|(model, kinds)| {
            let describe = |(converters, servers): (&String, &BTreeSet<String>)| {
                let servers: Vec<_> = servers.iter().map(String::as_str).collect();
                format!("{converters} on {}", servers.join(", "))
            };
            let kinds: Vec<_> = kinds.iter().map(describe).collect();
            format!("mixed for `{model}`: {}", kinds.join("; "))
        })
    }

    /// Adds to a tensor's losses, and warns of its first.
    pub(crate) fn record_losses(
        &mut self,
        model: &str,
        tensor: &str,
        converter: &str,
        losses: Losses,
    ) {
        let key = (model.to_owned(), tensor.to_owned());
        *self.losses.entry(key).or_insert_with(|| {
            tracing::warn!(
                "tensor `{tensor}` of model `{model}`: {}; later ones are only counted",
                losses.describe(converter)
            );
            Losses::default()
        }) += losses;
    }
}
