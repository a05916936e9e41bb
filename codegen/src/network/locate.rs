//! Finds the ONNX files that Triton would load for a model.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::model_sequence_batching::initial_state::StateData;
use sonic_proto::inference::model_warmup::input::InputDataType;
use sonic_schema::Config;

use super::message_of;
use crate::repository::{onnx_files, version_folders};

const DEFAULT_FILE: &str = "model.onnx";

pub(super) const PLATFORM: &str = "onnxruntime_onnx";

/// What Triton looks for before `model.onnx`, if the config names no backend.
const RIVAL_FILES: [&str; 3] = ["model.savedmodel", "model.graphdef", "model.plan"];

#[derive(Clone)]
pub(crate) struct NetworkFile {
    pub(crate) path: PathBuf,
    /// Where it belongs in a model's folder, such as `1/model.onnx`.
    pub(crate) place: PathBuf,
}

impl NetworkFile {
    /// A file outside any version folder, which becomes the `pinned` version or else version 1.
    pub(crate) fn loose(path: &Path, config: &Config, pinned: Option<i64>) -> Self {
        Self {
            path: path.to_owned(),
            place: Path::new(&pinned.unwrap_or(1).to_string()).join(file_name(config)),
        }
    }

    /// The name of the model that a loose file is. Where the file's own name says nothing, as in
    /// `minilm/onnx/model.onnx` or `deepmet/1/model.onnx`, a folder's is taken.
    pub(crate) fn model_name(path: &Path) -> String {
        let folder = path.parent().map(|folder| Path::new(".").join(folder));
        let folder = folder
            .and_then(|folder| folder.canonicalize().ok())
            .unwrap_or_default();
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
    words
        .join("_")
        .trim_start_matches(['_', '-', '.'])
        .to_owned()
}

/// Where the network is for the `pinned` version, or else for each that is served, the highest first.
///
/// There is none if no version has one, if another backend runs the model, or if an agent may change
/// the files first, as one that decrypts does.
pub(crate) fn served(config: &Config, pinned: Option<i64>) -> Vec<NetworkFile> {
    let versions = version_folders(config.folder());
    if !is_for_onnx_runtime(config, versions.first()) || config.file(file_name(config)).is_none() {
        return Vec::new();
    }
    let agents = message_of(config)
        .model_repository_agents
        .unwrap_or_default()
        .agents;
    if agents.iter().any(|agent| agent.name != "checksum") {
        return Vec::new();
    }
    if versions.is_empty() {
        let loose = loose_file(config).map(|path| NetworkFile::loose(&path, config, pinned));
        return loose.into_iter().collect();
    }
    let has_network =
        |version: &PathBuf| version.join(file_name(config)).symlink_metadata().is_ok();
    if !versions.iter().any(has_network) {
        return Vec::new();
    }
    let in_version = |number: i64| {
        let mut place = Path::new(&number.to_string()).join(file_name(config));
        // Triton's layout for a network of several files.
        if config.folder().join(&place).is_dir() {
            place.push(DEFAULT_FILE);
        }
        let path = config.folder().join(&place);
        NetworkFile { path, place }
    };
    let numbers = pinned.map_or_else(|| served_versions(config, &versions), |own| vec![own]);
    numbers.into_iter().map(in_version).collect()
}

/// The files from which Triton fills a model's warm-up requests and a sequence's first state, by
/// their paths in its folder.
pub(crate) fn data_files(config: &Config) -> Vec<String> {
    let config = message_of(config);
    let mut files = Vec::new();
    for input in config
        .model_warmup
        .iter()
        .flat_map(|request| request.inputs.values())
    {
        if let Some(InputDataType::InputDataFile(name)) = &input.input_data_type {
            files.push(format!("warmup/{name}"));
        }
    }
    if let Some(SchedulingChoice::SequenceBatching(sequences)) = &config.scheduling_choice {
        for first in sequences
            .state
            .iter()
            .flat_map(|state| &state.initial_state)
        {
            if let Some(StateData::DataFile(name)) = &first.state_data {
                files.push(format!("initial_state/{name}"));
            }
        }
    }
    files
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
        "" => DEFAULT_FILE,
        named => named,
    }
}

/// Where the config does not say, Triton goes by the files of the first version.
fn is_for_onnx_runtime(config: &Config, first_version: Option<&PathBuf>) -> bool {
    let has_rival = |version: &PathBuf| RIVAL_FILES.iter().any(|name| version.join(name).exists());
    match (
        config.backend(),
        config.platform(),
        config.default_model_filename(),
    ) {
        _ if config.is_ensemble() => false,
        ("onnxruntime", ..) | ("", PLATFORM, _) | ("", "", DEFAULT_FILE) => true,
        ("", "", "") => !first_version.is_some_and(has_rival),
        _ => false,
    }
}

fn served_versions(config: &Config, folders: &[PathBuf]) -> Vec<i64> {
    let number = |folder: &PathBuf| {
        let name = folder.file_name()?.to_str()?;
        // Triton passes over names such as `01`.
        name.parse()
            .ok()
            .filter(|number: &i64| number.to_string() == name)
    };
    config
        .version_policy()
        .select(folders.iter().filter_map(number))
}
