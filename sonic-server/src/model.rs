//! Loads a model's folder: the config, and a network for each version that it selects.

use std::path::Path;
use std::sync::Arc;

use prost::Message;
use sonic_proto::inference::{ModelConfig, ModelParameter};
use sonic_proto::{SERVER_CONVERTER_PREFIX, datatype_number};
use sonic_repository::Loaded;
use sonic_schema::{CONFIG_FILE, Config};

use crate::config;
use crate::emulation::Emulation;
use crate::engine::Engine;
use crate::error::Error;
#[cfg(feature = "hls4ml")]
use crate::hls4ml::Simulation;
use crate::limit::MaxLength;
use crate::onnx::Onnx;
use crate::statistics::Statistics;
use crate::tensor::Tensors;

/// One version of a model, as clients see it.
#[derive(Debug)]
pub(crate) struct Version {
    pub number: i64,
    /// The config, with the names and types that emulation announces.
    pub config: ModelConfig,
    pub tensors: Tensors,
    pub max_length: MaxLength,
    pub engine: Box<dyn Engine>,
    pub statistics: Statistics,
}

impl Version {
    pub(crate) fn is_batching(&self) -> bool {
        self.config.max_batch_size > 0
    }
}

/// The versions of a model whose config a program has read or completed, in ascending order.
pub(crate) fn load_given(given: &Loaded) -> Result<Vec<Arc<Version>>, Error> {
    let config = &given.config;
    if given.networks.is_empty() {
        return load(config.name(), config.folder(), None);
    }
    let at_config = |reason: String| Error::at(config.source().path(), reason);
    let mut versions = Vec::new();
    for file in given.networks.iter().rev().map(|network| &network.file) {
        let folder = file.place.iter().next().and_then(|own| own.to_str());
        let number = folder.and_then(|own| own.parse().ok()).unwrap_or(1);
        let mut tensors = Tensors::of(config).map_err(at_config)?;
        let engine = Onnx::load_file(config, file.path.clone(), &mut tensors, None)?;
        versions.push(Arc::new(Version {
            number,
            config: announced(config, &tensors, &engine)?,
            tensors,
            max_length: MaxLength::of(config).map_err(at_config)?,
            engine: Box::new(engine),
            statistics: Statistics::new(config.name(), number),
        }));
    }
    Ok(versions)
}

/// The selected versions of the model `name`, which is in `folder`, in ascending order.
pub(crate) fn load(
    name: &str,
    folder: &Path,
    emulation: Option<&Emulation>,
) -> Result<Vec<Arc<Version>>, Error> {
    let path = folder.join(CONFIG_FILE);
    let at_config = |reason: String| Error::at(&path, reason);
    let project = emulation.and_then(|emulation| Some((emulation.projects.get(name)?, emulation)));
    let config = config::read(&path, project.is_none())?;
    let max_length = MaxLength::of(&config).map_err(at_config)?;
    if emulation.is_some() {
        Emulation::check_parameters(&config).map_err(at_config)?;
    }

    let mut present = sonic_repository::versions(folder).map_err(|e| Error::at(folder, e))?;
    if present.is_empty() {
        let reason = "there is no version to load, such as 1/model.onnx";
        project.ok_or_else(|| Error::at(folder, reason))?;
        // A project needs nothing from a version's folder.
        present.push(1);
    }
    let mut versions = Vec::new();
    for number in config.version_policy().select(present) {
        let mut tensors = Tensors::of(&config).map_err(at_config)?;
        let engine: Box<dyn Engine> = match project {
            #[cfg(feature = "hls4ml")]
            Some((project, emulation)) => {
                Box::new(Simulation::load(project, &config, &mut tensors, emulation)?)
            }
            _ => Box::new(Onnx::load(&config, number, &mut tensors, emulation)?),
        };
        versions.push(Arc::new(Version {
            number,
            config: announced(&config, &tensors, &*engine)?,
            tensors,
            max_length,
            engine,
            statistics: Statistics::new(name, number),
        }));
    }
    if versions.is_empty() {
        let reason = "the config's version_policy selects none of the versions";
        return Err(Error::at(folder, reason));
    }
    versions.reverse();
    Ok(versions)
}

/// The config that clients are sent.
fn announced(
    written: &Config,
    tensors: &Tensors,
    engine: &dyn Engine,
) -> Result<ModelConfig, Error> {
    let config = ModelConfig::decode(&*written.to_wire());
    let mut config = config.map_err(|error| Error::at(written.source().path(), error))?;
    written.name().clone_into(&mut config.name);
    for (announced, tensor) in config.input.iter_mut().zip(&tensors.inputs) {
        announced.name.clone_from(&tensor.name);
        announced.data_type = datatype_number(tensor.datatype);
    }
    for (announced, tensor) in config.output.iter_mut().zip(&tensors.outputs) {
        announced.name.clone_from(&tensor.name);
        announced.data_type = datatype_number(tensor.datatype);
    }
    let mut announce = |key: String, value: &str| {
        let string_value = value.to_owned();
        (config.parameters).insert(key, ModelParameter { string_value });
    };
    if let Some((key, value)) = engine.parameter() {
        announce(key.to_owned(), value);
    }
    for tensor in tensors.all() {
        if let Some(own) = &tensor.own_converter {
            announce(format!("{SERVER_CONVERTER_PREFIX}{}", tensor.name), own);
        }
    }
    Ok(config)
}
