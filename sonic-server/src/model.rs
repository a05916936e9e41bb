//! Loads a model's folder: the config, and a network for each version that it selects.

use std::path::Path;
use std::sync::Arc;

use prost::Message;
use sonic_proto::inference::{ModelConfig, ModelParameter};
use sonic_proto::{SERVER_CONVERTER_PREFIX, datatype_number};
use sonic_repository::network::{self, Network, NetworkFile};
use sonic_repository::{Loaded, has_versions};
use sonic_schema::{CONFIG_FILE, Config};

use crate::config;
use crate::emulation::Emulation;
use crate::engine::Engine;
use crate::error::Error;
#[cfg(feature = "hls4ml")]
use crate::hls4ml::Simulation;
use crate::limit::MaxLength;
use crate::onnx::{self, Onnx};
use crate::statistics::Statistics;
use crate::tensor::Tensors;

/// Makes an engine, and gives the tensors the names and types that it announces.
type LoadEngine<'a> = dyn Fn(&mut Tensors) -> Result<Box<dyn Engine>, Error> + 'a;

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

/// The selected versions of the model `name`, which is in `folder`, in ascending order.
pub(crate) fn load_folder(
    name: &str,
    folder: &Path,
    emulation: Option<&Emulation>,
) -> Result<Vec<Arc<Version>>, Error> {
    let model = Loaded {
        config: config::read(&folder.join(CONFIG_FILE))?,
        folder: Some(folder.to_owned()),
        networks: Vec::new(),
        pinned: None,
    };
    load(name, &model, emulation)
}

/// The versions of a model whose config is whole, in ascending order, to be served as `name`.
pub(crate) fn load(
    name: &str,
    model: &Loaded,
    emulation: Option<&Emulation>,
) -> Result<Vec<Arc<Version>>, Error> {
    let config = &model.config;
    let at_config = |reason: String| Error::at(config.source().path(), reason);
    config::check_servable(config).map_err(at_config)?;
    let max_length = MaxLength::of(config).map_err(at_config)?;
    if emulation.is_some() {
        Emulation::check_parameters(config).map_err(at_config)?;
    }
    let version = |number, load: &LoadEngine<'_>| {
        let mut tensors = Tensors::of(config).map_err(at_config)?;
        let engine = load(&mut tensors)?;
        Ok(Arc::new(Version {
            number,
            config: announced(name, config, &tensors, &*engine)?,
            tensors,
            max_length,
            engine,
            statistics: Statistics::new(name, number),
        }))
    };

    #[cfg(feature = "hls4ml")]
    if let Some(emulation) = emulation
        && let Some(project) = emulation.projects.get(name)
    {
        let simulate = |number| {
            version(number, &|tensors| {
                Ok(Box::new(Simulation::load(
                    project, config, tensors, emulation,
                )?))
            })
        };
        // A project needs nothing from a version's folder.
        return selected(config, Some(1))?
            .into_iter()
            .rev()
            .map(simulate)
            .collect();
    }

    for checksum in &config.checksums() {
        config.verify(checksum).map_err(Error::new)?;
    }
    let serve = |network: &Network| {
        version(network.file.version, &|tensors| {
            Ok(Box::new(Onnx::load(config, network, tensors, emulation)?))
        })
    };
    if model.networks.is_empty() {
        let files = files_of(config, model.pinned)?;
        (files
            .iter()
            .rev()
            .map(|file| serve(&onnx::read(config, file)?)))
        .collect()
    } else {
        model.networks.iter().rev().map(serve).collect()
    }
}

/// The files of the `pinned` version or else the selected ones, the highest first, whatever platform
/// the config names. With no version folder, it is the network that lies beside the config.
pub(crate) fn files_of(config: &Config, pinned: Option<i64>) -> Result<Vec<NetworkFile>, Error> {
    let loose = (!has_versions(config.folder())).then(|| network::served(config, pinned));
    if let Some(loose) = loose.filter(|files| !files.is_empty()) {
        return Ok(loose);
    }
    let versions = pinned.map_or_else(|| selected(config, None), |own| Ok(vec![own]))?;
    let file = |version| network::local_file(config, version);
    Ok(versions.into_iter().map(file).collect())
}

/// The versions that the config selects, the highest first. `implied` counts if there is no folder.
fn selected(config: &Config, implied: Option<i64>) -> Result<Vec<i64>, Error> {
    let folder = config.folder();
    let mut present = sonic_repository::versions(folder).map_err(|e| Error::at(folder, e))?;
    if present.is_empty() {
        let reason = "there is no version to load, such as 1/model.onnx";
        present.push(implied.ok_or_else(|| Error::at(folder, reason))?);
    }
    let selected = config.version_policy().select(present);
    if selected.is_empty() {
        let reason = "the config's version_policy selects none of the versions";
        return Err(Error::at(folder, reason));
    }
    Ok(selected)
}

/// The config that clients are sent.
fn announced(
    name: &str,
    written: &Config,
    tensors: &Tensors,
    engine: &dyn Engine,
) -> Result<ModelConfig, Error> {
    let config = ModelConfig::decode(&*written.to_wire());
    let mut config = config.map_err(|error| Error::at(written.source().path(), error))?;
    name.clone_into(&mut config.name);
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
    for (key, value) in engine.parameters() {
        announce(key.to_owned(), value);
    }
    for tensor in tensors.all() {
        if let Some(own) = &tensor.own_converter {
            announce(format!("{SERVER_CONVERTER_PREFIX}{}", tensor.name), own);
        }
    }
    Ok(config)
}
