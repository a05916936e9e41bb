//! Goes from a path to a model's whole config.

use std::path::{Path, PathBuf};

use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Diagnostics, ParseOptions, is_onnx_file};
use sonic_text::shown;

use crate::folder::{onnx_files, version_folders};
use crate::network::{self, Fit, Host, Network, NetworkFile, Reading};

/// The config parameter that lets the fields of a newer Triton pass, with `"true"`.
const ALLOW_UNKNOWN_FIELDS: &str = "sonic.allow_unknown_fields";

/// A model as it was found, whose config may be sparse.
pub struct Found {
    /// The config as written, which is empty if the model has none.
    pub config: Config,
    /// Whether the config was read, from a file or a server.
    pub has_config: bool,
    /// Where the model's other files are, unless it is on a server.
    pub folder: Option<PathBuf>,
    /// The networks that complete the config, the highest version first.
    pub networks: Vec<NetworkFile>,
    /// The version whose network counts, if only one does.
    pub pinned: Option<i64>,
}

/// A model whose config is as whole as it can be made.
#[derive(Clone, Debug)]
pub struct Loaded {
    /// The config, completed if it was sparse.
    pub config: Config,
    /// Where the model's other files are, unless it is on a server.
    pub folder: Option<PathBuf>,
    /// The network that completed the config, and the others that fit it. There is none if the
    /// config was taken as it is.
    pub networks: Vec<Network>,
    /// The version whose network counts, if only one does.
    pub pinned: Option<i64>,
}

impl Found {
    /// Reads a model's folder, config or network. `pinned` is the version whose network counts, if
    /// only one does.
    ///
    /// # Errors
    ///
    /// If there is a config that does not parse, or neither a config nor a network.
    pub fn at(path: &Path, reading: Reading, pinned: Option<i64>) -> Result<Self, Diagnostics> {
        if is_onnx_file(path) && !path.is_dir() {
            // Any config nearby is passed over. Ours is placed below the file, where no other can be.
            let config_file = path.join(NetworkFile::model_name(path)).join(CONFIG_FILE);
            let config = reading.config_or_empty(&config_file)?;
            return Ok(Self {
                has_config: false,
                folder: path.parent().map(Path::to_owned),
                networks: vec![NetworkFile::loose(path, &config, pinned)],
                config,
                pinned,
            });
        }
        let has_config = !path.is_dir() || path.join(CONFIG_FILE).exists();
        let config = match reading.host {
            _ if !has_config => reading.config_or_empty(&path.join(CONFIG_FILE))?,
            Host::Local(_) if !reading.options.allow_unknown_fields => local_config(path)?,
            _ => Config::load(path, reading.options)?,
        };
        config.warnings().iter().for_each(reading.warn);
        let networks = network::is_sparse(&config).then(|| network::served(&config, pinned));
        let networks = networks.unwrap_or_default();
        match networks.first() {
            None if !has_config => Err(no_network(path, reading.host).into()),
            Some(loose) if !has_config && loose.path.parent() == Some(path) => {
                Self::at(&loose.path, reading, pinned)
            }
            _ => Ok(Self {
                has_config,
                folder: Some(config.folder().to_owned()),
                networks,
                config,
                pinned,
            }),
        }
    }

    /// Completes a sparse config from the highest version's network, and says what was decided.
    ///
    /// # Errors
    ///
    /// If that network cannot be read, or does not fit what the config does say.
    pub fn complete(&self, reading: Reading) -> Result<Loaded, Diagnostics> {
        let warn = |message: String| (reading.warn)(&Diagnostic::warning(message));
        let loaded = |config, networks| Loaded {
            config,
            folder: self.folder.clone(),
            networks,
            pinned: self.pinned,
        };
        let Some((highest, others)) = self.networks.split_first() else {
            if reading.max_batch_size.is_some() {
                let path = self.config.source().path().display();
                warn(format!(
                    "`--max-batch-size` has no effect, since {path} is not completed from a network"
                ));
            }
            return Ok(loaded(self.config.clone(), Vec::new()));
        };
        let fit = Fit::new(&self.config, highest, reading)?;
        let is_for_triton = matches!(reading.host, Host::Triton);
        let decision = (fit.decision.iter()).filter(|own| is_for_triton || own.is_in_doubt);
        let said = decision.map(|own| &own.warning).chain(&fit.warnings);
        said.for_each(reading.warn);

        // Triton completes each version's config by itself, so they may differ.
        let mut networks = vec![fit.network];
        for other in others {
            match Fit::new(&fit.config, other, reading) {
                Ok(other) => networks.push(other.network),
                Err(errors) => {
                    let (path, why) = (shown(&other.path), &errors[0].message);
                    warn(format!("the completed config leaves out {path}: {why}"));
                }
            }
        }
        Ok(loaded(fit.config, networks))
    }
}

/// Reads a config for a local engine, which lets unknown fields pass only if the config asks for that.
///
/// # Errors
///
/// If the config cannot be read or does not parse.
pub fn local_config(path: &Path) -> Result<Config, Diagnostics> {
    let options = ParseOptions {
        allow_unknown_fields: true,
    };
    let config = Config::load(path, options)?;
    // A misspelt `version_policy` would select another network.
    if config.parameters().get(ALLOW_UNKNOWN_FIELDS) != Some(&"true")
        && let Err(problems) = Config::load(path, ParseOptions::default())
    {
        let problem = problems[0].clone().help(format!(
            "if a newer Triton has it, add \
             `parameters {{ key: \"{ALLOW_UNKNOWN_FIELDS}\" value {{ string_value: \"true\" }} }}`"
        ));
        return Err(problem.into());
    }
    Ok(config)
}

fn no_network(folder: &Path, host: Host) -> Diagnostic {
    // Hugging Face's models keep their ONNX files in `onnx`.
    let places = [folder.to_owned(), folder.join("onnx")].into_iter();
    let places = places.chain(version_folders(folder).into_iter().rev());
    let help = match places.flat_map(|place| onnx_files(&place)).next() {
        Some(file) => format!("name one network, such as {}", shown(&file)),
        None if matches!(host, Host::Local(_)) => {
            "another kind of network needs a server: give its name there, and `--server ADDR`"
                .to_owned()
        }
        None => "for another kind of network, a server that has the model gives its config: \
            `--from-server ADDR MODEL`"
            .to_owned(),
    };
    let problem = format!(
        "{} has no {CONFIG_FILE}, and no model.onnx that Triton would complete one from",
        shown(folder)
    );
    Diagnostic::error(problem).help(help)
}
