//! One side of a comparison: a model as it was, or as it is now.

use std::path::{Path, PathBuf};

use prost::Message;
use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::{ModelConfig, ModelSequenceBatching};
use sonic_proto::split_converter;
use sonic_repository::network::Reading;
use sonic_repository::{Found, Loaded};
use sonic_schema::{Config, Model, VersionPolicy};

use crate::args::{CheckArgs, TypeArgs};
use crate::error::{Error, Result};

pub(super) struct Edition {
    loaded: Loaded,
    /// The `name` that the config itself writes.
    pub(super) written_name: Option<String>,
    /// The versions that are served, if they are known.
    pub(super) versions: Option<Vec<i64>>,
}

impl Edition {
    pub(super) fn at(path: &Path, arguments: &CheckArgs) -> Result<Self> {
        let reading = Reading::from(&arguments.reading);
        let found = Found::at(path, reading, arguments.types.pinned_version())?;
        let present = sonic_repository::versions(found.config.folder()).unwrap_or_default();
        let versions = match found.config.version_policy() {
            VersionPolicy::Specific(listed) if present.is_empty() => Some(listed),
            // The configs may be kept without their weights.
            _ if present.is_empty() => None,
            policy => {
                let mut selected = policy.select(present.clone());
                selected.retain(|own| present.contains(own));
                Some(selected)
            }
        };
        Self::new(&found, versions, reading)
    }

    pub(super) fn new(found: &Found, versions: Option<Vec<i64>>, reading: Reading) -> Result<Self> {
        let name = found.config.root().set("name");
        Ok(Self {
            loaded: found.complete(reading)?,
            written_name: name.map(|name| name.text().to_owned()),
            versions,
        })
    }

    pub(super) fn config(&self) -> &Config {
        &self.loaded.config
    }

    /// Whether there is only what a server says, which includes no other file.
    pub(super) fn is_served(&self) -> bool {
        self.loaded.folder.is_none()
    }

    /// Whether dimensions with no link are known to be free, as they are not in any older config.
    pub(super) fn states_links(&self, model: &Model) -> bool {
        model.has_links() || !self.loaded.networks.is_empty()
    }

    pub(super) fn preprocess_file(&self) -> Option<PathBuf> {
        self.loaded.preprocess_file()
    }

    /// The flags describe the clients, so most bear only on the model that those were made for.
    pub(super) fn typed(&self, types: &TypeArgs, is_the_clients: bool) -> Result<Model> {
        let config = self.config();
        let mut options = types.options(config);
        options.preprocess = None;
        options.no_labels |= self.is_served();
        if !is_the_clients {
            options.outputs = None;
        }
        let declared = [config.inputs(), config.outputs()].concat();
        let bare = |name| split_converter(name).0;
        let named = std::mem::take(&mut options.tensors);
        let exists =
            |name: &str| (declared.iter()).any(|own| bare(own.name) == split_converter(name).0);
        options.tensors = named.into_iter().filter(|own| exists(&own.name)).collect();
        Ok(Model::new(config, &options)?)
    }

    /// The config as a server would give it, in which an ensemble has the kind of its steps. A server
    /// tells no client of the steps' sequences, so those count only if both sides `know_steps`.
    pub(super) fn as_served(&self, model: &Model, know_steps: bool) -> Result<ModelConfig> {
        let config = ModelConfig::decode(self.config().to_wire().as_slice());
        let mut config =
            config.map_err(|why| Error::new(format!("cannot encode a config: {why}")))?;
        if self.config().is_ensemble() {
            let policy = config.model_transaction_policy.get_or_insert_default();
            policy.decoupled = model.kind.decoupled;
            if know_steps {
                let sequences =
                    || SchedulingChoice::SequenceBatching(ModelSequenceBatching::default());
                config.scheduling_choice = model.kind.sequence.map(|_| sequences());
            }
        }
        Ok(config)
    }
}
