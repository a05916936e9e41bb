//! Loads a model's folder: the config, and a network for each version that it selects.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use sonic_proto::inference::model_config::SchedulingChoice;
use sonic_proto::inference::model_version_policy::PolicyChoice;
use sonic_proto::inference::{ModelConfig, ModelParameter};
use sonic_proto::{DESIGN_PARAMETER, SERVER_CONVERTER_PREFIX, STAND_IN_PARAMETER, datatype_number};
use sonic_schema::CONFIG_FILE;

use crate::config;
use crate::engine::Engine;
#[cfg(feature = "hls4ml")]
use crate::hls4ml::Simulation;
use crate::limit::MaxLength;
use crate::onnx::{Network, Onnx};
use crate::repository::subfolders;
use crate::statistics::Statistics;
use crate::tensor::{Tensor, Tensors};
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
    pub max_length: MaxLength,
    pub engine: Box<dyn Engine>,
    pub statistics: Statistics,
}

impl Model {
    /// `name` is that of its `folder`.
    pub(crate) fn load(
        name: &str,
        folder: &Path,
        emulation: Option<&Emulation>,
    ) -> Result<Self, Error> {
        let path = folder.join(CONFIG_FILE);
        let at_config = |reason: String| Error::at(&path, reason);
        let project =
            emulation.and_then(|emulation| Some((emulation.projects.get(name)?, emulation)));
        let config = config::read(&path, project.is_none())?;
        check_servable(&config).map_err(at_config)?;
        let max_length = MaxLength::of(&config).map_err(at_config)?;
        if emulation.is_some() {
            Emulation::check_parameters(&config).map_err(at_config)?;
        }

        let mut present = version_folders(folder)?;
        // A project needs nothing from a version's folder.
        if present.is_empty() && project.is_some() {
            present.push(1);
        }
        let mut versions = BTreeMap::new();
        for number in
            select_versions(&config, present).map_err(|reason| Error::at(folder, reason))?
        {
            let mut tensors = Tensors::of(&config).map_err(at_config)?;
            let engine: Box<dyn Engine> = match project {
                #[cfg(feature = "hls4ml")]
                Some((project, emulation)) => Box::new(Simulation::load(
                    project,
                    &path,
                    &config,
                    &mut tensors,
                    emulation,
                )?),
                _ => {
                    let network = Network::load(&folder.join(number.to_string()), &config)?;
                    Box::new(
                        Onnx::bind(network, &config, &mut tensors, emulation).map_err(at_config)?,
                    )
                }
            };
            versions.insert(
                number,
                Arc::new(Version::new(number, &config, tensors, max_length, engine)),
            );
        }
        Ok(Self { versions })
    }
}

fn check_servable(config: &ModelConfig) -> Result<(), String> {
    let policy = config.model_transaction_policy.as_ref();
    let kind = match config.scheduling_choice {
        Some(SchedulingChoice::EnsembleScheduling(_)) => "an ensemble",
        Some(SchedulingChoice::SequenceBatching(_)) => "a sequence model",
        _ if policy.is_some_and(|policy| policy.decoupled) => "a decoupled model",
        _ if config.input.is_empty() || config.output.is_empty() => {
            let help = config::HOW_TO_COMPLETE;
            return Err(format!(
                "the config must list the model's inputs and outputs. {help}"
            ));
        }
        _ => return Ok(()),
    };
    Err(format!("{kind} needs a real Triton"))
}

/// Like Triton, this passes over names such as `01`.
fn version_folders(folder: &Path) -> Result<Vec<i64>, Error> {
    let number = |name: &String| {
        name.parse()
            .ok()
            .filter(|n: &i64| *n >= 0 && n.to_string() == *name)
    };
    Ok(subfolders(folder)?.iter().filter_map(number).collect())
}

fn select_versions(config: &ModelConfig, mut present: Vec<i64>) -> Result<Vec<i64>, &'static str> {
    if present.is_empty() {
        return Err("there is no version to load, such as 1/model.onnx");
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
        return Err("the config's version_policy selects none of the versions");
    }
    Ok(present)
}

impl Version {
    fn new(
        number: i64,
        written: &ModelConfig,
        tensors: Tensors,
        max_length: MaxLength,
        engine: Box<dyn Engine>,
    ) -> Self {
        let Tensors { inputs, outputs } = tensors;
        let mut config = written.clone();
        for (announced, tensor) in config.input.iter_mut().zip(&inputs) {
            announced.name.clone_from(&tensor.name);
            announced.data_type = datatype_number(tensor.datatype);
        }
        for (announced, tensor) in config.output.iter_mut().zip(&outputs) {
            announced.name.clone_from(&tensor.name);
            announced.data_type = datatype_number(tensor.datatype);
        }
        let mut announce = |key: &str, value: &str| {
            let string_value = value.to_owned();
            (config.parameters).insert(key.to_owned(), ModelParameter { string_value });
        };
        if engine.is_stand_in() {
            announce(STAND_IN_PARAMETER, "true");
        }
        if let Some(design) = engine.design() {
            announce(DESIGN_PARAMETER, design);
        }
        for tensor in inputs.iter().chain(&outputs) {
            if let Some(converter) = &tensor.own_converter {
                announce(
                    &format!("{SERVER_CONVERTER_PREFIX}{}", tensor.name),
                    converter,
                );
            }
        }
        Self {
            number,
            config,
            inputs,
            outputs,
            max_length,
            engine,
            statistics: Statistics::default(),
        }
    }

    pub(crate) fn is_batching(&self) -> bool {
        self.config.max_batch_size > 0
    }
}
