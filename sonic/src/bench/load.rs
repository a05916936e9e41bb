//! Keeps one load on the servers for a while, and times each request.

use std::cell::Cell;
use std::future::ready;
use std::pin::pin;
use std::time::{Duration, Instant};
use std::{io, thread};

use futures_util::FutureExt;
use futures_util::stream::{self, LocalBoxStream, StreamExt};
use hdrhistogram::Histogram;
use serde::Serialize;
use sonic_client::untyped::{InputBatch, Model};
use sonic_client::with_sources;
use tokio::sync::mpsc;
use tokio::task::coop::consume_budget;

/// How many requests that are due can wait for the sender without holding the clock's thread up.
const BACKLOG: usize = 1024;

#[derive(Clone, Copy, Serialize)]
pub(super) struct Load {
    /// The entries in each request.
    pub(super) batch: usize,
    /// The requests in flight, or at a fixed rate their limit.
    pub(super) concurrency: usize,
    /// The requests a second, if those are fixed.
    pub(super) rate: Option<f64>,
}

/// How long a load is kept up.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    pub(super) duration: Duration,
    /// At a fixed concurrency, the fewest requests for each place in flight.
    pub(super) rounds: usize,
    /// At a fixed rate, how long after `duration` a backlog is still worked off.
    pub(super) grace: Duration,
}

/// What the client has seen of a load.
pub(super) struct Seen {
    /// The latencies of the answered requests, in microseconds.
    pub(super) latencies: Histogram<u64>,
    pub(super) failed: u64,
    pub(super) first_error: Option<String>,
    /// The requests that were due, but that the backlog kept from being sent.
    pub(super) unsent: u64,
    pub(super) most_in_flight: usize,
    pub(super) elapsed: Duration,
}

impl Load {
    /// Sends `requests` in turn, and waits for every answer unless `stop` comes first.
    pub(super) async fn run(
        self,
        model: &Model,
        requests: &[InputBatch],
        Extent {
            duration,
            rounds,
            grace,
        }: Extent,
        stop: impl Future,
    ) -> io::Result<Seen> {
        let (started, in_flight, most_in_flight) = (Instant::now(), &Cell::new(0), &Cell::new(0));
        let (due_times, planned) = match self.rate {
            Some(rate) => paced(rate, started, duration, grace)?,
            None => (at_once(rounds * self.concurrency, started + duration), 0),
        };
        let send = |(due, request): (Option<Instant>, &InputBatch)| {
            let request = request.clone();
            async move {
                in_flight.update(|count| count + 1);
                most_in_flight.update(|most| in_flight.get().max(most));
                let since = due.unwrap_or_else(Instant::now);
                let answer = model.infer(request, None).await;
                in_flight.update(|count| count - 1);
                answer.map(|_| since.elapsed())
            }
        };
        let is_stopped = Cell::new(false);
        let stop = stop.map(|_| is_stopped.set(true));
        let turns = due_times.zip(stream::iter(requests.iter().cycle()));
        let mut answers =
            pin!((turns.map(send).buffer_unordered(self.concurrency)).take_until(stop));

        let mut latencies = Histogram::new(3).expect("three digits is a valid precision");
        let (mut failed, mut first_error) = (0, None);
        while let Some(answer) = answers.next().await {
            match answer {
                // Recording fails only for a value of thousands of years.
                Ok(latency) => _ = latencies.record(latency.as_micros().try_into().unwrap_or(0)),
                Err(error) => {
                    failed += 1;
                    first_error.get_or_insert_with(|| with_sources(&error));
                    // A request can fail with no wait at all, and the runtime must still get a turn.
                    consume_budget().await;
                }
            }
        }
        let (mut elapsed, mut unsent) = (started.elapsed(), 0);
        if let Some(rate) = self.rate.filter(|_| !is_stopped.get()) {
            elapsed = elapsed.max(due_after(planned, rate));
            unsent = planned - latencies.len() - failed;
        }
        Ok(Seen {
            latencies,
            failed,
            first_error,
            unsent,
            most_in_flight: most_in_flight.get(),
            elapsed,
        })
    }
}

/// Has an item for each request: when it is due, if that is fixed.
type DueTimes = LocalBoxStream<'static, Option<Instant>>;

/// A request whenever there is room for one until `end`, and never fewer than `least`.
fn at_once(least: usize, end: Instant) -> DueTimes {
    let sent = (0..).take_while(move |&sent| sent < least || Instant::now() < end);
    stream::iter(sent.map(|_| None)).boxed_local()
}

/// Each request at its time, and how many there will be. A thread keeps the time, because tokio's
/// timers are up to 2 ms late, which would pass for latency.
fn paced(
    rate: f64,
    start: Instant,
    duration: Duration,
    grace: Duration,
) -> io::Result<(DueTimes, u64)> {
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the flags bound both"
    )]
    let count = ((duration.as_secs_f64() * rate).round() as u64).max(1);
    let (sender, mut receiver) = mpsc::channel(BACKLOG);
    thread::Builder::new().spawn(move || {
        (0..count).try_for_each(|number| {
            let due = start + due_after(number, rate);
            thread::sleep(due.saturating_duration_since(Instant::now()));
            sender.blocking_send(Some(due))
        })
    })?;
    let is_in_time = move |due: &Option<Instant>| {
        ready(*due == Some(start) || start.elapsed() < duration + grace)
    };
    let due_times = stream::poll_fn(move |context| receiver.poll_recv(context));
    Ok((due_times.take_while(is_in_time).boxed_local(), count))
}

#[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
fn due_after(requests: u64, rate: f64) -> Duration {
    Duration::from_secs_f64(requests as f64 / rate)
}
