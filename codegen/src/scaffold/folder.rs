//! Writes a scaffold: all of it or none, and over nothing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use askama::Template;
use sonic_schema::Diagnostic;

use crate::error::{Error, Result};
use crate::template::render;

/// A file's path in a scaffold, and its contents.
pub(super) type Page = (PathBuf, Vec<u8>);

pub(super) fn page(path: impl Into<PathBuf>, template: &impl Template) -> Page {
    (path.into(), render(template).into())
}

/// Creates `pages`, and `copies` of files that may be too large for memory, below `folder`.
pub(super) fn write(folder: &Path, copies: &BTreeMap<PathBuf, PathBuf>, pages: &[Page]) -> Result {
    refuse_if_occupied(folder)?;
    let mut created = Created::default();
    let mut create = |path: &Path| {
        let path = folder.join(path);
        created.file(&path).map_err(Error::cannot("create", &path))
    };
    let is_written = |path: &PathBuf| pages.iter().any(|(written, _)| written == path);
    for (path, from) in copies.iter().filter(|(path, _)| !is_written(path)) {
        let mut original = File::open(from).map_err(Error::cannot("read", from))?;
        io::copy(&mut original, &mut create(path)?).map_err(Error::cannot("copy", from))?;
    }
    for (path, contents) in pages {
        let written = create(path)?.write_all(contents);
        written.map_err(Error::cannot("write", &folder.join(path)))?;
    }
    created.0.clear();
    Ok(())
}

/// Hidden entries do not count, so that a scaffold can go into a fresh git repository.
fn refuse_if_occupied(folder: &Path) -> Result {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        entries => entries.map_err(Error::cannot("put a scaffold in", folder))?,
    };
    let mut names = entries.flatten().map(|entry| entry.file_name());
    if names.all(|name| name.as_encoded_bytes().starts_with(b".")) {
        return Ok(());
    }
    let problem = format!("{} already exists and is not empty", folder.display());
    let help = "a scaffold never overwrites; choose another folder with `--out DIR`";
    Err(Diagnostic::error(problem).help(help).into())
}

/// The files and folders made so far, which are removed when this list is dropped.
#[derive(Default)]
struct Created(Vec<PathBuf>);

impl Created {
    fn file(&mut self, path: &Path) -> io::Result<File> {
        let folders: Vec<_> = path.ancestors().skip(1).collect();
        for folder in folders.into_iter().rev() {
            if !folder.as_os_str().is_empty() && !folder.is_dir() {
                fs::create_dir(folder)?;
                self.0.push(folder.to_owned());
            }
        }
        let file = File::create_new(path)?;
        self.0.push(path.to_owned());
        Ok(file)
    }
}

impl Drop for Created {
    fn drop(&mut self) {
        for path in self.0.iter().rev() {
            _ = fs::remove_file(path).or_else(|_| fs::remove_dir(path));
        }
    }
}
