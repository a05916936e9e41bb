//! Decides which files a job writes, and whether it may.

mod opening;

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) use self::opening::Opened;
use super::apart::{check_apart, check_not_models, real};
use super::appender::size;
use super::bad_files::BadFileList;
use super::each;
use super::files::Files;
use crate::error::{JobError, Obstacle, OutError};
use crate::flags::Flags;
use crate::read::{Location, RootAccess, Shard, Source, Wanted};
use crate::resume::State;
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

    /// Whether the output is Parquet or ROOT.
    pub(crate) fn has_types(&self) -> bool {
        (self.files.as_ref()).is_some_and(|own| own.is_spooled && own.delimiter.is_none())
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
}

fn real_name(path: &Path) -> String {
    real(path).to_string_lossy().into_owned()
}
