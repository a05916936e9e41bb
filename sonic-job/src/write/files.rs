//! The names of the files that a job writes, none of which may be another file of the job.

use std::fs;
use std::path::{self, Path, PathBuf};

use same_file::Handle;

use super::state::{State, with_suffix};
use crate::endings;
use crate::read::{Location, RootAccess, Wanted};

/// As Linux has it.
const MAX_LINKS: usize = 40;

/// An output that is a plain file, and the files beside it.
#[derive(Clone)]
pub(super) struct Files {
    pub(super) out: PathBuf,
    pub(super) format: Format,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    JsonLines,
    Parquet,
    Root,
}

impl Files {
    /// Fails if the name promises a format that the file would not have.
    pub(super) fn new(out: &Path, resume: bool, wanted: &Wanted) -> Result<Self, String> {
        let (name, ending) = (out.display(), out.extension().unwrap_or_default());
        let is_other = endings::is_other_than_json(ending);
        // The first release wrote JSON Lines under most names, and such a job may be unfinished.
        let is_begun = || {
            State::load(out)
                .ok()
                .flatten()
                .is_some_and(|state| state.began_in_first_release())
        };
        let format = match (ending.to_str(), &wanted.root) {
            _ if !is_other || (resume && is_begun()) => Format::JsonLines,
            (Some("parquet"), _) if cfg!(feature = "parquet") => Format::Parquet,
            (Some("parquet"), _) => {
                return Err(format!(
                    "writing {name} needs the `parquet` feature of sonic-runtime"
                ));
            }
            (Some("root"), RootAccess::Host(_)) => Format::Root,
            (Some("root"), RootAccess::Python { command }) => {
                return Err(format!(
                    "{name} would be misnamed: only the producer's Python module writes ROOT, as `{command}`"
                ));
            }
            _ => {
                return Err(format!(
                    "{name} would be misnamed: results are Parquet if the name ends in .parquet, and otherwise plain JSON Lines"
                ));
            }
        };
        Ok(Self {
            out: out.into(),
            format,
        })
    }

    /// Whether the output is made from a spool at the job's end.
    pub(super) fn is_spooled(&self) -> bool {
        self.format != Format::JsonLines
    }

    /// The file that grows as the job runs.
    pub(super) fn growing(&self) -> PathBuf {
        if self.is_spooled() {
            with_suffix(&State::path(&self.out), ".rows")
        } else {
            self.out.clone()
        }
    }

    /// Where a link at the output's name leads.
    pub(super) fn real_out(&self) -> PathBuf {
        real(&self.out)
    }

    /// Beside the real output, since a file is renamed in one step only within its file system.
    pub(super) fn draft(&self) -> PathBuf {
        with_suffix(&State::path(&self.real_out()), ".draft")
    }

    pub(super) fn all(&self) -> Vec<PathBuf> {
        let mut all = vec![
            self.out.clone(),
            State::path(&self.out),
            State::draft(&self.out),
        ];
        if self.is_spooled() {
            all.extend([self.growing(), self.draft()]);
        }
        all
    }
}

/// One file, under whatever name or link.
#[derive(PartialEq)]
enum FileId {
    Existing(Handle),
    Planned(PathBuf),
}

impl FileId {
    /// `None` for a pipe or a device, which has nothing to lose.
    fn at(path: &Path) -> Option<Self> {
        match fs::metadata(path) {
            Ok(metadata) if !metadata.is_file() => None,
            _ => Some(
                Handle::from_path(path).map_or_else(|_| Self::Planned(real(path)), Self::Existing),
            ),
        }
    }

    fn of_stream(stream: std::io::Result<Handle>) -> Option<Self> {
        let is_file = |handle: &Handle| {
            handle
                .as_file()
                .metadata()
                .is_ok_and(|metadata| metadata.is_file())
        };
        stream.ok().filter(is_file).map(Self::Existing)
    }
}

/// Fails if one of the files to be written cannot be, or is also read or written as another.
pub(super) fn check_apart(
    written: &[PathBuf],
    writes_stdout: bool,
    inputs: &[Location],
) -> Result<(), String> {
    let stdout = FileId::of_stream(Handle::stdout()).filter(|_| writes_stdout);
    let mut own: Vec<_> = stdout
        .map(|id| (id, "stdout".to_owned()))
        .into_iter()
        .collect();
    for path in written {
        let (name, real) = (path.display().to_string(), real(path));
        if real.is_dir() || !real.parent().is_some_and(Path::is_dir) {
            return Err(format!(
                "cannot write {name}: it is a folder, or its folder does not exist"
            ));
        }
        let Some(id) = FileId::at(path) else { continue };
        if let Some((_, other)) = own.iter().find(|(other, _)| *other == id) {
            return Err(format!(
                "cannot write {name}: the job also writes it as {other}"
            ));
        }
        own.push((id, name));
    }
    // Only a file that exists can be an input, and a list of inputs may be long.
    own.retain(|(id, _)| matches!(id, FileId::Existing(_)));
    for location in inputs.iter().take_while(|_| !own.is_empty()) {
        let id = match location {
            Location::File { path, .. } => FileId::at(path),
            Location::Stdin => FileId::of_stream(Handle::stdin()),
            _ => None,
        };
        let is_input = |(own, name): &&(FileId, String)| match location {
            Location::Remote { file, .. } => file.may_be(Path::new(name)),
            _ => Some(own) == id.as_ref(),
        };
        if let Some((_, name)) = own.iter().find(is_input) {
            return Err(format!(
                "cannot write {name}: it is also an input ({})",
                location.name()
            ));
        }
    }
    Ok(())
}

/// Fails if one of the files to be written is a model's config, or in one of its versions.
pub(super) fn check_not_models(
    written: &[PathBuf],
    repository: Option<&Path>,
) -> Result<(), String> {
    let Some(models) = repository.and_then(|repository| fs::read_dir(repository).ok()) else {
        return Ok(());
    };
    let existing: Vec<_> = written
        .iter()
        .filter_map(|path| path.canonicalize().ok())
        .collect();
    for model in models
        .flatten()
        .filter_map(|model| model.path().canonicalize().ok())
    {
        let is_part = |path: &&PathBuf| {
            let first = path
                .strip_prefix(&model)
                .ok()
                .and_then(|rest| rest.iter().next()?.to_str());
            first.is_some_and(|name| name == "config.pbtxt" || name.parse::<u64>().is_ok())
        };
        if let Some(path) = existing
            .iter()
            .find(is_part)
            .filter(|_| model.join("config.pbtxt").exists())
        {
            return Err(format!(
                "cannot write {}: it is part of a model",
                path.display()
            ));
        }
    }
    Ok(())
}

/// One name for a file however it is spelt, and whether or not it exists yet.
pub(super) fn real(path: &Path) -> PathBuf {
    let mut path = path::absolute(path).unwrap_or_else(|_| path.into());
    // A link may lead to a file that is yet to be made, which `canonicalize` does not follow.
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else {
            break;
        };
        path.pop();
        path.push(target);
    }
    let in_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    in_folder().unwrap_or(path)
}
