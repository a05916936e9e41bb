//! Decides whether a job may write its files, and from where on.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Identity;
use super::files::{self, Files, Format};
use super::jsonl::JsonLines;
use super::output::{Journal, Output};
use super::rejects::Rejects;
use super::replay::Replay;
use super::sink::Sink;
use super::state::{Prefix, State};
use super::target::{Target, size};
use crate::flags::Flags;
use crate::read::{Events, Location, Wanted};
use crate::report::Console;
use crate::rerun::Rerun;
use sonic_client::Cores;
use sonic_client::settings_file::{JobSettings, OnError};

/// Wide enough for the last bit of a half-precision float, in which GPUs often compute.
const RESUME_TOLERANCE: f64 = 1e-3;

#[derive(Clone)]
pub(crate) struct Destination {
    out: Out,
    /// `None` if a bad event stops the job.
    rejects: Option<PathBuf>,
    resume: bool,
    overwrite: bool,
    only_checks: bool,
    resume_tolerance: f64,
}

#[derive(Clone)]
enum Out {
    Stdout,
    /// A pipe or a device, which has nothing to lose and cannot be resumed.
    Stream(PathBuf),
    File(Files),
}

/// What every sink needs.
pub(crate) struct Surroundings {
    pub(crate) wanted: Arc<Wanted>,
    #[cfg(feature = "parquet")]
    pub(crate) inputs: Arc<[crate::read::InputFile]>,
    pub(crate) console: Console,
    pub(crate) cores: Cores,
}

impl Destination {
    /// Makes the checks that need no server, and changes no file. `read` is all that the job reads.
    pub(crate) fn new(
        flags: &Flags,
        settings: &JobSettings,
        wanted: &Wanted,
        read: &[Location],
    ) -> Result<Self, String> {
        let out = match &flags.out {
            Some(path) if path != Path::new("-") && path != Path::new("/dev/stdout") => {
                Out::at(Files::new(path, flags.resume, wanted)?)?
            }
            _ => Out::Stdout,
        };
        let rejects = settings
            .rejects
            .clone()
            .unwrap_or_else(|| match (&out, flags.shard) {
                (Out::File(files), _) => Rejects::beside(&files.out),
                (_, Some(shard)) => {
                    format!("rejects.{}-of-{}.jsonl", shard.index, shard.count).into()
                }
                (_, None) => "rejects.jsonl".into(),
            });
        let destination = Self {
            out,
            rejects: (settings.on_error == OnError::Skip).then_some(rejects),
            resume: flags.resume,
            overwrite: flags.overwrite,
            only_checks: flags.only_checks,
            resume_tolerance: settings.resume_tolerance.unwrap_or(RESUME_TOLERANCE),
        };
        let mut written = match &destination.out {
            Out::File(files) => files.all(),
            _ if flags.resume => return Err("--resume needs --out to be a plain file".to_owned()),
            _ => Vec::new(),
        };
        written.extend(destination.rejects.clone());
        written.extend(flags.watch.plot.clone());
        files::check_not_models(&written, settings.models.as_deref())?;
        files::check_apart(&written, matches!(destination.out, Out::Stdout), read)?;
        flags.watch.check_plot(flags.overwrite)?;
        if let Out::File(files) = &destination.out {
            destination.earlier_state(files)?;
        }
        Ok(destination)
    }

    /// A friend tree is joined to its input by the number of the row alone.
    pub(crate) fn must_be_aligned(&self) -> bool {
        matches!(&self.out, Out::File(files) if files.format == Format::Root)
    }

    /// The state to continue from. Fails if going on would destroy something unasked.
    fn earlier_state(&self, files: &Files) -> Result<Option<State>, String> {
        if self.overwrite {
            return Ok(None);
        }
        let (out, growing) = (&files.out, files.growing());
        let is_started = out.exists() || growing.exists();
        let earlier = if self.resume && is_started {
            State::load(out)?
        } else {
            None
        };
        // A finished output that was deleted is made again.
        let earlier =
            earlier.filter(|state| state.published.is_none() || out.exists() || size(&growing) > 0);
        if earlier.is_none() && size(out) + size(&growing) > 0 {
            let (name, state) = (out.display(), State::path(out));
            return Err(if self.resume {
                State::refusal(out, &format!("{} is missing", state.display()))
            } else {
                let is = if size(out) > 0 {
                    "already exists"
                } else {
                    "has been begun"
                };
                format!("{name} {is}: --resume continues it, and --overwrite replaces it")
            });
        }
        // Rejects that the state counts are checked by their contents, wherever they now are.
        let is_ours = |rejects: &Path| {
            earlier.as_ref().is_some_and(|state| {
                state.done.rejects.bytes > 0 || state.rejects_path == Some(real_name(rejects))
            })
        };
        match &self.rejects {
            Some(rejects) if size(rejects) > 0 && !is_ours(rejects) => Err(format!(
                "{} already exists: move it away, or name another file with --rejects",
                rejects.display()
            )),
            _ => Ok(earlier),
        }
    }

    /// Opens the files, and moves `events` past those that they already hold. A job that only
    /// checks gets no output.
    pub(crate) fn open(
        self,
        identity: impl FnOnce() -> Result<Identity, String>,
        events: &mut Events,
        rerun: &mut Rerun<'_>,
        around: &Surroundings,
    ) -> Result<Option<Output>, String> {
        let stream = match &self.out {
            Out::Stdout => None,
            Out::Stream(path) => Some(Target::new(path, None)),
            Out::File(files) => return self.open_files(files, &identity()?, events, rerun, around),
        };
        let rejects = self.rejects.as_deref().map(Rejects::appending);
        Ok((!self.only_checks).then(|| Output::new(around.json_lines(stream), rejects, None)))
    }

    fn open_files(
        &self,
        files: &Files,
        job: &Identity,
        events: &mut Events,
        rerun: &mut Rerun<'_>,
        around: &Surroundings,
    ) -> Result<Option<Output>, String> {
        let growing = match () {
            () if !self.only_checks => lock(files)?,
            () if self.earlier_state(files)?.is_none() => return Ok(None),
            () => Target::new(&files.growing(), None),
        };
        let out = &files.out;
        let refuse = |why: String| State::refusal(out, &why);
        let earlier = self.earlier_state(files)?;
        if let Some(why) = earlier
            .as_ref()
            .and_then(|earlier| job.difference(&earlier.job))
        {
            return Err(refuse(why));
        }
        let is_published = files.is_spooled() && earlier.is_some() && size(out) > 0;
        let counted = match &earlier {
            Some(earlier) if !is_published => earlier.done.out,
            Some(earlier) if Prefix::of_file(out).ok() != earlier.published => {
                let name = out.display();
                return Err(refuse(format!("{name} is not the file that the job wrote")));
            }
            _ => Prefix::default(),
        };
        let growing = growing.continuing(counted).map_err(refuse)?;
        let mut state = match earlier.clone() {
            Some(earlier) => {
                let replay = Replay {
                    files,
                    keep: &around.wanted.keep,
                    tolerance: self.resume_tolerance,
                    events,
                    rerun,
                };
                let examples = replay.check(&earlier, !is_published)?;
                earlier.taken_over_by(job, examples)
            }
            None => State::new(job.clone()),
        };
        if self.only_checks {
            return Ok(None);
        }
        state.published = state.published.filter(|_| is_published);
        // A run that skips nothing still has to take back the rejects that were not counted.
        let rejects = (self.rejects.clone()).or(state.rejects_path.as_ref().map(PathBuf::from));
        let rejects = rejects.map(|path| Rejects::continuing(&path, &state));
        let rejects = rejects.transpose().map_err(refuse)?;

        // Each step leaves files that can be resumed, whenever the job dies.
        if files.is_spooled() && !is_published {
            _ = fs::remove_file(files.real_out());
        }
        match (&rejects, &earlier) {
            (Some(rejects), Some(earlier)) => rejects.take_back(earlier)?,
            (Some(rejects), None) => rejects.start_again(out)?,
            (None, _) => {}
        }
        state.rejects_path = rejects.as_ref().map(|rejects| real_name(rejects.path()));
        state.save(out)?;
        growing.cut()?;

        let sink = match () {
            #[cfg(feature = "parquet")]
            () if files.is_spooled() => Box::new(super::spool::Spool::new(
                files,
                growing,
                is_published,
                around,
            )?),
            () => around.json_lines(Some(growing)),
        };
        let journal = Journal::new(out.clone(), state);
        Ok(Some(Output::new(sink, rejects, Some(journal))))
    }
}

impl Surroundings {
    fn json_lines(&self, file: Option<Target>) -> Box<dyn Sink> {
        Box::new(JsonLines::new(
            file,
            &self.wanted.keep,
            &self.console,
            &self.cores,
        ))
    }
}

impl Out {
    fn at(files: Files) -> Result<Self, String> {
        let path = &files.out;
        match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => {
                if files.is_spooled() {
                    return Err(format!(
                        "{} must be a plain file, as its format cannot be streamed",
                        path.display()
                    ));
                }
                Ok(Self::Stream(path.into()))
            }
            _ => Ok(Self::File(files)),
        }
    }
}

/// Opens the file that grows, and keeps other jobs from it.
fn lock(files: &Files) -> Result<Target, String> {
    let (name, path) = (files.out.display(), files.growing());
    if !files.out.exists() && !path.exists() {
        // The state of a deleted file must never meet the new one.
        _ = fs::remove_file(State::path(&files.out));
    }
    let file = File::options().append(true).create(true).open(&path);
    let file = file.map_err(|error| format!("cannot write {name}: {error}"))?;
    // Some network file systems have no locks, which is no reason to refuse.
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Err(format!("another job is writing {name}"));
    }
    Ok(Target::new(&path, Some(file)))
}

fn real_name(path: &Path) -> String {
    files::real(path).to_string_lossy().into_owned()
}
