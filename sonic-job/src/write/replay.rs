//! Passes over the events that an earlier run did, and runs a few of them again to compare.
//!
//! That finds what no checksum shows, such as new code, or new weights on a server.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};

use serde_json::Value;

use super::digest::{Digest, Tolerance};
use super::examples::Examples;
use super::files::Files;
use super::state::{Progress, State};
use crate::keep::Keep;
use crate::read::{Events, ReadError};
use crate::rerun::{Redone, Rerun};
use sonic_client::BoxError;

/// Without examples, the first events are run until so many with entries have given their rows.
const ENOUGH_ROWS: u32 = 8;
/// Behind a filter that may take too long, so there are limits on the events and on their requests.
const MAX_EVENTS: u64 = 10_000;
const MAX_EVENTS_WITH_ENTRIES: u32 = 256;
/// The rows that show how large each field's numbers are.
const ROWS_FOR_SCALE: usize = 64;

pub(super) struct Replay<'a, 'r> {
    pub(super) files: &'a Files,
    pub(super) keep: &'a [Keep],
    /// Infinite if nothing is to be compared.
    pub(super) tolerance: f64,
    pub(super) events: &'a mut Events,
    pub(super) rerun: &'a mut Rerun<'r>,
}

/// Why a job cannot go on.
enum Obstacle {
    /// The place of an event, and how its result differs.
    OtherResult(String, String),
    OtherInput,
    /// Nothing is known to have changed.
    Failed(String),
}

impl From<ReadError> for Obstacle {
    fn from(error: ReadError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<String> for Obstacle {
    fn from(reason: String) -> Self {
        Self::Failed(reason)
    }
}

impl Replay<'_, '_> {
    /// Leaves the events after those that `earlier` counts, and gives the examples to go on with.
    /// `has_rows` tells whether the file that grows still has that run's results.
    pub(super) fn check(mut self, earlier: &State, has_rows: bool) -> Result<Examples, String> {
        let (done, count) = (&earlier.done, earlier.done.events.events());
        let mut examples = earlier.examples.clone().unwrap_or_default();
        examples.keep_first(count);
        let compared = match earlier.examples {
            _ if self.tolerance.is_infinite() => Ok(()),
            Some(_) => self.compare_examples(&examples),
            None if has_rows => self.compare_first_rows(done, &mut examples),
            None => Ok(()),
        };
        let checked = match compared {
            // Other events would explain other results, and a pipe's are known only at their end.
            Ok(()) | Err(Obstacle::OtherResult(..)) => self.skip_rest(done).and(compared),
            failed => failed,
        };
        let why = match checked {
            Ok(()) => return Ok(examples),
            Err(Obstacle::Failed(reason)) => return Err(reason),
            Err(Obstacle::OtherInput) => {
                format!("the input has changed within its first {count} events")
            }
            Err(Obstacle::OtherResult(place, how)) => format!(
                "{place} now gives another result ({how}), so the weights or the code have changed. \
                 If the model is random, `--set resume_tolerance=inf` goes on"
            ),
        };
        Err(State::refusal(&self.files.out, &why))
    }

    fn skip_rest(&mut self, done: &Progress) -> Result<(), Obstacle> {
        match self.events.skip_to(done.events.events())? {
            Some(mark) if mark.piped_crc32 == done.piped_crc32 => Ok(()),
            _ => Err(Obstacle::OtherInput),
        }
    }

    fn redo(&mut self, event: u64) -> Result<Redone, Obstacle> {
        self.events.skip_to(event)?.ok_or(Obstacle::OtherInput)?;
        (self.rerun)(self.events)?.ok_or(Obstacle::OtherInput)
    }

    fn compare_examples(&mut self, examples: &Examples) -> Result<(), Obstacle> {
        let examples = examples.in_order();
        let results = examples
            .iter()
            .filter_map(|example| example.result.as_ref());
        let tolerance = Tolerance::new(self.tolerance, results);
        for example in examples {
            let Redone { place, answer } = self.redo(example.event)?;
            let how = match (&example.result, answer.map(|answer| answer.product)) {
                (Some(was), Ok(Some(now))) => tolerance.difference(was, &Digest::of(&now)),
                (None, Ok(None)) => None,
                (Some(_), Ok(None)) => Some("it was written and is dropped".to_owned()),
                (None, Ok(Some(_))) => Some("it was dropped and is written".to_owned()),
                (_, Err(reason)) => Some(reason),
            };
            if let Some(how) = how {
                return Err(Obstacle::OtherResult(place, how));
            }
        }
        Ok(())
    }

    /// For a state of 0.1.0 or 0.1.1, which has no examples. A row does not say which event it is
    /// from, so an event that does not give the next row may be one of those that were rejected.
    fn compare_first_rows(
        &mut self,
        done: &Progress,
        examples: &mut Examples,
    ) -> Result<(), Obstacle> {
        let mut rows = self.rows(done.out.bytes)?;
        let first: Vec<_> = rows
            .by_ref()
            .take(ROWS_FOR_SCALE)
            .collect::<Result<_, _>>()?;
        let tolerance = Tolerance::new(self.tolerance, &first);
        let (mut rows, events) = (
            first.into_iter().map(Ok).chain(rows).peekable(),
            done.events.events(),
        );
        let (mut matched, mut with_entries, mut unmatched) = (0, 0, 0);
        // The first result that has no row, since an event last gave its own.
        let mut doubt = None;
        for event in 0..events.min(MAX_EVENTS) {
            let Some(row) = rows.peek() else { break };
            let row = row.as_ref().map_err(String::clone)?;
            if matched == ENOUGH_ROWS || with_entries == MAX_EVENTS_WITH_ENTRIES {
                break;
            }
            let Redone { place, answer } = self.redo(event)?;
            let how = match answer {
                Ok(answer) => {
                    let product = answer.product.as_ref();
                    examples.offer(event, answer.had_entries, product);
                    with_entries += u32::from(answer.had_entries);
                    let now = product.map(Digest::of).unwrap_or_default();
                    match tolerance.difference(row, &now) {
                        None => {
                            matched += u32::from(answer.had_entries);
                            (doubt, _) = (None, rows.next());
                            continue;
                        }
                        // It has no row, and a later event must give this one.
                        Some(_) if now.is_empty() && event + 1 < events => continue,
                        Some(how) => {
                            doubt.get_or_insert_with(|| {
                                Obstacle::OtherResult(place.clone(), how.clone())
                            });
                            how
                        }
                    }
                }
                Err(reason) => reason,
            };
            unmatched += 1;
            if unmatched > done.events.rejected || event + 1 == events {
                return Err(doubt.unwrap_or(Obstacle::OtherResult(place, how)));
            }
        }
        doubt.map_or(Ok(()), Err)
    }

    /// The products in the first `bytes` of the file that grows, except those that have no values.
    fn rows(
        &self,
        bytes: u64,
    ) -> Result<impl Iterator<Item = Result<Digest, String>> + use<>, String> {
        let (path, keep) = (self.files.growing(), self.keep.to_vec());
        let file = File::open(&path).map(|file| BufReader::new(file.take(bytes)));
        let failed = move |error: BoxError| format!("cannot read {}: {error}", path.display());
        let file = file.map_err(|error| failed(error.into()))?;
        let rows: Box<dyn Iterator<Item = Result<Value, BoxError>>> = match () {
            #[cfg(feature = "parquet")]
            () if self.files.is_spooled() => Box::new(super::spool::products(file, keep.len())),
            () => Box::new(file.lines().map(|line| Ok(serde_json::from_str(&line?)?))),
        };
        let digests = rows.map(move |row| {
            let mut row = row.map_err(&failed)?;
            if let Some(members) = row.as_object_mut() {
                members.retain(|name, _| keep.iter().all(|kept| kept.name != *name));
            }
            Ok(Digest::of_json(row))
        });
        Ok(digests.filter(|row| !row.as_ref().is_ok_and(Digest::is_empty)))
    }
}
