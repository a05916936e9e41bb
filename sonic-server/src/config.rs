//! Reads a config into the message that clients are sent.

use std::path::Path;

use prost::Message;
use sonic_proto::inference::ModelConfig;
use sonic_schema::{Config, ParseOptions};

use crate::Error;

/// Reads a config that Triton would load.
pub(crate) fn read(path: &Path) -> Result<ModelConfig, Error> {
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
