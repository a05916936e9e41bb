//! The models that have been loaded, as requests look them up.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use parking_lot::RwLock;
use sonic_proto::inference::repository_index_response::ModelIndex;
use tonic::Status;

use crate::error::Error;
use crate::model::Version;

/// A model's versions in ascending order. There is at least one.
type Versions = Vec<Arc<Version>>;

/// Each model whose loading has been tried, or the reason that it failed.
#[derive(Debug, Default)]
pub(crate) struct Catalogue {
    models: RwLock<BTreeMap<String, Result<Versions, String>>>,
}

impl Catalogue {
    /// Records how loading went, and passes any error on.
    pub(crate) fn insert(&self, name: &str, loaded: Result<Versions, Error>) -> Result<(), Error> {
        let entry = loaded.as_ref().cloned().map_err(Error::to_string);
        self.models.write().insert(name.to_owned(), entry);
        loaded.map(drop)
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
    pub(crate) fn versions(&self, name: &str, version: &str) -> Result<Versions, Status> {
        let number = parse_version(version)?;
        let what = match self.models.read().get(name) {
            None => "is not found".to_owned(),
            Some(Err(reason)) => format!("has no available versions: {reason}"),
            Some(Ok(versions)) => {
                let Some(number) = number else {
                    return Ok(versions.clone());
                };
                match versions.iter().find(|version| version.number == number) {
                    Some(version) => return Ok(vec![Arc::clone(version)]),
                    None => format!("version {number} is not found"),
                }
            }
        };
        let message = format!("Request for unknown model: '{name}' {what}");
        Err(Status::not_found(message))
    }

    pub(crate) fn all_versions(&self) -> Versions {
        let models = self.models.read();
        models.values().flatten().flatten().cloned().collect()
    }

    /// The config's names of the tensors that have a converter.
    pub(crate) fn converted_tensors(&self) -> BTreeSet<String> {
        let versions = self.all_versions();
        let tensors = versions.iter().flat_map(|version| version.tensors.all());
        let converted = tensors.filter(|tensor| tensor.emulated);
        converted.map(|own| own.bare_name().to_owned()).collect()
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
                Ok(versions) => {
                    let numbers = versions.iter().map(|version| version.number.to_string());
                    index.extend(numbers.map(|number| entry(number, "READY", "")));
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
