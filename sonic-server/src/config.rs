//! Reads a config, and refuses one that this server cannot follow.

use std::path::Path;

use sonic_schema::{Config, ParseOptions};

use crate::error::Error;

/// The server takes only whole configs, so that the rules for completing one stay in one program.
pub(crate) const HOW_TO_COMPLETE: &str = "`sonic-codegen inspect --pbtxt MODEL` prints a whole config \
    for an .onnx file, or for a model's folder that has one";

/// The config parameter that lets the fields of a newer Triton pass, with `"true"`.
const ALLOW_UNKNOWN_FIELDS: &str = "sonic.allow_unknown_fields";

/// Reads a config that Triton would load. Its checksums must hold if its `files_are_served`.
pub(crate) fn read(path: &Path, files_are_served: bool) -> Result<Config, Error> {
    if !path.exists() {
        let reason = format!("this file is missing. {HOW_TO_COMPLETE}");
        return Err(Error::at(path, reason));
    }
    let options = ParseOptions {
        allow_unknown_fields: true,
    };
    let config = Config::load(path, options).map_err(Error::new)?;
    // A misspelt `version_policy` would select another network.
    if config.parameters().get(ALLOW_UNKNOWN_FIELDS) != Some(&"true")
        && let Err(problems) = Config::load(path, ParseOptions::default())
    {
        let problem = problems[0].clone().help(format!(
            "if a newer Triton has it, add \
             `parameters {{ key: \"{ALLOW_UNKNOWN_FIELDS}\" value {{ string_value: \"true\" }} }}`"
        ));
        return Err(Error::new(problem));
    }
    config.check_load_rules().map_err(Error::new)?;
    for checksum in config.checksums().iter().filter(|_| files_are_served) {
        config.verify(checksum).map_err(Error::new)?;
    }
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
    check_servable(&config).map_err(|reason| Error::at(path, reason))?;
    Ok(config)
}

fn check_servable(config: &Config) -> Result<(), String> {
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
