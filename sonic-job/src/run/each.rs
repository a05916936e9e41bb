//! Fills an output for each input, one after another.

use super::outputs::Outputs;
use crate::error::JobError;
use crate::outcome::{Outcome, Remedy, Stop, Totals};
use crate::plan::Part;
use crate::read::{self, BadFile, ReadError};
use crate::write::{BadFileList, Opened};

impl Outputs<'_, '_, '_> {
    /// A cluster's task has one part and no `list`. Its submitter judges the job as a whole.
    pub(super) async fn fill_each(
        &mut self,
        parts: &[Part],
        list: Option<&BadFileList>,
    ) -> Outcome {
        let flags = self.run.flags;
        let only_checks = flags.task.as_ref().is_some_and(|task| task.only_checks);
        // A new output has nothing of its own to show that the model or the code has changed, so
        // the others are checked before anything is written.
        let mut finished = Vec::new();
        for part in parts {
            let is_checked = !flags.overwrite && (list.is_some() || only_checks);
            finished.push(match self.check(part, is_checked).await {
                Ok(totals) => totals,
                Err(stop) => {
                    if matches!(stop, Stop::Failed(JobError::Resume(..))) {
                        tracing::info!("deleting an output starts only that file again");
                    }
                    return stop.into();
                }
            });
        }
        let (mut all, mut done, mut position) = (Outcome::from(Stop::Finished), Vec::new(), 0);
        for (part, finished) in parts.iter().zip(finished).filter(|_| !only_checks) {
            let (input, events) = (&part.inputs[0], all.totals.events.events());
            let left = self
                .run
                .settings
                .limit
                .map(|limit| limit.saturating_sub(events));
            if left == Some(0) {
                break;
            }
            let outcome = match finished {
                Some(totals) => Outcome {
                    totals,
                    ..Stop::Finished.into()
                },
                None => self.fill_one_of_each(part, left, position).await,
            };
            position += input.own_bytes().unwrap_or(0);
            all.totals.add(outcome.totals);
            match outcome.stop {
                Stop::Finished => done.push(&input.source),
                Stop::Failed(JobError::Read(ReadError::Bad(file)))
                    if list.is_some() && flags.skips_bad_files() =>
                {
                    all.totals.bad_files.push(file);
                }
                stop => {
                    all.stop = stop;
                    break;
                }
            }
        }
        if matches!(all.stop, Stop::Finished) && list.is_some() {
            all.stop = all.totals.verdict(parts.len());
        }
        let done = done.into_iter().map(read::Source::listed);
        match list.map(|list| list.update(&all.totals.bad_files, done)) {
            Some(Err(error)) => error.into(),
            _ => all,
        }
    }

    /// Fails if the output has been begun and cannot be resumed. Gives its totals if it is finished.
    async fn check(&mut self, part: &Part, is_checked: bool) -> Result<Option<Totals>, Stop> {
        let input = &part.inputs[0];
        // A pipe is read only once, and a bad file is reported in its turn.
        if !is_checked || !part.outlet.is_begun() || input.is_piped() || input.unreadable.is_some()
        {
            return Ok(None);
        }
        match self.open(part, self.run.settings.limit, true).await {
            Ok((_, Opened::Finished(totals))) => Ok(Some(totals)),
            Ok(_) | Err(Stop::Failed(JobError::Read(ReadError::Bad(_)))) => Ok(None),
            Err(stop) => Err(stop),
        }
    }

    /// An input that is at fault gets no output, so that it starts afresh once it is mended. An
    /// output that this run has not opened is left alone, unless it is to be overwritten.
    async fn fill_one_of_each(
        &mut self,
        part: &Part,
        limit: Option<u64>,
        position: u64,
    ) -> Outcome {
        let input = &part.inputs[0];
        let outcome = match &input.unreadable {
            Some(why) => ReadError::Bad(input.as_bad(0, why.clone())).into(),
            None => self.fill(part, limit, position).await,
        };
        let remedy = outcome.stop.remedy();
        if !matches!(remedy, Some(Remedy::SkipEvents | Remedy::SkipFiles)) {
            return outcome;
        }
        // What an earlier job left would pass for this one's.
        let replaces = self.run.flags.overwrite && input.unreadable.is_some();
        if outcome.resumable.is_some() || replaces {
            part.outlet.discard();
        }
        match outcome.stop {
            Stop::Failed(JobError::Read(ReadError::Bad(file))) => {
                let events = part.outlet.events_in_output();
                ReadError::Bad(BadFile { events, ..file }).into()
            }
            stop => stop.into(),
        }
    }
}
