//! The stage of a model with no producer, in which the events of a task share a call.
//!
//! If the call is refused, its halves are sent, and so on until the event at fault is alone. Only
//! then can the client prove that it is a bad one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use futures_util::stream::{FuturesUnordered, StreamExt};
use sonic_client::Result;
use sonic_client::untyped::{InputBatch, Model, OutputBatch, Signature};

use super::{Answer, Answered, Answers, Mapping, OWN_TASKS, Run, Stage, StageError};
use crate::compare::{CURRENT_EVENTS, Owners};
use crate::event::Field;
use crate::product::Datum;
use crate::read::{Divide, Group, Spots, Work};
use crate::window::entry_bytes;

/// Past this many events or bytes, a larger request saves next to nothing.
const MOST_EVENTS: usize = 4096;
const MOST_BYTES: usize = 2 << 20;

/// With fewer events, a task's own columns cost more than they save.
const COLUMN_EVENTS: usize = 64;

/// How many parts of a refused task are out at once. A bad event cannot be proved so until a good
/// one has been answered, so one at a time could wait for ever.
const PARTS_AT_ONCE: usize = 64;

pub(crate) struct Merged<M> {
    mapping: Arc<M>,
    model: Model,
    skips_bad_events: bool,
}

impl<M: Mapping> Merged<M> {
    pub(crate) fn new(mapping: &M, model: Model, skips_bad_events: bool) -> Result<Self> {
        Ok(Self {
            mapping: Arc::new(mapping.connected_to(&model)?),
            model,
            skips_bad_events,
        })
    }

    async fn answer_all(&self, group: &Group<M::Events>) -> Answers {
        let (mapping, events) = (&*self.mapping, &group.events);
        let mut inputs = self.model.inputs();
        let (state, counts) = mapping.fill(events, &mut inputs);
        let is_plain = matches!(group.spots, Spots::Rows(_))
            && group.repeated == 0
            && counts.iter().all(Result::is_ok);
        let in_columns = (is_plain && counts.len() >= COLUMN_EVENTS).then_some(0..counts.len());
        let (mut sheet, bounds) = Sheet::new(counts, group.repeated, self.skips_bad_events);
        let run_of = |events: Range<usize>| Run {
            first: events.start,
            bounds: &bounds[events.start..=events.end],
        };

        let mut sent = FuturesUnordered::new();
        sent.push(self.call(run_of(0..bounds.len() - 1), &group.spots, inputs));
        // The parts that wait, by their first events, and the entries to make their calls from.
        let (mut waiting, mut all) = (BTreeMap::new(), None);
        while let Some((run, outcome)) = sent.next().await {
            let Range { start, end } = run.events();
            let parts = match outcome {
                Ok(Some(outputs)) => {
                    if in_columns == Some(start..end)
                        && let Some(products) = mapping.columns(events, run, &outputs)
                    {
                        let had_entries = run.each().map(|(_, own)| !own.is_empty());
                        return Answers::Columns(products, had_entries.collect());
                    }
                    sheet.enter_products(run, mapping.results(events, &state, run, &outputs));
                    Vec::new()
                }
                Ok(None) => {
                    let middle = senders(run).nth(senders(run).count() / 2).unwrap_or(end);
                    vec![start..middle, middle..end]
                }
                Err(error) => {
                    let sender = senders(run).next().unwrap_or(start);
                    let blamed = if error.is_event_specific() {
                        sender
                    } else {
                        sender.max(group.repeated)
                    };
                    sheet.enter(blamed, Err(error.into()));
                    vec![start..sender, blamed + 1..end]
                }
            };
            if sheet.is_complete() {
                break;
            }
            waiting.extend(
                parts
                    .into_iter()
                    .map(|part| (part.start, part))
                    .filter(|(_, part)| !part.is_empty()),
            );
            while sent.len() < PARTS_AT_ONCE
                && let Some((_, part)) = waiting.pop_first()
            {
                if sheet.needs_any(&part) {
                    // A call takes its batch, and a copy for the rare refusal would cost every task.
                    let all = all.get_or_insert_with(|| self.filled(events));
                    let (run, mut inputs) = (run_of(part), self.model.inputs());
                    inputs.extend_from_batch(all, run.entries());
                    sent.push(self.call(run, &group.spots, inputs));
                }
            }
        }
        sheet.into_answers(|event| mapping.blank(events, event))
    }

    fn filled(&self, events: &M::Events) -> InputBatch {
        let mut inputs = self.model.inputs();
        self.mapping.fill(events, &mut inputs);
        inputs
    }

    /// Gives no outputs if the run has to be divided. A call with no entries makes no request.
    async fn call<'a>(
        &self,
        run: Run<'a>,
        spots: &Spots,
        inputs: InputBatch,
    ) -> (Run<'a>, Result<Option<OutputBatch>>) {
        let (spots, first, bounds) = (spots.clone(), run.first, run.bounds.to_vec());
        let owner = move |entry: usize| {
            let entry = bounds[0] + entry;
            let event = bounds[1..].partition_point(|&end| end <= entry);
            (event + 1 < bounds.len()).then(|| (spots.of(first + event), entry - bounds[event]))
        };
        let calling = async {
            match senders(run).nth(1) {
                Some(_) => self.model.infer_events(inputs).await,
                None => self.model.infer(inputs, None).await.map(Some),
            }
        };
        let outcome = CURRENT_EVENTS.scope(Owners::Several(Box::new(owner)), calling);
        (run, outcome.await)
    }
}

/// The events of a run that have entries.
fn senders(run: Run<'_>) -> impl Iterator<Item = usize> {
    (run.each()).filter_map(|(event, entries)| (!entries.is_empty()).then_some(event))
}

/// As many events as fill one request, if each has one entry.
fn events_per_task(model: &Signature) -> usize {
    if !model.can_merge() {
        return 1;
    }
    fitting_events(model).min(model.max_batch_size).max(1)
}

/// As many events as one task should have, whatever the model takes at once.
pub(super) fn fitting_events(model: &Signature) -> usize {
    (MOST_BYTES / entry_bytes(model).max(1)).clamp(1, MOST_EVENTS)
}

/// Makes tasks of `most` events.
pub(super) fn divide(mapping: &Arc<impl Mapping>, most: usize) -> Divide {
    let mapping = Arc::clone(mapping);
    Divide::new(most, move |piece, decoder| {
        decoder.together(piece, most, mapping.seed(), |own| mapping.gather(own))
    })
}

impl<M: Mapping> Stage for Merged<M> {
    fn fields(&self) -> Field {
        self.mapping.fields()
    }

    fn divide(&self) -> Divide {
        divide(&self.mapping, events_per_task(self.model.signature()))
    }

    fn answer(&self, work: Work) -> LocalBoxFuture<'_, Answers> {
        let group = work.downcast::<Group<M::Events>>().expect(OWN_TASKS);
        Box::pin(async move { self.answer_all(&group).await })
    }

    fn entries(&self, work: Work) -> Option<(InputBatch, Vec<Result<usize>>)> {
        let group = work.downcast::<Group<M::Events>>().expect(OWN_TASKS);
        let mut inputs = self.model.inputs();
        let (_, counts) = self.mapping.fill(&group.events, &mut inputs);
        Some((inputs, counts))
    }

    fn examples(&self) -> Option<Vec<Datum>> {
        Some(self.mapping.examples())
    }
}

/// The answers of a task, which come in any order.
pub(super) struct Sheet {
    /// Empty until the first answer, which never comes if the results stay in columns.
    answers: Vec<Option<Answer>>,
    /// The events whose answers are wanted. None is, past an event that ends the job.
    wanted: Range<usize>,
    /// The first of those that may have no answer yet.
    open: usize,
    skips_bad_events: bool,
}

impl Sheet {
    /// A sheet with the events that could not be filled, and the bounds of all events' entries.
    pub(super) fn new(
        counts: Vec<Result<usize>>,
        repeated: usize,
        skips_bad_events: bool,
    ) -> (Self, Vec<usize>) {
        let mut sheet = Self {
            answers: Vec::new(),
            wanted: repeated..counts.len(),
            open: repeated,
            skips_bad_events,
        };
        let mut bounds = vec![0; counts.len() + 1];
        for (event, count) in counts.into_iter().enumerate() {
            bounds[event + 1] = bounds[event] + count.as_ref().unwrap_or(&0);
            if let Err(error) = count {
                sheet.enter(event, Err(error.into()));
            }
        }
        (sheet, bounds)
    }

    /// An event keeps its first answer.
    fn enter(&mut self, event: usize, answer: Answer) {
        if !self.wanted.contains(&event) || self.has(event) {
            return;
        }
        self.answers.resize_with(self.wanted.end, || None);
        match answer {
            Err(StageError::BadEvent(..)) if self.skips_bad_events => {}
            Err(_) => self.wanted.end = event + 1,
            Ok(_) => {}
        }
        self.answers[event] = Some(answer);
    }

    fn has(&self, event: usize) -> bool {
        matches!(self.answers.get(event), Some(Some(_)))
    }

    pub(super) fn enter_products(&mut self, run: Run<'_>, products: Vec<Result<Option<Datum>>>) {
        for ((event, entries), product) in run.each().zip(products) {
            let answered = |product| Answered {
                product,
                had_entries: !entries.is_empty(),
            };
            self.enter(event, product.map(answered).map_err(Into::into));
        }
    }

    fn needs_any(&self, events: &Range<usize>) -> bool {
        events.start < self.wanted.end && self.wanted.start < events.end
    }

    fn is_complete(&mut self) -> bool {
        while self.open < self.wanted.end && self.has(self.open) {
            self.open += 1;
        }
        self.open >= self.wanted.end
    }

    pub(super) fn into_answers(mut self, blank: impl Fn(usize) -> Option<Datum>) -> Answers {
        let complete = |(answer, event)| match answer {
            Some(Err(StageError::BadEvent(why, _))) => {
                Err(StageError::BadEvent(why, blank(event).map(Box::new)))
            }
            Some(answer) => answer,
            None => Err(StageError::Unanswered),
        };
        self.answers.resize_with(self.wanted.end, || None);
        let wanted = self.answers.drain(self.wanted.clone());
        Answers::Each(wanted.zip(self.wanted).map(complete).collect())
    }
}
