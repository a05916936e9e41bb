//! Checks that no file that a job writes is another of its files, under whatever name or link.

use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use same_file::Handle;

use crate::error::OutError;
use crate::read::{Location, Source};

/// The most links that Linux follows.
const MAX_LINKS: usize = 40;

#[derive(PartialEq)]
enum FileId {
    Existing(Handle),
    Planned(PathBuf),
}

impl FileId {
    /// `None` for a pipe or a device, which has nothing to lose.
    fn at(path: &Path) -> Option<Self> {
        if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
            return None;
        }
        Some(Handle::from_path(path).map_or_else(|_| Self::Planned(real(path)), Self::Existing))
    }

    fn of_stream(stream: io::Result<Handle>) -> Option<Self> {
        let handle = stream.ok()?;
        let is_file = handle.as_file().metadata().ok()?.is_file();
        is_file.then_some(Self::Existing(handle))
    }
}

/// Fails if one of the files to be written cannot be, or is also read or written as another.
pub(crate) fn check_apart(
    written: &[PathBuf],
    writes_stdout: bool,
    inputs: &[Location],
) -> Result<(), OutError> {
    let stdout = FileId::of_stream(Handle::stdout()).filter(|_| writes_stdout);
    let mut own = Vec::from_iter(stdout.map(|id| (id, PathBuf::from("stdout"))));
    for path in written.iter().cloned() {
        let real = real(&path);
        if real.is_dir() || !real.parent().is_some_and(Path::is_dir) {
            return Err(OutError::NoFile(path));
        }
        let Some(id) = FileId::at(&path) else {
            continue;
        };
        if let Some((_, other)) = own.iter().find(|(other, _)| *other == id) {
            return Err(OutError::WrittenTwice(path, other.clone()));
        }
        own.push((id, path));
    }
    // Only a file that exists can be an input, and a list of inputs may be long.
    own.retain(|(id, _)| matches!(id, FileId::Existing(_)));
    for location in inputs.iter().take_while(|_| !own.is_empty()) {
        let id = match location {
            Location::File { path, .. } => FileId::at(path),
            Location::Stdin => FileId::of_stream(Handle::stdin()),
            _ => None,
        };
        let is_input = |(own, path): &&(FileId, PathBuf)| match location {
            Location::Remote { file, .. } => file.may_be(path),
            _ => Some(own) == id.as_ref(),
        };
        if let Some((_, path)) = own.iter().find(is_input) {
            return Err(OutError::IsInput(path.clone(), location.name().into()));
        }
    }
    Ok(())
}

/// Fails if the next run of the command, or another shard, would take an output for an input.
pub(crate) fn check_not_searched(outs: &[PathBuf], sources: &[Source]) -> Result<(), OutError> {
    let mut searches: Vec<_> = sources.iter().flat_map(|own| &own.search).collect();
    searches.dedup_by(|one, other| Arc::ptr_eq(one, other));
    let outs = outs
        .iter()
        .filter(|out| !searches.is_empty() && *out != Path::new("-"));
    let outs: Vec<_> = outs.map(|out| (out, real(out))).collect();
    for search in searches {
        let would_find = search.would_find();
        if let Some((out, _)) = outs.iter().find(|(_, real)| would_find(real)) {
            return Err(OutError::Searched((*out).clone(), search.name.clone()));
        }
    }
    Ok(())
}

/// Fails if one of the files to be written is a model's config, or in one of its versions.
pub(super) fn check_not_models(written: &[PathBuf], repository: &Path) -> Result<(), OutError> {
    let models: Vec<_> = (fs::read_dir(repository).into_iter().flatten().flatten())
        .filter_map(|model| model.path().canonicalize().ok())
        .collect();
    let is_part = |path: &Path, model: &Path| {
        let first = (path.strip_prefix(model).ok()).and_then(|rest| rest.iter().next()?.to_str());
        first.is_some_and(|name| name == "config.pbtxt" || name.parse::<u64>().is_ok())
            && model.join("config.pbtxt").exists()
    };
    let mut existing = written.iter().filter_map(|path| path.canonicalize().ok());
    let part = existing.find(|path| models.iter().any(|model| is_part(path, model)));
    part.map_or(Ok(()), |path| Err(OutError::InModel(path)))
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
    let in_folder = |folder: &Path| {
        Some(
            folder
                .canonicalize()
                .ok()?
                .join(path.strip_prefix(folder).ok()?),
        )
    };
    path.ancestors()
        .skip(1)
        .find_map(in_folder)
        .unwrap_or(path.clone())
}
