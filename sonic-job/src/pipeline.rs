//! Keeps many tasks in flight, and hands their results to the writer in input order.

use std::iter::repeat_with;
use std::pin::pin;

use futures_util::stream::{Stream, StreamExt};
use sonic_client::with_sources;

use crate::error::JobError;
use crate::keep::Keep;
use crate::outcome::{Fate, Recipient, Reject, Results, Row, Stop};
use crate::product::Datum;
use crate::read::{Envelope, Envelopes, InputFile, ReadError, Task};
use crate::stage::{Answer, Answers, StageError};
use crate::window::Window;
use crate::workers::Workers;

/// The most tasks whose results go to the writer at once.
const TASKS_PER_WRITE: usize = 1024;

type AnsweredTask = Result<(Envelopes, Answers), ReadError>;

pub(crate) struct Pipeline<'a> {
    pub(crate) inputs: &'a [InputFile],
    pub(crate) keep: &'a [Keep],
    pub(crate) skips_bad_events: bool,
    pub(crate) skips_bad_files: bool,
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
                let events = next.as_ref().map_or(0, |task| task.envelopes.len());
                writer.reserve(events).await;
                let answering = async move {
                    let Task { envelopes, work } = next?;
                    let spot = Some(envelopes.first_spot());
                    Ok((envelopes, workers.answer(work, spot).await))
                };
                (events, answering)
            });

        let mut answered = pin!(self.window.run(tasks).ready_chunks(TASKS_PER_WRITE));
        while let Some(ready) = answered.next().await {
            let mut results = Results::default();
            let added = self.add_tasks(ready, &mut results, writer);
            writer.send(results);
            if let Err(stop) = added {
                return stop;
            }
        }
        Stop::Finished
    }

    fn add_tasks(
        &self,
        tasks: Vec<AnsweredTask>,
        results: &mut Results,
        writer: &impl Recipient,
    ) -> Result<(), Stop> {
        for task in tasks {
            let (envelopes, answers) = match task {
                Err(ReadError::Bad(file)) if self.skips_bad_files => {
                    results.bad_files.push(file);
                    continue;
                }
                task => task?,
            };
            if let Some(block) = self.as_block(&envelopes, &answers) {
                writer.send(std::mem::take(results));
                writer.send(block);
                continue;
            }
            results.fates.reserve(envelopes.len());
            results.rows.reserve(envelopes.len());
            // An event that its stage has passed over ends the job, and is not lost in silence.
            let missing = repeat_with(|| Err(StageError::Unanswered));
            let answers = answers.into_each().into_iter().chain(missing);
            for (envelope, answer) in envelopes.into_each().into_iter().zip(answers) {
                self.add_event(envelope, answer, results)?;
            }
        }
        Ok(())
    }

    /// A task's results, if no event of it needs a look of its own.
    fn as_block(&self, envelopes: &Envelopes, answers: &Answers) -> Option<Results> {
        match (envelopes, answers) {
            #[cfg(feature = "host")]
            (Envelopes::Rows(own), Answers::Columns(products, had_entries))
                if (self.keep.iter()).all(|keep| products.column_by_name(&keep.name).is_none()) =>
            {
                let written = Fate::Written { is_finite: true };
                Some(Results {
                    fates: had_entries.iter().map(|&own| (written, own)).collect(),
                    block: Some(crate::tabulate::Block {
                        kept: std::sync::Arc::clone(&own.table.kept),
                        rows: own.rows.clone(),
                        products: products.clone(),
                    }),
                    reached: own.of(own.rows.len() - 1).mark,
                    ..Results::default()
                })
            }
            _ => None,
        }
    }

    fn add_event(
        &self,
        envelope: Envelope,
        answer: Answer,
        results: &mut Results,
    ) -> Result<(), Stop> {
        let spot = envelope.spot;
        let place = || spot.within(self.inputs);
        let had_entries = answer.as_ref().is_ok_and(|answered| answered.had_entries);
        let (fate, product) = match answer.map(|answered| answered.product) {
            Ok(Some(product)) => {
                let product = envelope.kept.beside(self.keep, product);
                let product = product.map_err(|clash| JobError::At(place(), clash.into()))?;
                let is_finite = product.is_finite();
                (Fate::Written { is_finite }, Some(product))
            }
            Ok(None) => (Fate::Dropped, None),
            Err(StageError::BadEvent(error, blank)) => {
                let reject = Reject {
                    file: self.inputs[spot.input].location.name().into_owned(),
                    line: spot.line,
                    reason: with_sources(&error),
                    event: envelope.as_reject().into_owned(),
                };
                if !self.skips_bad_events {
                    return Err(Stop::BadEvent(place(), reject));
                }
                results.rejects.push(reject);
                let blank = blank.filter(|_| self.aligned);
                let blank = blank.and_then(|own| envelope.kept.beside(self.keep, *own).ok());
                (Fate::Rejected, blank)
            }
            Err(StageError::Call(error)) => return Err(JobError::At(place(), error.into()).into()),
            Err(error) => return Err(JobError::At(place(), error.into()).into()),
        };
        results.fates.push((fate, had_entries));
        results.reached = envelope.mark;
        if let Some(product) = product.or(self.aligned.then_some(Datum::Null)) {
            results.rows.push(Row {
                kept: envelope.kept,
                is_blank: matches!(fate, Fate::Rejected) && !product.is_null(),
                product,
            });
        }
        Ok(())
    }
}
