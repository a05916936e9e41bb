//! Reads a config into the message that clients are sent.

use std::path::Path;

use prost::Message;
use sonic_proto::inference::ModelConfig;
use sonic_schema::{Config, ParseOptions};

use crate::Error;

/// This server takes only whole configs, so that the rules for completing one stay in one program.
pub(crate) const HOW_TO_COMPLETE: &str = "`sonic-codegen inspect --pbtxt MODEL` prints a whole config \
    for an .onnx file, or for a model's folder that has one";

/// The config parameter that lets the fields of a newer Triton pass, with `"true"`.
const ALLOW_UNKNOWN_FIELDS: &str = "sonic.allow_unknown_fields";

/// Reads a config that Triton would load. Its checksums must hold if its `files_are_served`.
pub(crate) fn read(path: &Path, files_are_served: bool) -> Result<ModelConfig, Error> {
    if !path.exists() {
        return Err(Error::at(
            path,
            format_args!("this file is missing. {HOW_TO_COMPLETE}"),
        ));
    }
    let options = ParseOptions {
        allow_unknown_fields: true,
    };
    let config = Config::load(path, options).map_err(Error::new)?;
    let message =
        ModelConfig::decode(&*config.to_wire()).map_err(|error| Error::at(path, error))?;
    // A misspelt `version_policy` would select another network.
    let allowance = message.parameters.get(ALLOW_UNKNOWN_FIELDS);
    if allowance.is_none_or(|own| own.string_value != "true")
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
    Ok(ModelConfig {
        name: config.name().to_owned(),
        ..message
    })
}
