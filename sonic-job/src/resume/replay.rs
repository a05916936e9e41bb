//! Passes over the events that an earlier run did, and runs a few of them again to compare.
//!
//! Running events again finds what no checksum shows, such as new code, or new weights on a server.

use serde_json::Value;

use super::digest::{Digest, Tolerance};
use super::examples::Examples;
use super::state::State;
use crate::error::{FileError, JobError, Obstacle, ResultChange};
use crate::read::{Events, Mark};
use crate::rerun::{Redone, Rerun};

/// Without examples, the first events are run until so many with entries have given their rows.
const ENOUGH_ROWS: u32 = 8;
/// Behind a filter that may take too long, so there are limits on the events and on their requests.
const MAX_EVENTS: u64 = 10_000;
const MAX_EVENTS_WITH_ENTRIES: u32 = 256;
/// The rows that show how large each field's numbers are.
const ROWS_FOR_SCALE: usize = 64;

/// The products that an earlier run wrote, without the kept columns.
pub(crate) type Products = Box<dyn Iterator<Item = Result<Value, FileError>>>;

pub(crate) struct Replay<'a> {
    pub(crate) earlier: &'a State,
    /// Infinite if nothing is to be compared.
    pub(crate) tolerance: f64,
    pub(crate) events: &'a mut Events,
    pub(crate) rerun: &'a Rerun,
}

impl Replay<'_> {
    /// Leaves the events after those that the earlier run did, and gives the examples to go on
    /// with. `products` opens that run's results, unless they have been published.
    pub(crate) fn check(
        mut self,
        products: Option<impl FnOnce() -> Result<Products, FileError>>,
    ) -> Result<Examples, JobError> {
        let State { out, done, .. } = self.earlier;
        let mut examples = self.earlier.examples.clone().unwrap_or_default();
        examples.keep_first(done.events.events());
        let other_result = match (&self.earlier.examples, products) {
            _ if self.tolerance.is_infinite() => None,
            (Some(_), _) => self.compare_examples(&examples)?,
            (None, Some(products)) => self.compare_first_rows(products()?, &mut examples)?,
            (None, None) => None,
        };
        // Other events would explain other results, and a pipe's are known only at their end.
        if self.skip_to(done.events.events())?.piped_crc32 != done.piped_crc32 {
            return Err(self.other_events());
        }
        if self.rerun.merges_events() {
            self.events.repeat(done.into_piece)?;
        }
        other_result.map_or(Ok(examples), |why| Err(why.against_resuming(out)))
    }

    fn other_events(&self) -> JobError {
        Obstacle::Events(self.earlier.done.events.events()).against_resuming(&self.earlier.out)
    }

    fn skip_to(&mut self, event: u64) -> Result<Mark, JobError> {
        let mark = self.events.skip_to(event)?;
        mark.ok_or_else(|| self.other_events())
    }

    fn redo(&mut self, event: u64) -> Result<Redone, JobError> {
        self.skip_to(event)?;
        let redone = self.rerun.next(self.events)?;
        redone.ok_or_else(|| self.other_events())
    }

    fn compare_examples(&mut self, examples: &Examples) -> Result<Option<Obstacle>, JobError> {
        let examples = examples.in_order();
        let results = examples.iter().flat_map(|example| &example.result);
        let tolerance = Tolerance::new(self.tolerance, results);
        for example in examples {
            let Redone { place, answer } = self.redo(example.event)?;
            let how = match (&example.result, answer.map(|answer| answer.product)) {
                (Some(was), Ok(Some(now))) => tolerance.change(was, &Digest::of(&now)),
                (None, Ok(None)) => None,
                (Some(_), Ok(None)) => Some(ResultChange::Dropped),
                (None, Ok(Some(_))) => Some(ResultChange::Written),
                (_, Err(reason)) => Some(ResultChange::Bad(reason)),
            };
            if let Some(how) = how {
                return Ok(Some(Obstacle::OtherResult { place, how }));
            }
        }
        Ok(None)
    }

    /// Checks a state of 0.1.0 or 0.1.1, which has no examples. A row does not say which event it is
    /// from, so an event that does not give the next row may be one of those that were rejected.
    fn compare_first_rows(
        &mut self,
        products: Products,
        examples: &mut Examples,
    ) -> Result<Option<Obstacle>, JobError> {
        let digests = products.map(|product| product.map(Digest::of_json));
        let mut rows = digests.filter(|row| !row.as_ref().is_ok_and(Digest::is_empty));
        let first: Vec<_> = (rows.by_ref().take(ROWS_FOR_SCALE)).collect::<Result<_, _>>()?;
        let tolerance = Tolerance::new(self.tolerance, &first);
        let mut rows = first.into_iter().map(Ok).chain(rows);

        let (done, mut next_row) = (self.earlier.done.events, rows.next().transpose()?);
        let (mut matched, mut with_entries, mut unmatched) = (0, 0, 0);
        // The first result that has no row, since an event last gave its own.
        let mut doubt = None;
        for event in 0..done.events().min(MAX_EVENTS) {
            let Some(row) = &next_row else { break };
            if matched == ENOUGH_ROWS || with_entries == MAX_EVENTS_WITH_ENTRIES {
                break;
            }
            let is_last = event + 1 == done.events();
            let Redone { place, answer } = self.redo(event)?;
            let (other_result, mut bad) = (|how| Some(Obstacle::OtherResult { place, how }), None);
            match answer {
                Ok(answer) => {
                    let product = answer.product.as_ref();
                    examples.offer(event, answer.had_entries, product);
                    with_entries += u32::from(answer.had_entries);
                    let now = product.map(Digest::of).unwrap_or_default();
                    match tolerance.change(row, &now) {
                        None => {
                            matched += u32::from(answer.had_entries);
                            (doubt, next_row) = (None, rows.next().transpose()?);
                            continue;
                        }
                        // The event has no row, and a later one must give this row.
                        Some(_) if now.is_empty() && !is_last => continue,
                        Some(how) => doubt = doubt.or(other_result(how)),
                    }
                }
                Err(reason) => bad = other_result(ResultChange::Bad(reason)),
            }
            unmatched += 1;
            if unmatched > done.rejected || is_last {
                return Ok(doubt.or(bad));
            }
        }
        Ok(doubt)
    }
}
