//! Keeps many tasks in flight, and hands their results to the writer in input order.

use std::pin::pin;

use futures_util::stream::{Stream, StreamExt};

use crate::error::JobError;
use crate::keep::Keep;
use crate::outcome::{Fate, Recipient, Reject, Results, Row, Stop, append_line};
use crate::product::Datum;
use crate::read::{Envelope, InputFile, ReadError, Task};
use crate::stage::{Answer, StageError};
use crate::window::Window;
use crate::workers::Workers;
use sonic_client::with_sources;

/// The most tasks whose results go to the writer at once.
const TASKS_PER_WRITE: usize = 1024;

pub(crate) struct Pipeline<'a> {
    pub(crate) inputs: &'a [InputFile],
    pub(crate) keep: &'a [Keep],
    pub(crate) skip_bad_events: bool,
    /// Whether an event without a product gets a null result.
    pub(crate) aligned: bool,
    pub(crate) window: &'a Window,
}

impl Pipeline<'_> {
    pub(crate) async fn run(
        &self,
        tasks: impl Stream<Item = Result<Task, ReadError>>,
        workers: &Workers<'_, '_>,
        writer: &impl Recipient,
    ) -> Stop {
        let tasks = tasks
            // A slow reader of the results holds up new tasks, but never those that are out.
            .then(|next| async {
                writer.reserve().await;
                next
            })
            .map(|next| async move {
                let Task { envelopes, work } = next?;
                let answers = workers.answer(work, envelopes.first().map(|first| first.spot));
                let answers = answers.await;
                Ok(envelopes.into_iter().zip(answers))
            });

        let mut answered = pin!(self.window.run(tasks).ready_chunks(TASKS_PER_WRITE));
        while let Some(ready) = answered.next().await {
            let mut results = Results {
                tasks: ready.len(),
                ..Results::default()
            };
            let added = ready
                .into_iter()
                .try_for_each(|next: Result<_, ReadError>| {
                    let mut events = next?;
                    Iterator::try_for_each(&mut events, |(envelope, answer)| {
                        self.add(envelope, answer, &mut results)
                    })
                });
            writer.send(results);
            if let Err(stop) = added {
                return stop;
            }
        }
        Stop::Finished
    }

    fn add(&self, envelope: Envelope, answer: Answer, results: &mut Results) -> Result<(), Stop> {
        let spot = envelope.spot;
        let placed = |source| JobError::At {
            place: spot.within(self.inputs),
            source,
        };
        let had_entries = answer.as_ref().is_ok_and(|answered| answered.had_entries);
        let product = match answer.map(|answered| answered.product) {
            Ok(Some(product)) => {
                let product = envelope
                    .kept
                    .beside(self.keep, product)
                    .map_err(|clash| placed(clash.into()))?;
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
            Err(StageError::BadEvent(error)) if self.skip_bad_events => {
                let reject = Reject {
                    file: self.inputs[spot.input].location.name(),
                    line: spot.line,
                    reason: with_sources(&error).into(),
                    event: envelope.as_reject(),
                };
                append_line(&mut results.rejects, &reject);
                results.fates.push(Fate::Rejected);
                results.tally.rejected += 1;
                None
            }
            Err(StageError::BadEvent(error)) => {
                let (place, line, reason) =
                    (spot.within(self.inputs), spot.line, with_sources(&error));
                return Err(Stop::BadEvent {
                    place,
                    line,
                    reason,
                });
            }
            Err(error) => return Err(placed(error.into()).into()),
        };
        results.reached = envelope.mark;
        if let Some(product) = product.or(self.aligned.then_some(Datum::Null)) {
            let kept = envelope.kept;
            results.rows.push(Row { kept, product });
        }
        Ok(())
    }
}
