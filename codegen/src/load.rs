//! From the arguments to a config, and to the options for typing it.

use std::path::{Path, PathBuf};

use sonic_schema::{
    CONFIG_FILE, Config, DeclaredTensor, Diagnostic, Options, ParseOptions, Side, Source,
    TensorOptions, is_onnx_file,
};

use crate::args::{ModelArgs, ReadingArgs, Target, TypeArgs};
use crate::console::{self, shown};
use crate::error::Result;
use crate::network::{self, Fit, Network, NetworkFile};
use crate::{repository, server};

/// A model as it was found, whose config may be sparse.
pub(crate) struct Found {
    /// Empty if the model has none.
    pub(crate) config: Config,
    /// Whether the config was read, from a file or a server.
    pub(crate) has_config: bool,
    /// Where the model's other files are, unless it is on a server.
    folder: Option<PathBuf>,
    /// The networks that complete the config, the highest version first.
    networks: Vec<NetworkFile>,
}

/// A model whose config is as whole as it can be made.
pub(crate) struct Loaded {
    pub(crate) config: Config,
    /// Where the model's other files are, unless it is on a server.
    pub(crate) folder: Option<PathBuf>,
    /// The network that completed the config, and the others that fit it. There is none if the
    /// config was taken as it is.
    pub(crate) networks: Vec<Network>,
}

impl Found {
    /// Reads a model's folder, config or network, and shows the config's warnings.
    ///
    /// `pinned` is the version whose network counts, if the types are for only one.
    pub(crate) fn at(path: &Path, reading: &ReadingArgs, pinned: Option<i64>) -> Result<Self> {
        if is_onnx_file(path) && !path.is_dir() {
            return Self::network(path, pinned);
        }
        if path.is_dir() && !path.join(CONFIG_FILE).exists() {
            return Self::without_config(path, pinned);
        }
        let options = ParseOptions {
            allow_unknown_fields: reading.allow_unknown_fields,
        };
        let config = Config::load(path, options)?;
        config.warnings().iter().for_each(console::show);
        Ok(Self {
            has_config: true,
            folder: Some(config.folder().to_owned()),
            networks: if network::is_sparse(&config) {
                network::served(&config, pinned)
            } else {
                Vec::new()
            },
            config,
        })
    }

    /// Any config nearby is passed over. Messages place ours below the file, where no other can be.
    fn network(path: &Path, pinned: Option<i64>) -> Result<Self> {
        let config = empty_config(&path.join(NetworkFile::model_name(path)))?;
        Ok(Self {
            has_config: false,
            folder: path.parent().map(Path::to_owned),
            networks: vec![NetworkFile::loose(path, &config, pinned)],
            config,
        })
    }

    fn without_config(folder: &Path, pinned: Option<i64>) -> Result<Self> {
        let config = empty_config(folder)?;
        let networks = network::served(&config, pinned);
        match networks.first() {
            None => Err(no_network(folder).into()),
            Some(file) if file.path.parent() == Some(folder) => Self::network(&file.path, pinned),
            Some(_) => Ok(Self {
                config,
                has_config: false,
                folder: Some(folder.to_owned()),
                networks,
            }),
        }
    }

    /// Completes a sparse config from the highest version's network, and says what was decided.
    pub(crate) fn complete(&self, reading: &ReadingArgs) -> Result<Loaded> {
        let Some((highest, others)) = self.networks.split_first() else {
            if reading.max_batch_size.is_some() {
                let path = self.config.source().path().display();
                console::show(&Diagnostic::warning(format!(
                    "`--max-batch-size` has no effect, since {path} is not completed from a network"
                )));
            }
            return Ok(self.with(self.config.clone(), Vec::new()));
        };
        let fit = Fit::new(&self.config, highest, reading.max_batch_size)?;
        let decision = fit.decision.iter().map(|decision| &decision.warning);
        decision.chain(&fit.warnings).for_each(console::show);

        // Triton completes each version's config by itself, so they may differ.
        let mut networks = vec![fit.network];
        for other in others {
            match Fit::new(&fit.config, other, None) {
                Ok(other) => networks.push(other.network),
                Err(error) => console::show(&Diagnostic::warning(format!(
                    "the completed config leaves out {}: {}",
                    shown(&other.path),
                    error.into_first().message
                ))),
            }
        }
        Ok(self.with(fit.config, networks))
    }

    fn with(&self, config: Config, networks: Vec<Network>) -> Loaded {
        Loaded {
            config,
            folder: self.folder.clone(),
            networks,
        }
    }
}

fn empty_config(folder: &Path) -> Result<Config> {
    let source = Source::new(folder.join(CONFIG_FILE), "");
    Ok(Config::parse(source, ParseOptions::default())?)
}

fn no_network(folder: &Path) -> Diagnostic {
    let versions = repository::version_folders(folder);
    // Hugging Face's models keep their ONNX files there.
    let exports = folder.join("onnx");
    let mut places = [folder, &exports]
        .into_iter()
        .chain(versions.iter().rev().map(PathBuf::as_path));
    let help = match places.find_map(|place| repository::onnx_files(place).into_iter().next()) {
        Some(file) => format!("name one network, such as {}", shown(&file)),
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

impl ModelArgs {
    pub(crate) fn load(&self, types: &TypeArgs) -> Result<Loaded> {
        let found = self.find(types.pinned_version())?;
        // The types would batch as the config says, and not as was asked.
        let written = found.config.max_batch_size();
        if found.networks.is_empty()
            && (self.reading.max_batch_size).is_some_and(|asked| i64::from(asked) != written)
        {
            let path = shown(found.config.source().path());
            let problem = format!("`--max-batch-size` cannot change {path}, which says {written}");
            let help = "the flag is for a config that is completed from a network. Edit this one";
            return Err(Diagnostic::error(problem).help(help).into());
        }
        found.complete(&self.reading)
    }

    pub(crate) fn find(&self, pinned: Option<i64>) -> Result<Found> {
        let model = self.model.as_deref().expect("clap requires MODEL");
        if let Some(address) = &self.from_server {
            let name = model.to_string_lossy();
            return Ok(Found {
                config: server::fetch_config(address, self.config.as_deref(), &name)?,
                has_config: true,
                folder: None,
                networks: Vec::new(),
            });
        }
        match repository::models(model).unwrap_or_default().first() {
            Some(first) if first != model => {
                let problem = format!("{} is a model repository", model.display());
                let help = format!("name one model in it, such as {}", first.display());
                Err(Diagnostic::error(problem).help(help).into())
            }
            _ => Found::at(model, &self.reading, pinned),
        }
    }

    pub(crate) fn options(&self, types: &TypeArgs, config: &Config) -> Options {
        let mut options = types.options(config);
        // A server names its label files, but does not hand them out.
        let has_labels = |output: &DeclaredTensor<'_>| output.label_filename.is_some();
        options.no_labels |= self.from_server.is_some() && config.outputs().iter().any(has_labels);
        options
    }
}

impl TypeArgs {
    pub(crate) fn pinned_version(&self) -> Option<i64> {
        self.model_version.as_ref()?.parse().ok()
    }

    pub(crate) fn options(&self, config: &Config) -> Options {
        let rename = |(tensor, name): &(String, String)| TensorOptions {
            name: tensor.clone(),
            rename: Some(name.clone()),
            ..TensorOptions::default()
        };
        let optional = |output: &String| TensorOptions {
            name: output.clone(),
            side: Some(Side::Output),
            optional: true,
            ..TensorOptions::default()
        };
        let optional = self.optional_output.iter().map(optional);
        Options {
            target: match self.target {
                Target::Rust => sonic_schema::Target::Rust,
                Target::Python => sonic_schema::Target::Python,
                Target::Cpp => sonic_schema::Target::Cpp,
                Target::Cmssw => sonic_schema::Target::Cmssw,
            },
            prefix: self.name.clone(),
            version: self.model_version.clone(),
            outputs: (!self.outputs.is_empty()).then(|| self.output_names(config)),
            tensors: self.rename.iter().map(rename).chain(optional).collect(),
            preprocess: self.preprocess.clone(),
            no_labels: self.no_labels,
            sequence: self.sequence.clone(),
            decoupled: self.decoupled,
            testing: false,
        }
    }

    /// Commas separate names, unless they are part of one.
    fn output_names(&self, config: &Config) -> Vec<String> {
        let declared = config.outputs();
        let lists = self.outputs.iter().flat_map(|list| {
            let is_one_name = declared.iter().any(|output| output.name == list);
            list.split(move |c| c == ',' && !is_one_name)
        });
        lists.map(str::to_owned).collect()
    }
}
