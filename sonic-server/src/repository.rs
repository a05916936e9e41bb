//! The models in the repository's folder, and those that have been loaded from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::RwLock;
use sonic_proto::inference::repository_index_response::ModelIndex;
use sonic_schema::CONFIG_FILE;
use tonic::Status;

use crate::Error;
use crate::config::HOW_TO_COMPLETE;
use crate::model::{Model, Version};

/// The names of a folder's subfolders, in order and without the hidden ones.
pub(crate) fn subfolders(folder: &Path) -> Result<Vec<String>, Error> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| Error::at(folder, error))? {
        let entry = entry.map_err(|error| Error::at(folder, error))?;
        if let Ok(name) = entry.file_name().into_string()
            && !name.starts_with('.')
            && entry.path().is_dir()
        {
            names.push(name);
        }
    }
    names.sort();
    Ok(names)
}

pub(crate) fn model_names(repository: &Path) -> Result<Vec<String>, Error> {
    let mut names = subfolders(repository)?;
    names.retain(|name| repository.join(name).join(CONFIG_FILE).exists());
    if !names.is_empty() {
        Ok(names)
    } else if repository.join(CONFIG_FILE).exists() {
        let reason = "this is one model's folder; the repository is the folder that holds it";
        Err(Error::at(repository, reason))
    } else {
        let reason = format!(
            "no folder here has a {CONFIG_FILE}, so there is no model to serve. {HOW_TO_COMPLETE}"
        );
        Err(Error::at(repository, reason))
    }
}

/// Finds a model among the listed folders, so that no name can lead outside the repository.
pub(crate) fn model_folder(repository: &Path, model: &str) -> Result<PathBuf, Error> {
    if subfolders(repository)?.iter().any(|name| name == model) {
        return Ok(repository.join(model));
    }
    let names = model_names(repository)?.join(", ");
    let reason = format!("there is no model `{model}` here, only {names}");
    Err(Error::at(repository, reason))
}

/// Each model whose loading has been tried, or the reason that it failed.
#[derive(Debug, Default)]
pub(crate) struct Repository {
    models: RwLock<BTreeMap<String, Result<Model, String>>>,
}

impl Repository {
    pub(crate) fn insert(&self, name: &str, model: Result<Model, String>) {
        self.models.write().insert(name.to_owned(), model);
    }

    pub(crate) fn is_ready(&self, name: &str) -> bool {
        matches!(self.models.read().get(name), Some(Ok(_)))
    }

    /// The version that a request means, where an empty one means the highest.
    pub(crate) fn version(&self, name: &str, version: &str) -> Result<Arc<Version>, Status> {
        let mut versions = self.versions(name, version)?;
        Ok(versions.pop().expect("a loaded model has a version"))
    }

    /// The version that a request names, or all of them in order if it names none.
    ///
    /// Clients decide whether to retry by the wording of these errors, so it is Triton's.
    pub(crate) fn versions(&self, name: &str, version: &str) -> Result<Vec<Arc<Version>>, Status> {
        let number = parse_version(version)?;
        let unknown = |what| format!("Request for unknown model: '{name}' {what}");
        match (self.models.read().get(name), number) {
            (None, _) => Err(Status::not_found(unknown("is not found".into()))),
            (Some(Err(reason)), _) => Err(Status::not_found(unknown(format!(
                "has no available versions: {reason}"
            )))),
            (Some(Ok(model)), None) => Ok(model.versions.values().cloned().collect()),
            (Some(Ok(model)), Some(number)) => match model.versions.get(&number) {
                Some(version) => Ok(vec![Arc::clone(version)]),
                None => Err(Status::not_found(unknown(format!(
                    "version {number} is not found"
                )))),
            },
        }
    }

    pub(crate) fn all_versions(&self) -> Vec<Arc<Version>> {
        let models = self.models.read();
        let loaded = models.values().flatten();
        loaded
            .flat_map(|model| model.versions.values().cloned())
            .collect()
    }

    /// The config's names of the tensors that have a converter.
    pub(crate) fn converted_tensors(&self) -> BTreeSet<String> {
        let versions = self.all_versions();
        let tensors = versions
            .iter()
            .flat_map(|v| v.inputs.iter().chain(&v.outputs));
        let converted = tensors.filter(|tensor| tensor.emulated);
        converted
            .map(|tensor| tensor.bare_name().to_owned())
            .collect()
    }

    pub(crate) fn index(&self, only_ready: bool) -> Vec<ModelIndex> {
        let mut index = Vec::new();
        for (name, model) in &*self.models.read() {
            let entry = |version, state: &str, reason: &str| ModelIndex {
                name: name.clone(),
                version,
                state: state.to_owned(),
                reason: reason.to_owned(),
            };
            match model {
                Ok(model) => {
                    index.extend(
                        model
                            .versions
                            .keys()
                            .map(|v| entry(v.to_string(), "READY", "")),
                    );
                }
                Err(_) if only_ready => {}
                Err(reason) => index.push(entry(String::new(), "UNAVAILABLE", reason)),
            }
        }
        index
    }
}

fn parse_version(version: &str) -> Result<Option<i64>, Status> {
    match version.parse() {
        _ if version.is_empty() => Ok(None),
        Ok(number @ 0..) => Ok(Some(number)),
        _ => Err(Status::invalid_argument(format!(
            "invalid model version '{version}': version should be an integral value > 0"
        ))),
    }
}
