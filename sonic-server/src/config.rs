//! Reads a config into the message that clients are sent.

use std::path::Path;

use prost::Message;
use sonic_proto::inference::ModelConfig;
use sonic_schema::{Config, ParseOptions};

use crate::Error;

/// This server takes only whole configs, so that the rules for completing one stay in one program.
pub(crate) const HOW_TO_COMPLETE: &str = "`sonic-codegen inspect --pbtxt MODEL` prints a whole config \
    for an .onnx file, or for a model's folder that has one";

/// Reads a config that Triton would load.
pub(crate) fn read(path: &Path) -> Result<ModelConfig, Error> {
    if !path.exists() {
        return Err(Error::at(
            path,
            format_args!("this file is missing. {HOW_TO_COMPLETE}"),
        ));
    }
    // A field of a newer Triton cannot matter to this server.
    let options = ParseOptions {
        allow_unknown_fields: true,
    };
    let config = Config::load(path, options).map_err(Error::new)?;
    config.check_load_rules().map_err(Error::new)?;
    for warning in config.warnings() {
        tracing::warn!("{warning}");
    }
    let message =
        ModelConfig::decode(&*config.to_wire()).map_err(|error| Error::at(path, error))?;
    Ok(ModelConfig {
        name: config.name().to_owned(),
        ..message
    })
}
