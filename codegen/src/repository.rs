//! Finds the models in a repository, and the versions of a model.

use std::fs;
use std::path::{Path, PathBuf};

use sonic_schema::{CONFIG_FILE, Diagnostic, is_onnx_file};

use crate::error::{Error, Result};

/// `path` itself, unless it is a repository.
pub(crate) fn models(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() || path.join(CONFIG_FILE).exists() {
        return Ok(vec![path.to_owned()]);
    }
    let mut models = subfolders(path).map_err(Error::cannot("read", path))?;
    models.retain(|folder| is_model(folder) && !is_hidden(folder));
    if !models.is_empty() {
        Ok(models)
    } else if is_model(path) || !onnx_files(path).is_empty() {
        Ok(vec![path.to_owned()])
    } else {
        let problem = Diagnostic::error(format!("there is no model in {}", path.display()));
        Err(problem
            .help("a model repository holds MODEL/config.pbtxt for each model")
            .into())
    }
}

/// The folders of a repository that [`models`] passes over.
pub(crate) fn strays(path: &Path) -> impl Iterator<Item = PathBuf> {
    let models = models(path).ok().filter(|models| *models != [path]);
    let folders = models.and_then(|_| subfolders(path).ok());
    (folders.into_iter().flatten()).filter(|folder| !is_model(folder) || is_hidden(folder))
}

/// A model with no config is one all the same: Triton would complete it.
fn is_model(folder: &Path) -> bool {
    folder.join(CONFIG_FILE).exists() || !version_folders(folder).is_empty()
}

fn is_hidden(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

/// A model's folders that are named by a number.
pub(crate) fn version_folders(model: &Path) -> Vec<PathBuf> {
    let is_number = |name: &std::ffi::OsStr| name.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    // The folder of a bare `config.pbtxt` is the empty path, which cannot be read.
    let mut folders = subfolders(&Path::new(".").join(model)).unwrap_or_default();
    folders.retain(|folder| folder.file_name().is_some_and(is_number));
    folders
}

/// In the order of their names' bytes, as Triton lists them.
pub(crate) fn subfolders(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut folders = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().is_dir() {
            folders.push(entry.path());
        }
    }
    folders.sort();
    Ok(folders)
}

/// The ONNX files that lie directly in a folder, in order and without the hidden ones.
pub(crate) fn onnx_files(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(".").join(folder))
        .into_iter()
        .flatten();
    let names = entries.flatten().map(|entry| entry.file_name());
    let visible = names.filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    let mut files: Vec<_> = visible.map(|name| folder.join(name)).collect();
    files.retain(|path| is_onnx_file(path) && path.is_file());
    files.sort();
    files
}
