//! Opens a job's files, at their start or where an earlier run left them.

use std::fs::{self, TryLockError};
use std::path::{Path, PathBuf};

use super::{Outlet, real_name};
use crate::beside;
use crate::error::{FileError, JobError, Obstacle, OutError, cannot_write};
use crate::outcome::Totals;
use crate::read::{Events, InputFile};
use crate::report::Console;
use crate::rerun::Rerun;
use crate::resume::{JobIdentity, Replay, State};
use crate::write::apart::real;
use crate::write::appender::Appender;
use crate::write::csv::Csv;
use crate::write::draft::Draft;
use crate::write::each;
use crate::write::files::Files;
use crate::write::journal::Journal;
use crate::write::jsonl::JsonLines;
use crate::write::rejects::Rejects;
use crate::write::sink::Sink;

pub(crate) enum Opened {
    Journal(Box<Journal>),
    /// A check has found that the output can be resumed.
    Resumable,
    /// A check has found nothing left to do.
    Finished(Totals),
}

impl Outlet {
    /// Opens the files, and moves `events` past those that they already hold. With
    /// `only_checks`, no file is changed.
    pub(crate) fn open(
        &self,
        identity: impl FnOnce(&[InputFile]) -> Result<JobIdentity, FileError>,
        events: &mut Events,
        rerun: &Rerun,
        console: &Console,
        only_checks: bool,
    ) -> Result<Opened, JobError> {
        let (keep, inputs) = (events.keep().to_vec(), events.inputs());
        let list = (!self.is_one_of_each).then(|| (self.bad_files.clone(), events.inputs()));
        let journal =
            |sink, rejects, state| Opened::Journal(Journal::new(sink, rejects, list, state).into());
        let json_lines = |file| -> Box<dyn Sink> {
            Box::new(JsonLines {
                file,
                keep: keep.clone(),
                console: console.clone(),
                cores: rerun.cores.clone(),
            })
        };
        let Some(files) = &self.files else {
            let sink = json_lines(self.out.as_deref().map(Appender::new));
            let rejects = self.rejects.as_deref().map(Rejects::new);
            return Ok(journal(sink, rejects, None));
        };

        let (out, job) = (&files.out, identity(&inputs)?);
        if !only_checks && !each::is_begun(out) {
            // The state of a deleted file must never meet the new one.
            _ = fs::remove_file(beside::state(out));
        }
        let mut growing = Appender::new(&files.growing());
        if !only_checks {
            lock(out, &mut growing)?;
        }
        let earlier = self.earlier_state()?;
        let mut state = match &earlier {
            None => State::new(out, job),
            Some(earlier) => {
                let job = job.continuing(&earlier.job, &earlier.bad_files);
                let job = job.map_err(|why| why.against_resuming(out))?;
                events.leave_out(&earlier.bad_files);
                let published = files.check_written(earlier, &mut growing)?;
                let replay = Replay {
                    earlier,
                    tolerance: self.resume_tolerance,
                    events,
                    rerun,
                };
                let products = || files.products(earlier.done.out.bytes, &keep);
                let examples = replay.check(published.is_none().then_some(products))?;
                earlier.taken_over_by(job, examples, published)
            }
        };
        if only_checks {
            return Ok(self.checked(&state));
        }
        for file in &mut state.bad_files {
            // The file may have been moved.
            file.listed = inputs
                .get(file.input)
                .map(|own| own.source.listed())
                .unwrap_or_default();
        }
        let rejects = self.take_over(files, &mut state, earlier.as_ref())?;
        growing.cut()?;

        if let Some(delimiter) = files.delimiter {
            let sink = Box::new(Csv {
                delimiter,
                draft: Draft::new(files, &state),
                spool: growing,
                keep,
                has_products: state.done.events.written > 0,
                examples: Vec::new(),
                cores: rerun.cores.clone(),
            });
            return Ok(journal(sink, rejects, Some(state)));
        }
        #[cfg(feature = "parquet")]
        if files.is_spooled {
            let spool =
                crate::write::spool::Spool::new(files, growing, &state, events, &rerun.cores)?;
            return Ok(journal(Box::new(spool), rejects, Some(state)));
        }
        let sink = json_lines(Some(growing));
        Ok(journal(sink, rejects, Some(state)))
    }

    fn checked(&self, state: &State) -> Opened {
        // A spool is left if the job died just after publishing.
        if state.published.is_none()
            || self
                .files
                .as_ref()
                .is_some_and(|own| own.growing().exists())
        {
            return Opened::Resumable;
        }
        let events = state.done.events;
        let rejects =
            (events.rejected > 0).then(|| beside::rejects(&state.out).display().to_string());
        Opened::Finished(Totals {
            events,
            resumed: events.events(),
            rejects: Vec::from_iter(rejects),
            bad_files: Vec::new(),
            versions: state.job.versions().into_iter().collect(),
        })
    }

    /// Makes the files beside the output fit `state`, and gives the rejects. Each step leaves files
    /// that can be resumed, whenever the job dies.
    fn take_over(
        &self,
        files: &Files,
        state: &mut State,
        earlier: Option<&State>,
    ) -> Result<Option<Rejects>, JobError> {
        let out = &files.out;
        // A run that skips nothing still has to take back the rejects that were not counted.
        let rejects = (self.rejects.clone()).or(state.rejects_path.as_ref().map(PathBuf::from));
        state.rejects_path = rejects.as_deref().map(real_name);
        let mut rejects = rejects.as_deref().map(Rejects::new);
        if state.is_embedded {
            // The output is finished, and its rejects may have been moved out of its folder.
            return Ok(rejects);
        }
        if let Some(rejects) = &mut rejects {
            let checked = rejects.file.check_start(state.done.rejects);
            checked.map_err(|error| Obstacle::File(error).against_resuming(out))?;
        }
        let replaced = (rejects.is_some() && earlier.is_none()).then(|| State::load(out).ok()?);
        if files.is_spooled && state.published.is_none() {
            _ = fs::remove_file(real(out));
        }
        match (&rejects, earlier) {
            (Some(rejects), Some(earlier)) => rejects.take_back(earlier)?,
            (Some(rejects), None) => rejects.start_again(out, replaced.flatten())?,
            (None, _) => {}
        }
        state.save()?;
        Ok(rejects)
    }
}

/// Opens the file that grows, and keeps other jobs from it.
fn lock(out: &Path, growing: &mut Appender) -> Result<(), JobError> {
    match growing.open().map_err(cannot_write(out))?.try_lock() {
        Err(TryLockError::WouldBlock) => Err(OutError::Locked(out.into()).into()),
        // Some network file systems have no locks, which is no reason to refuse.
        _ => Ok(()),
    }
}
