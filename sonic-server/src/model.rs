//! Loads a model's folder: the config, and a network for each version that it selects.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sonic_proto::STAND_IN_PARAMETER;
use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::model_version_policy::PolicyChoice;
use sonic_proto::inference::{ModelConfig, ModelParameter};
use sonic_schema::CONFIG_FILE;

use crate::config;
use crate::network::Network;
use crate::repository::subfolders;
use crate::statistics::Statistics;
use crate::tensor::{Binder, Tensor};
use crate::{Emulation, Error};

#[derive(Debug)]
pub(crate) struct Model {
    /// Never empty.
    pub versions: BTreeMap<i64, Arc<Version>>,
}

/// One version of a model, as clients see it.
#[derive(Debug)]
pub(crate) struct Version {
    pub number: i64,
    /// With the names and types that emulation announces.
    pub config: ModelConfig,
    pub inputs: Vec<Tensor>,
    pub outputs: Vec<Tensor>,
    pub network: Network,
    pub statistics: Statistics,
}

impl Model {
    pub(crate) fn load(folder: &Path, emulation: Option<&Emulation>) -> Result<Self, Error> {
        let path = folder.join(CONFIG_FILE);
        let config = config::read(&path)?;
        check_servable(&config).map_err(|reason| Error::at(&path, reason))?;
        if emulation.is_some() {
            Emulation::check_parameters(&config).map_err(|reason| Error::at(&path, reason))?;
        }

        let mut versions = BTreeMap::new();
        for number in select_versions(&config, folder)? {
            let network = Network::load(&folder.join(number.to_string()), &config)?;
            let version = Version::new(number, &config, network, emulation)
                .map_err(|reason| Error::at(&path, reason))?;
            versions.insert(number, Arc::new(version));
        }
        Ok(Self { versions })
    }
}

fn check_servable(config: &ModelConfig) -> Result<(), &'static str> {
    match config.scheduling_choice {
        Some(SchedulingChoice::EnsembleScheduling(_)) => Err("an ensemble needs a real Triton"),
        Some(SchedulingChoice::SequenceBatching(_)) => Err("a sequence model needs a real Triton"),
        _ if config
            .model_transaction_policy
            .as_ref()
            .is_some_and(|policy| policy.decoupled) =>
        {
            Err("a decoupled model needs a real Triton")
        }
        _ if config.input.is_empty() || config.output.is_empty() => {
            Err("the config must list the model's inputs and outputs")
        }
        _ => Ok(()),
    }
}

fn select_versions(config: &ModelConfig, folder: &Path) -> Result<Vec<i64>, Error> {
    // Like Triton, this passes over names such as `01`.
    let mut present: Vec<i64> = subfolders(folder)?
        .iter()
        .filter_map(|name| {
            name.parse()
                .ok()
                .filter(|n: &i64| *n >= 0 && n.to_string() == *name)
        })
        .collect();
    if present.is_empty() {
        return Err(Error::at(
            folder,
            "there is no version to load, such as 1/model.onnx",
        ));
    }
    present.sort_unstable_by(|a, b| b.cmp(a));

    let policy = config.version_policy.as_ref();
    match policy.and_then(|policy| policy.policy_choice.as_ref()) {
        None => present.truncate(1),
        Some(PolicyChoice::Latest(latest)) => present.truncate(latest.num_versions as usize),
        Some(PolicyChoice::All(_)) => {}
        Some(PolicyChoice::Specific(specific)) => present.retain(|n| specific.versions.contains(n)),
    }
    if present.is_empty() {
        return Err(Error::at(
            folder,
            "the config's version_policy selects none of the versions",
        ));
    }
    Ok(present)
}

impl Version {
    fn new(
        number: i64,
        written: &ModelConfig,
        network: Network,
        emulation: Option<&Emulation>,
    ) -> Result<Self, String> {
        let binder = Binder {
            config: written,
            network: &network,
            emulation,
        };
        let (inputs, outputs) = (binder.inputs()?, binder.outputs()?);

        let mut config = written.clone();
        for (announced, tensor) in config.input.iter_mut().zip(&inputs) {
            announced.name.clone_from(&tensor.name);
            announced.data_type = config::datatype_number(tensor.datatype);
        }
        for (announced, tensor) in config.output.iter_mut().zip(&outputs) {
            announced.name.clone_from(&tensor.name);
            announced.data_type = config::datatype_number(tensor.datatype);
        }
        if network.is_stand_in() {
            let string_value = "true".to_owned();
            config.parameters.insert(
                STAND_IN_PARAMETER.to_owned(),
                ModelParameter { string_value },
            );
        }
        Ok(Self {
            number,
            config,
            inputs,
            outputs,
            network,
            statistics: Statistics::default(),
        })
    }

    pub(crate) fn is_batching(&self) -> bool {
        self.config.max_batch_size > 0
    }
}
