//! Finds the models in a repository, and the versions of a model.

use std::num::ParseIntError;
use std::path::{Path, PathBuf};
use std::{fs, io};

use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Entry, is_onnx_file};
use sonic_text::shown;

/// The models' folders in a repository. Any other `path` is taken for one model.
///
/// # Errors
///
/// If `path` is a folder that cannot be read, or has no model.
pub fn models(path: &Path) -> Result<Vec<PathBuf>, Diagnostic> {
    if !path.is_dir() || path.join(CONFIG_FILE).exists() {
        return Ok(vec![path.to_owned()]);
    }
    let mut models = subfolders(path)
        .map_err(|cause| Diagnostic::error(format!("cannot read {}: {cause}", path.display())))?;
    models.retain(|folder| is_model(folder) && !is_hidden(folder));
    if !models.is_empty() {
        Ok(models)
    } else if is_model(path) || !onnx_files(path).is_empty() {
        Ok(vec![path.to_owned()])
    } else {
        let problem = Diagnostic::error(format!("there is no model in {}", path.display()));
        Err(problem.help("a model repository holds MODEL/config.pbtxt for each model"))
    }
}

/// Whether `path` is a folder of models' folders.
#[must_use]
pub fn is_repository(path: &Path) -> bool {
    models(path).is_ok_and(|models| models != [path])
}

/// A warning for each folder of a repository that [`models`] passes over. None is an error, because
/// a server that is told which models to load never looks at the others.
pub fn strays(path: &Path) -> impl Iterator<Item = Diagnostic> {
    let is_repository = is_repository(path);
    let mut folders = subfolders(path).unwrap_or_default();
    folders.retain(|folder| is_repository && (!is_model(folder) || is_hidden(folder)));
    folders.into_iter().map(|folder| {
        let folder = shown(&folder);
        let message = format!("{folder} is in the repository, but is not a model");
        let help = "Triton tries to load every folder, and by default exits if one fails; \
            move it elsewhere, or give it a version folder, as in `1/model.onnx`";
        Diagnostic::warning(message).help(help)
    })
}

/// A model with no config is one all the same: Triton would complete it.
fn is_model(folder: &Path) -> bool {
    folder.join(CONFIG_FILE).exists() || has_versions(folder)
}

fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    name.as_encoded_bytes().starts_with(b".")
}

/// Whether an agent may decrypt or fetch a model's files, and hand Triton another folder.
pub(crate) fn may_be_replaced(config: &Config) -> bool {
    let agents = config.root().message("model_repository_agents");
    let is_other = |agent: &Entry| agent.message().text("name") != "checksum";
    agents.all("agents").any(is_other)
}

/// Whether a model has a folder that is meant for a version, even one that Triton skips.
#[must_use]
pub fn has_versions(model: &Path) -> bool {
    !version_folders(model).is_empty()
}

/// A model's folders that are named by digits alone.
pub(crate) fn version_folders(model: &Path) -> Vec<PathBuf> {
    let is_number = |name: &std::ffi::OsStr| name.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    let mut folders = subfolders(&Path::new(".").join(model)).unwrap_or_default();
    folders.retain(|folder| folder.file_name().is_some_and(is_number));
    folders
}

/// The versions that can be loaded, since each has a folder of exactly its name.
///
/// # Errors
///
/// If the model's folder cannot be read.
pub fn versions(model: &Path) -> io::Result<Vec<i64>> {
    let exact = |folder: &PathBuf| {
        let version = version_of(folder)?.ok()?;
        (version >= 0 && folder.ends_with(version.to_string())).then_some(version)
    };
    Ok(subfolders(model)?.iter().filter_map(exact).collect())
}

/// Triton reads a number off the start of a name, so `2_old` is version 2. It skips names like `01`.
pub(crate) fn version_of(folder: &Path) -> Option<Result<i64, ParseIntError>> {
    let name = folder.file_name()?.to_string_lossy();
    if name.len() > 1 && name.starts_with('0') {
        return None;
    }
    let name = name.trim_ascii_start();
    let digits = name.strip_prefix(['+', '-']).unwrap_or(name);
    let rest = digits.trim_start_matches(|c: char| c.is_ascii_digit());
    (rest.len() < digits.len()).then(|| name[..name.len() - rest.len()].parse())
}

/// The folders in `folder`, in the order of their names' bytes, as Triton lists them.
///
/// # Errors
///
/// If `folder` cannot be read.
pub fn subfolders(folder: &Path) -> io::Result<Vec<PathBuf>> {
    entries(folder, Path::is_dir)
}

/// The ONNX files that lie directly in a folder, in order and without the hidden ones.
pub(crate) fn onnx_files(folder: &Path) -> Vec<PathBuf> {
    let is_wanted = |path: &Path| is_onnx_file(path) && !is_hidden(path) && path.is_file();
    entries(folder, is_wanted).unwrap_or_default()
}

fn entries(folder: &Path, is_wanted: fn(&Path) -> bool) -> io::Result<Vec<PathBuf>> {
    // The folder of a bare `config.pbtxt` is the empty path, which cannot be read.
    let listed = fs::read_dir(Path::new(".").join(folder))?;
    let paths = listed.map(|entry| Ok(folder.join(entry?.file_name())));
    let mut paths = paths.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| is_wanted(path));
    paths.sort();
    Ok(paths)
}
