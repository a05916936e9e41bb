//! The sink and the rejects file, and the checkpoints that keep them in step.

use std::sync::Arc;
use std::time::{Duration, Instant};

use sonic_client::untyped::Model;

use super::BadFileList;
use super::jsonl::append_line;
use super::rejects::Rejects;
use super::sink::Sink;
use crate::error::{FileError, JobError};
use crate::outcome::{Outcome, Results, Stop, Totals};
use crate::read::{BadFile, InputFile};
use crate::resume::{Checkpoint, Fingerprint, ModelIdentity, State};

/// The least and the most time between checkpoints. Each waits for the disk, so they grow rarer.
const PAUSES: (Duration, Duration) = (Duration::from_millis(20), Duration::from_secs(5));

/// More bytes of rejects than this do not wait for the next checkpoint.
const MAX_WAITING_REJECTS: usize = 4 << 20;

pub(crate) struct Journal {
    pub(super) sink: Box<dyn Sink>,
    rejects: Option<Rejects>,
    /// `None` if the output cannot be resumed.
    state: Option<State>,
    /// What the next checkpoint will say, and when.
    done: Checkpoint,
    bad_files: Vec<BadFile>,
    /// Where those are listed, and the job's inputs. `None` if the job has an output for each.
    list: Option<(BadFileList, Arc<[InputFile]>)>,
    /// Some servers name their version only in replies, so each checkpoint asks these anew.
    pub(crate) models: Vec<Model>,
    due: Instant,
    started: Instant,
    resumed: u64,
}

impl Journal {
    pub(super) fn new(
        sink: Box<dyn Sink>,
        rejects: Option<Rejects>,
        list: Option<(BadFileList, Arc<[InputFile]>)>,
        state: Option<State>,
    ) -> Self {
        let done = state.as_ref().map(|state| state.done).unwrap_or_default();
        Self {
            sink,
            rejects,
            bad_files: state.iter().flat_map(|own| own.bad_files.clone()).collect(),
            list,
            state,
            done,
            models: Vec::new(),
            due: Instant::now() + PAUSES.0,
            started: Instant::now(),
            resumed: done.events.events(),
        }
    }

    /// Some servers name their version only in replies, so it is known only once a resumed job has
    /// run its first events again.
    pub(crate) fn check_versions(&self, models: &[ModelIdentity]) -> Result<(), JobError> {
        self.state.as_ref().map_or(Ok(()), |state| {
            let checked = state.job.check_versions(models);
            checked.map_err(|why| why.against_resuming(&state.out))
        })
    }

    pub(super) fn is_resumable(&self) -> bool {
        self.state.is_some()
    }

    /// Counts the events only once their results and their rejects are both taken.
    pub(super) fn write(&mut self, results: Results) -> Result<(), Stop> {
        if results.fates.is_empty() {
            self.bad_files.extend(results.bad_files);
            return Ok(());
        }
        if let Some(state) = &mut self.state {
            let examples = state.examples.get_or_insert_default();
            examples.choose_from(&results, self.done.events.events());
        }
        #[cfg(feature = "host")]
        if let Some(block) = results.block {
            self.sink.write_block(block)?;
        }
        self.sink.write(results.rows)?;
        if let Some(rejects) = &mut self.rejects {
            for reject in &results.rejects {
                append_line(&mut rejects.waiting, reject);
            }
            if self.state.is_none() {
                rejects.append_waiting()?;
            } else if rejects.waiting.len() > MAX_WAITING_REJECTS {
                self.due = self.started;
            }
        }
        for (fate, _) in results.fates {
            self.done.events.count(fate);
        }
        self.bad_files.extend(results.bad_files);
        self.done.piped_crc32 = results.reached.piped_crc32;
        self.done.into_piece = results.reached.into_piece;
        Ok(())
    }

    /// Returns the time until it should be called again, if nothing is written before.
    pub(super) fn checkpoint_if_due(&mut self) -> Result<Duration, FileError> {
        match self.due.saturating_duration_since(Instant::now()) {
            Duration::ZERO => self.checkpoint().map(|()| Duration::MAX),
            wait => Ok(wait),
        }
    }

    fn checkpoint(&mut self) -> Result<(), FileError> {
        let now = (self.done.events.events(), self.bad_files.len());
        let is_behind =
            |state: &&mut State| (state.done.events.events(), state.bad_files.len()) != now;
        let Some(state) = self.state.as_mut().filter(is_behind) else {
            return Ok(());
        };
        let begun = Instant::now();
        self.done.out = self.sink.commit()?;
        if let Some(rejects) = &mut self.rejects {
            if !rejects.waiting.is_empty() {
                state.announced_rejects = Some(Fingerprint::of(&rejects.waiting));
                state.save()?;
            }
            self.done.rejects = rejects.commit()?;
        }
        (state.done, state.announced_rejects) = (self.done, None);
        let models: Vec<_> = self.models.iter().map(ModelIdentity::new).collect();
        state.job.include(&models);
        state.bad_files.clone_from(&self.bad_files);
        state.save()?;
        let pause = (self.started.elapsed() / 4).max(begun.elapsed() * 10);
        self.due = Instant::now() + pause.clamp(PAUSES.0, PAUSES.1);
        Ok(())
    }

    fn totals(&self) -> Totals {
        let rejects = self
            .rejects
            .iter()
            .filter(|_| self.done.events.rejected > 0);
        Totals {
            events: self.done.events,
            resumed: self.resumed,
            rejects: rejects
                .map(|own| own.file.path.display().to_string())
                .collect(),
            bad_files: self.bad_files.clone(),
            versions: (self.state.iter())
                .filter_map(|own| own.job.versions())
                .collect(),
        }
    }

    /// One output of many may have only rejected events, since its input may have only one.
    fn verdict(&self) -> Stop {
        let of_whole_job = |(_, inputs): &(_, Arc<[_]>)| self.totals().verdict(inputs.len());
        self.list.as_ref().map_or(Stop::Finished, of_whole_job)
    }

    fn list_bad_files(&self, is_finished: bool) -> Result<(), FileError> {
        let is_listed = self.state.as_ref().is_some_and(|state| state.is_embedded);
        let Some((list, inputs)) = self.list.as_ref().filter(|_| !is_listed) else {
            return Ok(());
        };
        let done = inputs
            .iter()
            .filter(|_| is_finished)
            .map(|own| own.source.listed());
        list.update(&self.bad_files, done)
    }

    /// Whether the output, if it is to be completed, has types that no product has shown.
    pub(super) fn lacks_types(&mut self) -> bool {
        matches!(self.verdict(), Stop::Finished) && self.sink.lacks_types()
    }

    /// Saves the progress and, if the job has finished well, completes the output. `models` are as
    /// the last event left them.
    pub(super) fn close(mut self, stop: Stop, models: &[ModelIdentity]) -> Outcome {
        // The sample may have run since, and its servers are not the job's.
        self.models.clear();
        if let Some(state) = &mut self.state {
            state.job.include(models);
        }
        let is_finished = matches!(stop, Stop::Finished);
        let stop = match (
            stop,
            self.checkpoint()
                .and_then(|()| self.list_bad_files(is_finished)),
        ) {
            (Stop::Finished | Stop::Signal(_), Err(error)) => error.into(),
            (Stop::Finished, _) => match self.verdict() {
                Stop::Finished => (self.sink.complete(self.state.as_mut()))
                    .map_or_else(Stop::from, |()| Stop::Finished),
                refusal => refusal,
            },
            (stop, _) => stop,
        };
        Outcome {
            stop,
            totals: self.totals(),
            resumable: self.state.map(|state| state.out),
        }
    }
}
