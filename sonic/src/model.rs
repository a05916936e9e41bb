//! From the argument MODEL to a checked model, and to what can run it with no server.

use std::path::{Path, PathBuf};
use std::{fs, iter};

use sonic_client::untyped::Signature;
use sonic_client::{Client, Settings};
use sonic_job::host::Weights;
use sonic_repository::network::{Host, Reading};
use sonic_repository::{Found, Loaded, output_names};
use sonic_schema::{Diagnostic, Diagnostics, Model, Options, ParseOptions, is_onnx_file};
use sonic_server::LocalServer;
use sonic_text::shown;

use crate::console;

/// What a command or a recipe may say beside MODEL.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// Where the model's path starts, which is empty for the current folder.
    pub folder: PathBuf,
    /// The version to use unless the settings name one.
    pub version: Option<String>,
    /// The most entries in a request, for a config that is completed from a network.
    pub max_batch_size: Option<i32>,
    /// The only outputs to ask for, each of which may be a list with commas. With none, all are.
    pub outputs: Vec<String>,
    /// The file that names the features, in place of the model's own `preprocess.json`.
    pub preprocess: Option<PathBuf>,
    /// Whether to pass over the model's own `preprocess.json`.
    pub no_preprocess: bool,
    /// Whether to pass over the model's label files.
    pub no_labels: bool,
    /// Whether only the interface is wanted, so that the engine at hand need not run the network.
    pub runs_nothing: bool,
}

/// A model whose interface is known.
#[derive(Clone)]
pub struct Located {
    /// The names, types, shapes, labels and features.
    pub model: Model,
    /// What the client is told.
    pub signature: &'static Signature,
    loaded: Loaded,
}

impl Located {
    /// Reads a model's folder or an ONNX file, or else asks the servers of `settings` for a model
    /// of that name. It blocks.
    ///
    /// # Errors
    ///
    /// If there is no such model, or it cannot be typed.
    pub fn find(model: &Path, settings: &Settings, choices: &Choices) -> Result<Self, Diagnostics> {
        let is_local = settings.servers().is_empty();
        let reading = Reading {
            options: ParseOptions::default(),
            max_batch_size: choices.max_batch_size,
            host: match (is_local, choices.runs_nothing) {
                (true, true) => Host::Local(|own| sonic_server::measure(own).or(Ok(Vec::new()))),
                (true, false) => Host::Local(sonic_server::measure),
                (false, _) => Host::Triton,
            },
            trial: sonic_server::trial,
            confirm_links: sonic_server::confirm_links,
            warn: console::show,
        };
        let path = choices.folder.join(model);
        let found = match fs::metadata(&path) {
            Ok(_) => {
                let pinned = settings.model_version().or(choices.version.as_deref());
                Found::one_at(&path, reading, pinned.and_then(|own| own.parse().ok()))?
            }
            Err(_) if !is_local && is_a_name(model) => ask(&model.to_string_lossy(), settings)?,
            Err(error) => {
                let problem = format!("cannot read the model {}: {error}", shown(&path));
                let help =
                    "MODEL is a model's folder, an ONNX file, or with `--server ADDR` a name there";
                return Err(Diagnostic::error(problem).help(help).into());
            }
        };
        let loaded = found.complete_as_asked(reading)?;
        let model = Model::new(&loaded.config, &choices.options(&loaded))?;
        Ok(Self {
            signature: Signature::of(model.interface()),
            model,
            loaded,
        })
    }

    /// Where the network is, unless only a server has the model.
    pub(crate) fn weights(&self) -> Option<Weights> {
        let folder = self.loaded.folder.clone()?;
        let Some(network) = self.loaded.networks.first() else {
            return Some(Weights::Versions(folder));
        };
        let path = &network.file.path;
        let names = iter::once(path.file_name()?.into()).chain(network.weight_files.clone());
        Some(Weights::Files(path.parent()?.into(), names.collect()))
    }

    /// The files that the model has been read from.
    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let networks = self.loaded.networks.iter().map(|own| &own.file.path);
        self.model.files.iter().chain(networks).cloned().collect()
    }

    /// The server that runs the network from where it lies, unless only a server has the model.
    #[must_use]
    pub fn local_server(&self) -> Option<LocalServer> {
        let is_here = self.loaded.folder.is_some();
        is_here.then(|| LocalServer::of_model(self.loaded.clone()))
    }
}

impl Choices {
    fn options(&self, model: &Loaded) -> Options {
        let beside = || model.preprocess_file().filter(|_| !self.no_preprocess);
        Options {
            version: self.version.clone(),
            outputs: output_names(&model.config, &self.outputs),
            preprocess: self.preprocess.clone().or_else(beside),
            // A server names its label files, but does not hand them out.
            no_labels: self.no_labels || model.folder.is_none(),
            ..Options::default()
        }
    }
}

/// Whether `model` does not look like a mistyped path.
fn is_a_name(model: &Path) -> bool {
    model.file_name() == Some(model.as_os_str()) && !is_onnx_file(model)
}

fn ask(name: &str, settings: &Settings) -> Result<Found, Diagnostics> {
    let failed = |error: sonic_client::Error| Diagnostic::error(error.to_string());
    let client = Client::new(settings.clone()).map_err(failed)?;
    let served = pollster::block_on(client.describe(name)).map_err(failed)?;
    Found::on_server(
        "the server",
        name,
        served.config.ok(),
        &served.metadata,
        console::show,
    )
}
