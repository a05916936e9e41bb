//! Decides whether a job may write its files, and from where on.

use std::fs::{self, TryLockError};
use std::path::{Path, PathBuf};

use super::apart::{check_apart, check_not_models, real};
use super::appender::{Appender, size};
use super::bad_files::BadFileList;
use super::csv::Csv;
use super::draft::Draft;
use super::each;
use super::files::Files;
use super::journal::Journal;
use super::jsonl::JsonLines;
use super::rejects::Rejects;
use super::sink::Sink;
use crate::error::{FileError, JobError, Obstacle, OutError, cannot_write};
use crate::flags::Flags;
use crate::outcome::Totals;
use crate::read::{Events, InputFile, Location, RootAccess, Shard, Source, Wanted};
use crate::report::Console;
use crate::rerun::Rerun;
use crate::resume::{JobIdentity, Replay, State};
use crate::settings::JobSettings;
use crate::{beside, url};

/// Wide enough for the last bit of a half-precision float, in which GPUs often compute.
const RESUME_TOLERANCE: f64 = 1e-3;

/// Where results and rejects will go.
#[derive(Clone)]
pub(crate) struct Outlet {
    /// `None` for stdout.
    out: Option<PathBuf>,
    /// `None` for stdout, a pipe or a device, which have nothing to lose and cannot be resumed.
    files: Option<Files>,
    /// `None` if a bad event stops the job.
    rejects: Option<PathBuf>,
    pub(crate) bad_files: BadFileList,
    plot: Option<PathBuf>,
    /// Whether each input has an output of its own.
    is_one_of_each: bool,
    resume: bool,
    overwrite: bool,
    resume_tolerance: f64,
}

pub(crate) enum Opened {
    Journal(Box<Journal>),
    /// A check has found that the output can be resumed.
    Resumable,
    /// A check has found nothing left to do.
    Finished(Totals),
}

impl Outlet {
    /// Makes the checks that need no server, and changes no file. `read` is all that the job reads.
    /// `tree` is the one that the first input names.
    pub(crate) fn new(
        out: Option<PathBuf>,
        tree: Option<&str>,
        flags: &Flags,
        settings: &JobSettings,
        wanted: &Wanted,
        read: &[Location],
    ) -> Result<Self, JobError> {
        let is_stdout = |out: &Path| out == Path::new("-") || out == Path::new("/dev/stdout");
        let out = out.filter(|out| !is_stdout(out));
        let is_one_of_each = flags.has_output_for_each();
        let resume = flags.resume || (is_one_of_each && !flags.overwrite);
        let files = match &out {
            Some(out) => Files::at(out, resume, &wanted.root, tree)?,
            None => None,
        };
        if resume && files.is_none() {
            return Err(OutError::CannotResumeStream.into());
        }
        let rejects = match (&settings.rejects, &files, flags.shard) {
            _ if !settings.skips_bad_events => None,
            (Some(path), ..) => Some(path.clone()),
            (_, Some(files), _) => Some(beside::rejects(&files.out)),
            (.., Some(Shard { index, count })) => {
                Some(format!("rejects.{index}-of-{count}.jsonl").into())
            }
            _ => Some("rejects.jsonl".into()),
        };

        let outlet = Self {
            bad_files: BadFileList::of(files.as_ref().map(|files| &*files.out), flags.shard),
            out,
            files,
            rejects,
            plot: flags.compare.plot.clone(),
            is_one_of_each,
            resume,
            overwrite: flags.overwrite,
            resume_tolerance: settings.resume_tolerance.unwrap_or(RESUME_TOLERANCE),
        };
        if let Some(repository) = &settings.models {
            check_not_models(&outlet.written(), repository)?;
        }
        check_apart(&outlet.written(), outlet.out.is_none(), read)?;
        if let Some(plot) = outlet
            .plot
            .as_ref()
            .filter(|plot| plot.exists() && !flags.overwrite)
        {
            return Err(OutError::PlotExists(plot.clone()).into());
        }
        outlet.earlier_state()?;
        Ok(outlet)
    }

    fn written(&self) -> Vec<PathBuf> {
        let mut written = self.files.as_ref().map(Files::all).unwrap_or_default();
        written.extend(self.rejects.iter().chain(&self.plot).cloned());
        written
    }

    /// Fails if a file to be written is one that a URL names. Only a file that exists can be.
    pub(crate) fn check_not_at_urls(
        &self,
        sources: &[Source],
        root: &RootAccess,
    ) -> Result<(), OutError> {
        let written = self.written();
        if written.iter().all(|path| size(path) == 0) {
            return Ok(());
        }
        let urls = sources
            .iter()
            .flat_map(Source::paths)
            .filter(|path| url::of(path).is_some());
        let found: Vec<_> = urls.flat_map(|url| Location::of(url, root)).collect();
        check_apart(&written, false, &found)
    }

    pub(crate) fn is_begun(&self) -> bool {
        self.out.as_deref().is_some_and(each::is_begun)
    }

    /// Removes the files of an output that this run has opened, and will not finish.
    pub(crate) fn discard(&self) {
        for path in self.written() {
            _ = fs::remove_file(path);
        }
    }

    /// How many events have their results in a file of the output's name.
    pub(crate) fn events_in_output(&self) -> u64 {
        let state = self
            .out
            .as_deref()
            .filter(|out| out.exists())
            .and_then(|out| State::load(out).ok()?);
        state.map_or(0, |state| state.done.events.events())
    }

    /// A friend tree is joined to its input by the number of the row alone.
    pub(crate) fn must_be_aligned(&self) -> bool {
        matches!(&self.files, Some(Files { root: Some(_), .. }))
    }

    /// The state to continue from. Fails if going on would destroy something unasked.
    fn earlier_state(&self) -> Result<Option<State>, JobError> {
        let Some(files) = self.files.as_ref().filter(|_| !self.overwrite) else {
            return Ok(None);
        };
        let (out, growing) = (&files.out, files.growing());
        let mut earlier = None;
        if self.resume && (out.exists() || growing.exists()) {
            // A finished output that was deleted is made again.
            let has_rows = out.exists() || size(&growing) > 0;
            earlier = State::load(out)?.filter(|state| state.published.is_none() || has_rows);
        }
        if earlier.is_none() && size(out) + size(&growing) > 0 {
            return Err(match size(out) {
                _ if self.resume => Obstacle::NoState(beside::state(out)).against_resuming(out),
                0 => OutError::Begun(out.clone()).into(),
                _ => OutError::Exists(out.clone()).into(),
            });
        }
        if let Some(rejects) = self.rejects.as_ref().filter(|rejects| size(rejects) > 0) {
            // Rejects that the state counts are checked by their contents, wherever they now are.
            let is_ours = |state: &State| {
                state.done.rejects.bytes > 0
                    || state.is_embedded
                    || state.rejects_path == Some(real_name(rejects))
            };
            if !earlier.as_ref().is_some_and(is_ours) {
                return Err(OutError::RejectsExist(rejects.clone()).into());
            }
        }
        Ok(earlier)
    }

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
            let spool = super::spool::Spool::new(files, growing, &state, events, &rerun.cores)?;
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

fn real_name(path: &Path) -> String {
    real(path).to_string_lossy().into_owned()
}
