//! A model of which there is only what a server says.

use std::path::Path;

use prost::Message;
use sonic_proto::inference::{ModelConfig, ModelMetadataResponse};
use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Diagnostics};
use sonic_text::printable;

use crate::{Found, metadata};

impl Found {
    /// The model `name`, from the answers of `server`. `warn` is told if there was only metadata.
    ///
    /// # Errors
    ///
    /// If the answers make no config.
    pub fn on_server(
        server: &str,
        name: &str,
        config: Option<ModelConfig>,
        metadata: &ModelMetadataResponse,
        warn: fn(&Diagnostic),
    ) -> Result<Self, Diagnostics> {
        let mut config = config.unwrap_or_default();
        // Another server may be given this config, and has an engine of its own.
        config.parameters.remove(sonic_proto::ENGINE_PARAMETER);
        if config.input.is_empty() && config.output.is_empty() {
            let whose = format!("model `{}` on {server}", printable(name));
            metadata::complete(&mut config, metadata)
                .map_err(|why| Diagnostic::error(format!("{whose}: {why}")))?;
            name.clone_into(&mut config.name);
            let mut warning = Diagnostic::warning(format!(
                "{whose} is typed from its metadata, as the server lists no tensors in a config"
            ));
            if config.max_batch_size == 0 {
                warning = warning.help(
                    "metadata does not tell whether a first dimension of -1 is a batch, so it stays in `dims`. \
                     If it is one, save the config with `sonic-codegen inspect --pbtxt`, drop the -1 and set max_batch_size",
                );
            }
            warn(&warning);
        }
        let path = Path::new(server).join(name).join(CONFIG_FILE);
        Ok(Self {
            config: Config::from_wire(path, &config.encode_to_vec())?,
            has_config: true,
            folder: None,
            networks: Vec::new(),
            pinned: None,
        })
    }
}
