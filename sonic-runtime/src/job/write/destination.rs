//! Decides whether a job may write its files, and from where on.

use std::fs::{self, File, TryLockError};
use std::path::{self, Path, PathBuf};

use super::Identity;
use super::sink::{Journal, Sink, Target};
use super::state::{Progress, State, with_suffix};
use crate::SettingsFile;
use crate::job::flags::Flags;
use crate::job::read::{Input, Records};
use crate::settings_file::OnError;

#[derive(Clone)]
pub(in crate::job) struct Destination {
    out: Out,
    /// `None` if a bad event stops the job.
    rejects: Option<PathBuf>,
    resume: bool,
    overwrite: bool,
}

#[derive(Clone)]
enum Out {
    Stdout,
    /// A pipe or a device, which has nothing to lose and cannot be resumed.
    Stream(PathBuf),
    File(PathBuf),
}

impl Destination {
    /// Makes the checks that need no server, and changes no file.
    pub(in crate::job) fn new(
        flags: &Flags,
        settings: &SettingsFile,
        inputs: &[Input],
    ) -> Result<Self, String> {
        let out = match &flags.out {
            Some(path) if path != Path::new("-") && path != Path::new("/dev/stdout") => {
                Out::at(path)?
            }
            _ => Out::Stdout,
        };
        let rejects = settings.job.rejects.clone().unwrap_or_else(|| match &out {
            Out::File(path) => with_suffix(path, ".rejects.jsonl"),
            _ => "rejects.jsonl".into(),
        });
        let destination = Self {
            out,
            rejects: (settings.job.on_error == OnError::Skip).then_some(rejects),
            resume: flags.resume,
            overwrite: flags.overwrite,
        };
        destination.check_paths(inputs)?;
        match &destination.out {
            Out::File(out) => _ = destination.earlier_state(out)?,
            _ if flags.resume => return Err("--resume needs --out to be a plain file".to_owned()),
            _ => {}
        }
        Ok(destination)
    }

    fn check_paths(&self, inputs: &[Input]) -> Result<(), String> {
        let mut used: Vec<_> = (inputs.iter())
            .filter_map(|input| match input {
                Input::File { path, .. } => Some(real(path)),
                _ => None,
            })
            .collect();
        let out = match &self.out {
            Out::File(path) => Some(path),
            _ => None,
        };
        for path in out.into_iter().chain(&self.rejects) {
            let (name, real) = (path.display(), real(path));
            if used.contains(&real) {
                return Err(format!(
                    "cannot write {name}: it is also an input or the output"
                ));
            }
            if real.is_dir() || !real.parent().is_some_and(Path::is_dir) {
                return Err(format!(
                    "cannot write {name}: it is a folder, or its folder does not exist"
                ));
            }
            used.push(real);
        }
        Ok(())
    }

    /// The state to continue from. Fails if going on would destroy something unasked.
    fn earlier_state(&self, out: &Path) -> Result<Option<State>, String> {
        if self.overwrite {
            return Ok(None);
        }
        let earlier = if self.resume && out.exists() {
            State::load(out)?
        } else {
            None
        };
        let name = out.display();
        if earlier.is_none() && has_contents(out) {
            return Err(if self.resume {
                let state = State::path(out);
                format!(
                    "cannot resume {name}: {} is missing; --overwrite starts again",
                    state.display()
                )
            } else {
                format!("{name} already exists: --resume continues it, and --overwrite replaces it")
            });
        }
        // Rejects that the state counts are checked by their contents, wherever they now are.
        let is_ours = |rejects: &Path| {
            earlier.as_ref().is_some_and(|state| {
                state.done.rejects.bytes > 0 || state.rejects_path == Some(real_name(rejects))
            })
        };
        match &self.rejects {
            Some(rejects) if has_contents(rejects) && !is_ours(rejects) => Err(format!(
                "{} already exists: move it away, or name another file with --rejects",
                rejects.display()
            )),
            _ => Ok(earlier),
        }
    }

    /// Opens the files, and moves `records` past the events that they already hold.
    pub(in crate::job) fn open(
        self,
        identity: impl FnOnce() -> Result<Identity, String>,
        records: &mut Records,
    ) -> Result<Sink, String> {
        let rejects = self.rejects.as_deref().map(Target::appending);
        match &self.out {
            Out::Stdout => Ok(Sink::new(None, rejects, None)),
            Out::Stream(path) => Ok(Sink::new(Some(Target::appending(path)), rejects, None)),
            Out::File(path) => self.open_file(path, identity()?, records),
        }
    }

    fn open_file(&self, path: &Path, job: Identity, records: &mut Records) -> Result<Sink, String> {
        let name = path.display();
        if !path.exists() {
            // The state of a deleted file must never meet the new one.
            _ = fs::remove_file(State::path(path));
        }
        let file = File::options().append(true).create(true).open(path);
        let file = file.map_err(|error| format!("cannot write {name}: {error}"))?;
        // Some network file systems have no locks, which is no reason to refuse.
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(format!("another job is writing {name}"));
        }

        let refuse = |why| format!("cannot resume {name}: {why}; --overwrite starts again");
        let mut state = State::new(job);
        if let Some(earlier) = self.earlier_state(path)? {
            if let Some(difference) = state.job.difference(&earlier.job) {
                return Err(refuse(difference));
            }
            skip_done(records, &earlier.done).map_err(refuse)?;
            state = earlier;
        }
        let out = Target::continuing(path, Some(file), state.done.out).map_err(refuse)?;
        // A run that skips nothing still has to take back the rejects that were not counted.
        let earlier_rejects = state.rejects_path.as_ref().map(PathBuf::from);
        let rejects = self.rejects.clone().or(earlier_rejects);
        let rejects = rejects.map(|path| Target::continuing(&path, None, state.done.rejects));
        let rejects = rejects.transpose().map_err(refuse)?;

        state.rejects_path = rejects.as_ref().map(|rejects| real_name(&rejects.path));
        state.save(path)?;
        rejects.iter().chain([&out]).try_for_each(Target::cut)?;
        Ok(Sink::new(Some(out), rejects, Some(Journal::new(state))))
    }
}

impl Out {
    fn at(path: &Path) -> Result<Self, String> {
        if path
            .extension()
            .is_some_and(|ending| ending == "gz" || ending == "parquet")
        {
            let name = path.display();
            return Err(format!(
                "results are plain JSON Lines, so {name} would be misnamed"
            ));
        }
        Ok(match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() && !metadata.is_dir() => Self::Stream(path.into()),
            _ => Self::File(path.into()),
        })
    }
}

fn skip_done(records: &mut Records, done: &Progress) -> Result<(), String> {
    let events = done.events.events();
    match records.skip(events)? {
        Some(mark) if mark.piped_crc32 == done.piped_crc32 => Ok(()),
        _ => Err(format!(
            "the input has changed within its first {events} events"
        )),
    }
}

fn has_contents(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.len() > 0)
}

/// One name for a file however it is spelt, and whether or not it exists yet.
fn real(path: &Path) -> PathBuf {
    let path = path::absolute(path).unwrap_or_else(|_| path.into());
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    path.canonicalize().ok().or_else(in_folder).unwrap_or(path)
}

fn real_name(path: &Path) -> String {
    real(path).to_string_lossy().into_owned()
}
