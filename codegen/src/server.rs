//! Asks live servers about their models, through the client that jobs use.

use std::path::Path;

use pollster::block_on;
use sonic_client::settings::Layer;
use sonic_client::untyped::{ServedModel, Signature};
use sonic_client::{Client, SettingsFile};
use sonic_repository::Found;
use sonic_schema::{Diagnostic, Model};

use crate::console::{self, printable};
use crate::error::{Error, Result};

/// Each server with a client of its own, because a pool is content when one of them matches.
pub(crate) struct Servers(Vec<(String, Client)>);

impl Servers {
    pub(crate) fn new(addresses: &[String], file: Option<&Path>) -> Result<Self> {
        let settings = settings(addresses, file)?;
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
            let served = served.map_err(|error| problem(&error))?;
            if served.has_assumed_tensors() {
                let name = printable(served.name());
                let problem = format!("model `{name}` on {address} lists no inputs or no outputs");
                return Err(Diagnostic::error(problem + ", so it cannot be compared")
                    .help("a job can still use it, and then checks each reply"));
            }
            Ok(match served.version() {
                Some(version) => format!("matches version {} on {address}", printable(&version)),
                None => format!("matches on {address}"),
            })
        })
    }
}

/// As in a job, addresses replace the file's servers, and keep what it says about them.
fn settings(addresses: &[String], file: Option<&Path>) -> Result<SettingsFile> {
    let settings = file.map(SettingsFile::read).transpose()?;
    let flag = Layer::flag("--server", "servers", addresses);
    Ok(settings.unwrap_or_default().with(&flag)?)
}

pub(crate) fn is_over_http(address: &str, file: Option<&Path>) -> bool {
    settings(&[address.to_owned()], file).is_ok_and(|own| own.settings().uses_http())
}

pub(crate) fn connect(address: &str, settings: Option<&Path>) -> Result<Client> {
    let mut servers = Servers::new(&[address.to_owned()], settings)?;
    let (_, client) = servers.0.pop().expect("one address makes one server");
    Ok(client)
}

pub(crate) fn fetch_model(address: &str, settings: Option<&Path>, model: &str) -> Result<Found> {
    found(
        address,
        model,
        block_on(connect(address, settings)?.describe(model))?,
    )
}

pub(crate) fn found(address: &str, model: &str, served: ServedModel) -> Result<Found> {
    Ok(Found::on_server(
        address,
        model,
        served.config.ok(),
        &served.metadata,
        console::show,
    )?)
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
