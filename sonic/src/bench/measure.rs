//! Measures one load after another, and warns of whatever makes their figures mislead.

use std::time::Duration;

use sonic_client::untyped::{InputBatch, Model};
use sonic_client::{BoxError, Client, Control, with_sources};
use sonic_job::host::tool::Interruption;
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::flags::Bench;
use super::load::{Extent, Load, Seen};
use super::point::Point;
use super::served::Snapshot;
use crate::console;

/// How long after its end a load at a fixed rate may work off its backlog.
const GRACE: Duration = Duration::from_secs(30);

/// How long a server may take to count the requests that it has answered.
const COUNTING: Duration = Duration::from_millis(500);

/// A client that is busy for this share of the time may be what limits the throughput.
const BUSY: f64 = 0.9;

pub(super) struct Measurer<'a> {
    flags: &'a Bench,
    client: &'a Client,
    model: &'a Model,
    /// The servers, for as long as they give statistics.
    servers: Option<Vec<Control>>,
    pub(super) warnings: Vec<String>,
}

impl<'a> Measurer<'a> {
    pub(super) fn new(
        flags: &'a Bench,
        client: &'a Client,
        model: &'a Model,
        servers: Vec<Control>,
    ) -> Self {
        Self {
            flags,
            client,
            model,
            servers: Some(servers),
            warnings: Vec::new(),
        }
    }

    /// `None` if the interruption comes before any request is measured.
    ///
    /// The warm-up's last answer is waited for, so that the servers' statistics cover the same
    /// requests as ours.
    pub(super) async fn measure(
        &mut self,
        load: Load,
        requests: &[InputBatch],
        stop: &Interruption,
    ) -> Result<Option<Point>, BoxError> {
        let model = self.model;
        let warm_up = Extent {
            duration: self.flags.warm_up,
            rounds: 1,
            grace: Duration::ZERO,
        };
        let measured = Extent {
            duration: self.flags.duration,
            // The first round meets an empty queue, and so must not decide the median.
            rounds: if self.flags.duration.is_zero() { 1 } else { 2 },
            grace: GRACE,
        };
        let mut before = self.snapshot(stop).await;
        if !self.flags.warm_up.is_zero() {
            let seen = load.run(model, requests, warm_up, stop.clone()).await?;
            before = self.snapshot_with(&seen, before.as_ref(), stop).await;
        }
        let (sent_before, busy_before) = (self.client.stats().requests, busy_time().await);
        let seen = load.run(model, requests, measured, stop.clone()).await?;
        let sent = self.client.stats().requests - sent_before;
        let busy = busy_time().await.saturating_sub(busy_before);
        let after = self.snapshot_with(&seen, before.as_ref(), stop).await;

        let served = after.zip(before).and_then(|(now, then)| now.since(&then));
        let point = Point::new(load, seen, served);
        if stop.peek().is_some() {
            return Ok(Some(point).filter(|point| point.answered + point.failed > 0));
        }
        if busy.as_secs_f64() > BUSY * point.seconds && point.answered > 0 {
            self.warn("this client was busy all the time under some loads, so the servers may be able to do more");
        }
        self.check_counts(&point, sent);
        Ok(Some(point))
    }

    /// `sent` is how many requests went over the wire.
    fn check_counts(&mut self, point: &Point, sent: u64) {
        let calls = point.answered + point.failed;
        if point.failed == 0 && sent > calls {
            let batch = point.load.batch;
            self.warn(&format!(
                "batches of {batch} took several requests each, to fit the servers' `max_batch_size` or `max_request_bytes`"
            ));
        }
        let Some(served) = point.server else {
            return;
        };
        if served.cached > 0 {
            self.warn("a response cache answered requests, so the figures are not the model's; turn `response_cache` off");
        }
        if point.failed == 0 && served.requests > sent {
            self.warn("other clients used the model meanwhile, and count in the servers' times");
        }
    }

    /// Triton counts a request only after it has answered it, so this waits for those that were `seen`.
    async fn snapshot_with(
        &mut self,
        seen: &Seen,
        earlier: Option<&Snapshot>,
        stop: &Interruption,
    ) -> Option<Snapshot> {
        let (earlier, deadline) = (earlier?, Instant::now() + COUNTING);
        loop {
            let now = self.snapshot(stop).await?;
            let counted = now.since(earlier).map_or(0, |own| own.requests);
            if counted >= seen.latencies.len() || Instant::now() >= deadline {
                return Some(now);
            }
            sleep(COUNTING / 50).await;
        }
    }

    async fn snapshot(&mut self, stop: &Interruption) -> Option<Snapshot> {
        let taken = tokio::select! {
            biased;
            _ = stop.clone() => return None,
            taken = Snapshot::take(self.servers.as_ref()?, self.model) => taken,
        };
        let give_up = |error| {
            self.servers = None;
            let cause = with_sources(&error);
            self.warn(&format!(
                "the times queued and computing are not known: {cause}"
            ));
        };
        taken.map_err(give_up).ok()
    }

    /// Says each thing once.
    pub(super) fn warn(&mut self, warning: &str) {
        if !self.warnings.iter().any(|earlier| earlier == warning) {
            console::say(&format!("warning: {warning}"));
            self.warnings.push(warning.to_owned());
        }
    }
}

/// How long the runtime's one thread has worked, which it adds up whenever it yields.
async fn busy_time() -> Duration {
    tokio::task::yield_now().await;
    Handle::current().metrics().worker_total_busy_duration(0)
}
