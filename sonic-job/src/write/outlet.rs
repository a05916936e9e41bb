//! Decides whether a job may write its files, and from where on.

use std::fs::{self, TryLockError};
use std::path::{Path, PathBuf};

use super::apart::{check_apart, check_not_models, real};
use super::appender::{Appender, size};
use super::csv::Csv;
use super::draft::Draft;
use super::files::Files;
use super::journal::Journal;
use super::jsonl::JsonLines;
use super::rejects::Rejects;
use super::sink::Sink;
use crate::error::{FileError, JobError, Obstacle, OutError, cannot_write};
use crate::flags::Flags;
use crate::read::{Events, InputFile, Location, Shard, Wanted};
use crate::report::Console;
use crate::rerun::Rerun;
use crate::resume::{JobIdentity, Replay, State};
use crate::settings::JobSettings;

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
    resume: bool,
    overwrite: bool,
    only_checks: bool,
    resume_tolerance: f64,
}

impl Outlet {
    /// Makes the checks that need no server, and changes no file. `read` is all that the job reads.
    pub(crate) fn new(
        flags: &Flags,
        settings: &JobSettings,
        wanted: &Wanted,
        read: &[Location],
    ) -> Result<Self, JobError> {
        let is_stdout = |out: &Path| out == Path::new("-") || out == Path::new("/dev/stdout");
        let out = flags.out.clone().filter(|out| !is_stdout(out));
        let files = match &out {
            Some(out) => Files::at(out, flags.resume, wanted)?,
            None => None,
        };
        if flags.resume && files.is_none() {
            return Err(OutError::CannotResumeStream.into());
        }
        let rejects = match (&settings.rejects, &files, flags.shard) {
            _ if !settings.skips_bad_events => None,
            (Some(path), ..) => Some(path.clone()),
            (_, Some(files), _) => Some(Rejects::beside(&files.out)),
            (.., Some(Shard { index, count })) => {
                Some(format!("rejects.{index}-of-{count}.jsonl").into())
            }
            _ => Some("rejects.jsonl".into()),
        };

        let plot = flags.compare.plot.as_ref();
        let mut written = files.as_ref().map(Files::all).unwrap_or_default();
        written.extend(rejects.iter().chain(plot).cloned());
        if let Some(repository) = &settings.models {
            check_not_models(&written, repository)?;
        }
        check_apart(&written, out.is_none(), read)?;
        if let Some(plot) = plot.filter(|plot| plot.exists() && !flags.overwrite) {
            return Err(OutError::PlotExists(plot.clone()).into());
        }
        let outlet = Self {
            out,
            files,
            rejects,
            resume: flags.resume,
            overwrite: flags.overwrite,
            only_checks: flags.only_checks,
            resume_tolerance: settings.resume_tolerance.unwrap_or(RESUME_TOLERANCE),
        };
        outlet.earlier_state()?;
        Ok(outlet)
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
                _ if self.resume => Obstacle::NoState(State::path(out)).against_resuming(out),
                0 => OutError::Begun(out.clone()).into(),
                _ => OutError::Exists(out.clone()).into(),
            });
        }
        if let Some(rejects) = self.rejects.as_ref().filter(|rejects| size(rejects) > 0) {
            // Rejects that the state counts are checked by their contents, wherever they now are.
            let is_ours = |state: &State| {
                state.done.rejects.bytes > 0 || state.rejects_path == Some(real_name(rejects))
            };
            if !earlier.as_ref().is_some_and(is_ours) {
                return Err(OutError::RejectsExist(rejects.clone()).into());
            }
        }
        Ok(earlier)
    }

    /// Opens the files, and moves `events` past those that they already hold. A job that only
    /// checks gets no journal.
    pub(crate) fn open(
        &self,
        identity: impl FnOnce(&[InputFile]) -> Result<JobIdentity, FileError>,
        events: &mut Events,
        rerun: &Rerun,
        console: &Console,
    ) -> Result<Option<Journal>, JobError> {
        let keep = events.keep().to_vec();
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
            return Ok((!self.only_checks).then(|| Journal::new(sink, rejects, None)));
        };

        let (out, job) = (&files.out, identity(&events.inputs())?);
        let mut growing = Appender::new(&files.growing());
        if !self.only_checks {
            lock(out, &mut growing)?;
        }
        let earlier = self.earlier_state()?;
        let mut state = match &earlier {
            None => State::new(out, job),
            Some(earlier) => {
                let job =
                    (job.continuing(&earlier.job)).map_err(|why| why.against_resuming(out))?;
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
        if self.only_checks {
            return Ok(None);
        }
        // A run that skips nothing still has to take back the rejects that were not counted.
        let rejects = (self.rejects.clone()).or(state.rejects_path.as_ref().map(PathBuf::from));
        state.rejects_path = rejects.as_deref().map(real_name);
        let mut rejects = rejects.as_deref().map(Rejects::new);
        if let Some(rejects) = &mut rejects {
            let checked = rejects.file.check_start(state.done.rejects);
            checked.map_err(|error| Obstacle::File(error).against_resuming(out))?;
        }

        // Each step leaves files that can be resumed, whenever the job dies.
        if files.is_spooled && state.published.is_none() {
            _ = fs::remove_file(real(out));
        }
        match (&rejects, &earlier) {
            (Some(rejects), Some(earlier)) => rejects.take_back(earlier)?,
            (Some(rejects), None) => rejects.start_again(out)?,
            (None, _) => {}
        }
        state.save()?;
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
            return Ok(Some(Journal::new(sink, rejects, Some(state))));
        }
        #[cfg(feature = "parquet")]
        if files.is_spooled {
            let spool = super::spool::Spool::new(files, growing, &state, events, &rerun.cores)?;
            return Ok(Some(Journal::new(Box::new(spool), rejects, Some(state))));
        }
        let sink = json_lines(Some(growing));
        Ok(Some(Journal::new(sink, rejects, Some(state))))
    }
}

/// Opens the file that grows, and keeps other jobs from it.
fn lock(out: &Path, growing: &mut Appender) -> Result<(), JobError> {
    if !out.exists() && !growing.path.exists() {
        // The state of a deleted file must never meet the new one.
        _ = fs::remove_file(State::path(out));
    }
    match growing.open().map_err(cannot_write(out))?.try_lock() {
        Err(TryLockError::WouldBlock) => Err(OutError::Locked(out.into()).into()),
        // Some network file systems have no locks, which is no reason to refuse.
        _ => Ok(()),
    }
}

fn real_name(path: &Path) -> String {
    real(path).to_string_lossy().into_owned()
}
