//! The files in a folder, or those that a wildcard matches.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};
use walkdir::WalkDir;

use super::ReadError;
use crate::{beside, url};

pub(crate) struct Search {
    /// As the command has it.
    pub(crate) name: PathBuf,
    /// The part of the name before any wildcard.
    pub(super) folder: PathBuf,
    /// The rest, which is empty if the name is a folder's.
    pattern: PathBuf,
}

pub(super) fn is_wild(name: &Path) -> bool {
    name.to_string_lossy().contains(['*', '?', '[']) && !name.exists()
}

impl Search {
    /// `None` for a name that can only be one file.
    pub(super) fn of(name: &Path) -> Option<Self> {
        if !name.is_dir() && (url::of(name).is_some() || !is_wild(name)) {
            return None;
        }
        let folder = name.ancestors().find(|folder| !is_wild(folder))?;
        // Shells also write `[^a]` for `[!a]`, and their last `**` matches files too.
        let rest = name.strip_prefix(folder).ok()?.to_string_lossy();
        let mut pattern = PathBuf::from(rest.replace("[^", "[!"));
        if pattern.ends_with("**") {
            pattern.set_file_name("*");
        }
        let (name, folder) = (name.into(), folder.into());
        Some(Self {
            name,
            folder,
            pattern,
        })
    }

    /// The files in order. A wildcard may find none.
    pub(super) fn files(&self) -> Result<Vec<PathBuf>, ReadError> {
        let mut files = Vec::new();
        if self.pattern.as_os_str().is_empty() {
            files = files_in(&self.folder)?;
            if files.is_empty() {
                return Err(ReadError::EmptyFolder(self.name.clone()));
            }
        } else {
            for path in self.matches()? {
                files.extend(files_in(&path)?);
            }
        }
        files.sort_by(|one, other| one.as_os_str().cmp(other.as_os_str()));
        // `**` matches both a folder and what is in it.
        files.dedup();
        check_folders(&files)?;
        Ok(files)
    }

    /// What a shell would match, without the files that are not data unless the pattern asks for such.
    fn matches(&self) -> Result<Vec<PathBuf>, ReadError> {
        let folder = Pattern::escape(&self.folder.to_string_lossy());
        let found = glob::glob(&Path::new(&folder).join(&self.pattern).to_string_lossy());
        let mut paths = Vec::new();
        for path in found.into_iter().flatten() {
            let path = path.map_err(|why| ReadError::Unreachable(self.name.clone(), why.into()))?;
            if self.admits(below(&path, &self.folder).unwrap_or(&path)) {
                paths.push(path);
            }
        }
        Ok(paths)
    }

    fn admits(&self, below: &Path) -> bool {
        !self.pattern.iter().all(is_data) || below.iter().all(is_data)
    }

    /// Tells of a canonical path whether this would find a file there.
    pub(crate) fn would_find(&self) -> impl Fn(&Path) -> bool {
        let folder = Path::new(".").join(&self.folder).canonicalize().ok();
        let pattern = Pattern::new(&self.pattern.to_string_lossy()).ok();
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        move |path| {
            let below = folder.as_ref().and_then(|own| path.strip_prefix(own).ok());
            below.zip(pattern.as_ref()).is_some_and(|(below, pattern)| {
                let matches = |own| pattern.matches_path_with(own, options);
                self.admits(below) && below.ancestors().any(matches)
            })
        }
    }
}

/// The data files within a folder at any depth, or a file itself.
fn files_in(path: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let mut files = Vec::new();
    let walk = WalkDir::new(path).follow_links(true).into_iter();
    for entry in walk.filter_entry(|entry| entry.depth() == 0 || is_data(entry.file_name())) {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {}
            Ok(entry) => files.push(entry.into_path()),
            Err(error) => {
                // A link that leads nowhere is a missing file.
                let is_dangling = |link: &&Path| link.is_symlink() && !link.exists();
                let Some(link) = error.path().filter(is_dangling) else {
                    return Err(ReadError::Unreachable(path.into(), error.into()));
                };
                files.extend(link.file_name().is_some_and(is_data).then(|| link.into()));
            }
        }
    }
    Ok(files)
}

/// Refuses files that would give an event twice, or one that has been deleted.
fn check_folders(files: &[PathBuf]) -> Result<(), ReadError> {
    let folders: BTreeSet<_> = files.iter().filter_map(|file| file.parent()).collect();
    let mut names = HashMap::new();
    for folder in folders {
        if let Some(table) = (folder.ancestors()).find(|own| own.join("_delta_log").is_dir()) {
            return Err(ReadError::DeltaTable(Path::new(".").join(table)));
        }
        let real = Path::new(".").join(folder).canonicalize();
        if let Some(other) = real.ok().and_then(|real| names.insert(real, folder)) {
            return Err(ReadError::FolderTwice(other.into(), folder.into()));
        }
    }
    Ok(())
}

/// Spark, Hive and pyarrow all take a name that starts with `.` or `_` for bookkeeping.
fn is_data(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let is_hidden = name.starts_with('.') || (name.starts_with('_') && !name.contains('='));
    !is_hidden && !beside::is_ours(&name)
}

/// The part of `path` within `folder`. A `./` at the start of either does not count.
pub(super) fn below<'a>(path: &'a Path, folder: &Path) -> Option<&'a Path> {
    let path = path.strip_prefix(".").unwrap_or(path);
    let folder = folder.strip_prefix(".").unwrap_or(folder);
    path.strip_prefix(folder).ok()
}
