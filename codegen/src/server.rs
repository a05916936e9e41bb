//! Asks live servers about their models, through the client that jobs use.

use std::path::Path;

use pollster::block_on;
use prost::Message;
use sonic_client::settings::Layer;
use sonic_client::untyped::Signature;
use sonic_client::{Client, SettingsFile};
use sonic_repository::metadata;
use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Model};

use crate::console::{self, printable};
use crate::error::{Error, Result};

/// Each server with a client of its own, because a pool is content when one of them matches.
pub(crate) struct Servers(Vec<(String, Client)>);

impl Servers {
    /// As in a job, addresses replace the file's servers, and keep what it says about them.
    pub(crate) fn new(addresses: &[String], file: Option<&Path>) -> Result<Self> {
        let settings = file.map(SettingsFile::read).transpose()?;
        let flag = Layer::flag("--server", "servers", addresses);
        let settings = settings.unwrap_or_default().with(&flag)?;
        let mut servers = Vec::new();
        for (address, settings) in settings.settings().each_server() {
            servers.push((address, Client::new(settings.allowed_tries(1))?));
        }
        match file.map(Path::display) {
            Some(file) if servers.is_empty() => Err(Error::new(format!(
                "{file} lists no server; add one there, or give `--server ADDR`"
            ))),
            _ => Ok(Self(servers)),
        }
    }

    /// For each server, a few words on what matched, or the differences.
    pub(crate) fn compare(
        &self,
        model: &Model,
    ) -> impl Iterator<Item = Result<String, Diagnostic>> {
        let signature = Signature::of(model.interface());
        self.0.iter().map(move |(address, client)| {
            let served = block_on(client.untyped_model(signature));
            Ok(match served.map_err(|error| problem(&error))?.version() {
                Some(version) => format!("matches version {} on {address}", printable(&version)),
                None => format!("matches on {address}"),
            })
        })
    }
}

pub(crate) fn fetch_config(address: &str, settings: Option<&Path>, model: &str) -> Result<Config> {
    let servers = Servers::new(&[address.to_owned()], settings)?;
    let (_, client) = servers.0.first().expect("one address makes one server");
    let served = block_on(client.describe(model))?;
    let mut config = served.config.unwrap_or_default();
    // Another server may be given this config, and has an engine of its own.
    config.parameters.remove(sonic_proto::ENGINE_PARAMETER);
    if config.input.is_empty() && config.output.is_empty() {
        let whose = format!("model `{}` on {address}", printable(model));
        metadata::complete(&mut config, &served.metadata)
            .map_err(|why| Error::new(format!("{whose}: {why}")))?;
        model.clone_into(&mut config.name);
        let mut warning = Diagnostic::warning(format!(
            "{whose} is typed from its metadata, as the server lists no tensors in a config"
        ));
        if config.max_batch_size == 0 {
            warning = warning.help(
                "metadata does not tell whether a first dimension of -1 is a batch, so it stays in `dims`. \
                 If it is one, save the config with `inspect --pbtxt`, drop the -1 and set max_batch_size",
            );
        }
        console::show(&warning);
    }
    let path = Path::new(address).join(model).join(CONFIG_FILE);
    Ok(Config::from_wire(path, &config.encode_to_vec())?)
}

impl From<sonic_client::Error> for Error {
    fn from(error: sonic_client::Error) -> Self {
        problem(&error).into()
    }
}

fn problem(error: &sonic_client::Error) -> Diagnostic {
    Diagnostic::error(match error {
        // The times that an attempt took say nothing here.
        sonic_client::Error::Call(call) if call.attempts().len() == 1 => {
            let (model, attempt) = (call.model(), &call.attempts()[0]);
            format!("model `{model}` on {}: {}", attempt.server, attempt.message)
        }
        _ => error.to_string(),
    })
}
