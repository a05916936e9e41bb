//! Keeps many events in flight, and hands their results to the writer in input order.

use std::pin::pin;

use futures_util::stream::{self, Stream, StreamExt};

use crate::datum::Datum;
use crate::keep::Keep;
use crate::read::{Chunk, Decoded, Input, Origin};
use crate::watch::for_event;
use crate::window::Window;
use crate::workers::Answer;
use crate::write::{Fate, Recipient, Reject, Results, Row, Stop, append_line};
use sonic_client::with_sources;

/// The most events whose results go to the writer at once.
const EVENTS_PER_WRITE: usize = 1024;

pub(crate) struct Pipeline<'a> {
    pub(crate) inputs: &'a [Input],
    pub(crate) keep: &'a [Keep],
    pub(crate) skip_bad_events: bool,
    /// Whether an event without a product gets a null result.
    pub(crate) aligned: bool,
    pub(crate) window: &'a Window,
}

impl Pipeline<'_> {
    pub(crate) async fn run<Event>(
        &self,
        chunks: impl Stream<Item = Chunk<Event>>,
        process: impl AsyncFn(Event) -> Answer,
        writer: &impl Recipient,
    ) -> Stop {
        let process = &process;
        let events = chunks
            .flat_map(stream::iter)
            // A slow reader of the results holds up new events, but never those that are out.
            .then(|next| async {
                writer.reserve().await;
                next
            })
            .map(|next| async move {
                let Decoded { event, origin } = next?;
                let answer = match event {
                    Ok(event) => for_event(Some(origin.locate()), process(event)).await,
                    Err(error) => Err(error),
                };
                Ok((origin, answer))
            });

        let mut answers = pin!(self.window.run(events).ready_chunks(EVENTS_PER_WRITE));
        while let Some(ready) = answers.next().await {
            let mut results = Results::default();
            let added = ready.into_iter().try_for_each(|next: Result<_, String>| {
                let (origin, answer) = next.map_err(Stop::Failed)?;
                self.add(origin, answer, &mut results)
            });
            writer.send(results);
            if let Err(stop) = added {
                return stop;
            }
        }
        Stop::Finished
    }

    fn add(&self, origin: Origin, answer: Answer, results: &mut Results) -> Result<(), Stop> {
        let input = &self.inputs[origin.input];
        let placed = |reason: String| Stop::Failed(format!("{}: {reason}", origin.place(input)));
        let had_entries = answer.as_ref().is_ok_and(|answered| answered.had_entries);
        let product = match answer.map(|answered| answered.product) {
            Ok(Some(product)) => {
                let product = origin.kept.beside(self.keep, product).map_err(placed)?;
                results.fates.push(Fate::Written { had_entries });
                results.tally.written += 1;
                results.tally.not_finite += u64::from(!product.is_finite());
                Some(product)
            }
            Ok(None) => {
                results.fates.push(Fate::Dropped { had_entries });
                results.tally.dropped += 1;
                None
            }
            Err(error) if self.skip_bad_events && error.is_event_specific() => {
                let reject = Reject {
                    file: input.location.name(),
                    line: origin.line(),
                    reason: with_sources(&error).into(),
                    event: origin.as_reject(),
                };
                append_line(&mut results.rejects, &reject);
                results.fates.push(Fate::Rejected);
                results.tally.rejected += 1;
                None
            }
            Err(error) if error.is_event_specific() => {
                let (place, line, reason) =
                    (origin.place(input), origin.line(), with_sources(&error));
                return Err(Stop::BadEvent {
                    place,
                    line,
                    reason,
                });
            }
            Err(error) => return Err(placed(with_sources(&error))),
        };
        results.reached = origin.mark;
        if let Some(product) = product.or(self.aligned.then_some(Datum::Null)) {
            let kept = origin.kept;
            results.rows.push(Row { kept, product });
        }
        Ok(())
    }
}
