//! Finds the ONNX files that Triton would load for a model.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sonic_schema::{Config, is_onnx_file};

use crate::backend::{Names, ONNX_FILE, ONNX_PLATFORM, ONNX_RUNTIME, onnx_file_at};
use crate::folder::{may_be_replaced, onnx_files, version_folders, versions};

/// Where a network is.
#[derive(Clone, Debug)]
pub struct NetworkFile {
    /// The file's path as it is.
    pub path: PathBuf,
    /// Where the file belongs in a model's folder, such as `1/model.onnx`.
    pub place: PathBuf,
    /// The version of the model that the file is.
    pub version: i64,
}

impl NetworkFile {
    /// A file outside any version folder, which becomes the `pinned` version or else version 1.
    pub(crate) fn loose(path: &Path, config: &Config, pinned: Option<i64>) -> Self {
        let version = pinned.unwrap_or(1);
        Self {
            path: path.to_owned(),
            place: Path::new(&version.to_string()).join(file_name(config)),
            version,
        }
    }

    fn in_version(model: &Path, version: i64, name: &str) -> Self {
        let path = onnx_file_at(model.join(version.to_string()).join(name));
        let place = path.strip_prefix(model).unwrap_or(&path).to_owned();
        Self {
            path,
            place,
            version,
        }
    }

    /// The name of the model that a loose file is. Where the file's own name says nothing, as in
    /// `minilm/onnx/model.onnx` or `deepmet/1/model.onnx`, a folder's is taken.
    pub(crate) fn model_name(path: &Path) -> String {
        let folder = Path::new(".").join(path.parent().unwrap_or(path));
        let folder = folder.canonicalize().unwrap_or_default();
        let says_nothing = |name: &str| {
            ["model", "onnx"].contains(&name) || name.bytes().all(|byte| byte.is_ascii_digit())
        };
        // Hugging Face's cache has `models--OWNER--NAME/snapshots/COMMIT`.
        let snapshots = folder.ancestors().find(|own| own.ends_with("snapshots"));
        let cached = snapshots.and_then(|own| own.parent()?.file_name()?.to_str());
        let cached =
            cached.and_then(|own| Some(own.strip_prefix("models--")?.rsplit_once("--")?.1));

        let folders = folder.ancestors().filter_map(Path::file_name).take(2);
        let names = path.file_stem().into_iter();
        let names = names.chain(cached.map(OsStr::new)).chain(folders);
        let mut names = names.map(|name| plain(&name.to_string_lossy()));
        let name = names.find(|name| !says_nothing(name));
        name.unwrap_or_else(|| "model".to_owned())
    }
}

/// A name that every server and CMSSW take for a folder's.
fn plain(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric() && !"_-.".contains(c));
    let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    name.trim_start_matches(['_', '-', '.']).to_owned()
}

/// Where the network is for the `pinned` version, or else for each that is served, the highest first.
///
/// There is none if no version has one, if another backend runs the model, or if an agent may change
/// the files first, as one that decrypts does.
#[must_use]
pub fn served(config: &Config, pinned: Option<i64>) -> Vec<NetworkFile> {
    let (model, name) = (config.folder(), file_name(config));
    let folders = version_folders(model);
    let names = Names::of(config, folders.first().map(PathBuf::as_path));
    // A file's name alone does not give ONNX Runtime a model of another platform.
    let is_meant = names.platform == ONNX_PLATFORM || !config.backend().is_empty();
    let may_be_onnx = (names.backend == ONNX_RUNTIME && is_meant) || names == Names::default();
    let is_reachable = config.file(name).is_some() && !may_be_replaced(config);
    if config.is_ensemble() || !may_be_onnx || !is_reachable {
        return Vec::new();
    }
    if folders.is_empty() {
        let loose = loose_file(config).map(|path| NetworkFile::loose(&path, config, pinned));
        return loose.into_iter().collect();
    }
    let has_network = |folder: &PathBuf| folder.join(name).symlink_metadata().is_ok();
    if !folders.iter().any(has_network) {
        return Vec::new();
    }
    let present = versions(model).unwrap_or_default();
    let selected = pinned.map_or_else(|| config.version_policy().select(present), |own| vec![own]);
    let in_version = |version| NetworkFile::in_version(model, version, name);
    selected.into_iter().map(in_version).collect()
}

/// The file that a local engine runs for a version, whatever platform the config names.
#[must_use]
pub fn local_file(config: &Config, version: i64) -> NetworkFile {
    let name = file_name(config);
    let is_onnx = is_onnx_file(Path::new(name)) || Names::of(config, None).backend == ONNX_RUNTIME;
    let name = if is_onnx { name } else { ONNX_FILE };
    NetworkFile::in_version(config.folder(), version, name)
}

/// The file beside the config that has the expected name, or else the only one.
fn loose_file(config: &Config) -> Option<PathBuf> {
    let expected = config.folder().join(file_name(config));
    if expected.is_file() {
        return Some(expected);
    }
    let [only] = onnx_files(config.folder()).try_into().ok()?;
    config.default_model_filename().is_empty().then_some(only)
}

fn file_name(config: &Config) -> &str {
    match config.default_model_filename() {
        "" => ONNX_FILE,
        named => named,
    }
}
