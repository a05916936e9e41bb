//! One input as the command names it, before anything is opened.

use std::ffi::OsString;
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::keys::{self, Key};
use super::search::Search;
use crate::url;

/// In the name of an output or a friend, this stands for the name of each input.
const EACH: &str = "{}";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Source {
    /// A path or a URL, of which only [`url::shown`] may be shown.
    pub(crate) path: PathBuf,
    /// What followed a colon, which names a ROOT file's tree.
    pub(crate) tree: Option<String>,
    /// The last folders of the path, if a search has led through them.
    pub(super) subfolders: PathBuf,
    /// What has found the file, unless it was named.
    #[serde(skip)]
    pub(crate) search: Option<Arc<Search>>,
    pub(crate) keys: Vec<Key>,
    pub(crate) friends: Vec<Friend>,
}

/// A file whose columns are added to those of an input.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Friend {
    pub(super) path: PathBuf,
    pub(super) tree: Option<String>,
    /// Where the input's rows start, if the friend has those of several inputs.
    pub(super) first_row: Option<u64>,
}

pub(crate) fn is_for_each_input(name: &Path) -> bool {
    name.to_string_lossy().contains(EACH)
}

/// Divides a name with `{}` into the folder that all inputs share, and the rest.
pub(crate) fn fixed_folder(name: &Path) -> (&Path, &Path) {
    let mut folders = name.ancestors();
    let folder = folders.find(|folder| !is_for_each_input(folder));
    let folder = folder.unwrap_or(Path::new(""));
    (folder, name.strip_prefix(folder).unwrap_or(name))
}

impl Source {
    pub(crate) fn at(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            ..Self::default()
        }
    }

    pub(crate) fn is_stdin(&self) -> bool {
        self.path == Path::new("-")
    }

    /// The file's own name. That of a URL is without its query.
    pub(crate) fn file_name(&self) -> PathBuf {
        let name = match url::of(&self.path) {
            Some(url) => Path::new(url.split(['?', '#']).next().unwrap_or(url)),
            None => &self.path,
        };
        name.file_name().unwrap_or_default().into()
    }

    /// Puts this input's name into one that has `{}`, and its subfolders before that.
    pub(crate) fn fill(&self, name: &Path) -> PathBuf {
        let ((folder, rest), own) = (fixed_folder(name), self.file_name());
        let mut filled = OsString::new();
        for (index, part) in rest.to_string_lossy().split(EACH).enumerate() {
            filled.push(own.file_stem().filter(|_| index > 0).unwrap_or_default());
            filled.push(part);
        }
        folder.join(&self.subfolders).join(filled)
    }

    /// Whether the folders that [`Self::fill`] makes again give a column of this name.
    pub(crate) fn passes_on_key(&self, name: &str) -> bool {
        let keys = keys::in_path(&self.subfolders.join(self.file_name()));
        keys.iter().any(|key| key.name == name)
    }

    /// The line of a list that names this input, without any token.
    pub(crate) fn listed(&self) -> String {
        let (mut line, below) = (self.path.clone(), self.subfolders.join(self.file_name()));
        if !self.subfolders.as_os_str().is_empty() && url::of(&line).is_none() {
            let searched = self.path.ancestors().nth(below.iter().count());
            let searched = searched.filter(|folder| !folder.as_os_str().is_empty());
            line = searched.unwrap_or(Path::new(".")).join(".").join(below);
        }
        let line = url::shown(&line);
        let is_misread = line.starts_with('#') || line.starts_with(char::is_whitespace);
        let start = if is_misread { "./" } else { "" };
        let tree = self.tree.as_ref().map(|tree| format!(":{tree}"));
        format!("{start}{line}{}", tree.unwrap_or_default())
    }

    /// The same input for a process in another folder.
    pub(crate) fn absolute(&self) -> io::Result<Self> {
        let mut source = self.clone();
        let friends = source.friends.iter_mut().map(|friend| &mut friend.path);
        for path in friends.chain([&mut source.path]) {
            if url::of(path).is_none() {
                *path = path::absolute(&path)?;
            }
        }
        Ok(source)
    }

    /// The paths of the file and of its friends.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let friends = self.friends.iter().map(|friend| &*friend.path);
        [&*self.path].into_iter().chain(friends)
    }
}
