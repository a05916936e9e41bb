//! Finds the files of a network that runs on this machine.

use std::fs;
use std::path::{Path, PathBuf};

/// Where a model's network is.
#[derive(Clone, Debug)]
pub enum Weights {
    /// In this model's folder, which has a folder for each version.
    Versions(PathBuf),
    /// In the files at these paths from this folder, whatever the version.
    Files(PathBuf, Vec<PathBuf>),
}

impl Weights {
    /// The name and the path of each of a version's files, unless they cannot be found.
    pub(super) fn files(self, version: Option<&str>) -> Option<Vec<(PathBuf, PathBuf)>> {
        match self {
            Self::Files(folder, names) => {
                let in_folder = |name: PathBuf| (name.clone(), folder.join(name));
                Some(names.into_iter().map(in_folder).collect())
            }
            Self::Versions(folder) => {
                // A fallback other than ours may keep its models in another way.
                let version = Some(folder.join(version?)).filter(|version| version.is_dir())?;
                let named =
                    |path: PathBuf| (path.strip_prefix(&version).unwrap_or(&path).into(), path);
                Some(files_in(&version).into_iter().map(named).collect())
            }
        }
    }

    /// The files of every version.
    pub(crate) fn all_files(&self) -> Vec<PathBuf> {
        match self {
            Self::Files(folder, names) => names.iter().map(|name| folder.join(name)).collect(),
            Self::Versions(folder) => {
                let is_version = |path: &PathBuf| {
                    (path.file_name().and_then(|name| name.to_str()))
                        .is_some_and(|name| name.parse::<u64>().is_ok())
                };
                let versions = paths_in(folder).into_iter().filter(is_version);
                versions.flat_map(|version| files_in(&version)).collect()
            }
        }
    }
}

/// A network of several files is a folder within the version's. Its files come last, so that the
/// others get the budget for checksums that they always had.
fn files_in(version: &Path) -> Vec<PathBuf> {
    let outer = paths_in(version);
    let inner: Vec<_> = outer.iter().flat_map(|path| paths_in(path)).collect();
    (outer.into_iter().chain(inner))
        .filter(|path| path.is_file())
        .collect()
}

/// Empty for what is no folder.
fn paths_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
