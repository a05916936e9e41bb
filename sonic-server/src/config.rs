//! Reads a config, and refuses one that this server cannot follow.

use std::path::Path;

use sonic_schema::Config;

use crate::error::Error;

/// The server takes only whole configs, so that the rules for completing one stay in one program.
pub(crate) const HOW_TO_COMPLETE: &str = "`sonic-codegen inspect --pbtxt MODEL` prints a whole config \
    for an .onnx file, or for a model's folder that has one";

/// Reads a config that Triton would load.
pub(crate) fn read(path: &Path) -> Result<Config, Error> {
    if !path.exists() {
        let reason = format!("this file is missing. {HOW_TO_COMPLETE}");
        return Err(Error::at(path, reason));
    }
    let config = sonic_repository::local_config(path).map_err(Error::new)?;
    config.check_load_rules().map_err(Error::new)?;
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
    Ok(config)
}

pub(crate) fn check_servable(config: &Config) -> Result<(), String> {
    let kind = if config.is_ensemble() {
        "an ensemble"
    } else if config.root().get("sequence_batching").is_some() {
        "a sequence model"
    } else if config.decoupled().is_some() {
        "a decoupled model"
    } else if config.inputs().is_empty() || config.outputs().is_empty() {
        return Err(format!(
            "the config must list the model's inputs and outputs. {HOW_TO_COMPLETE}"
        ));
    } else {
        return Ok(());
    };
    Err(format!("{kind} needs a real Triton"))
}
