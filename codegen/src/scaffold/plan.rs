//! Every decision about a scaffold, so that the templates only loop and print.

use std::path::{self, Path, PathBuf};

use heck::ToKebabCase;
use sonic_repository::Loaded;
use sonic_repository::network::{Network, local_file};
use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Kind, Model, Options};

use super::origin::Origin;
use super::sample::Sample;
use super::{PREPROCESS_FILE, copies, python, quote, workspace};
use crate::args::{ModelArgs, ScaffoldArgs, Target};
use crate::console::printable;
use crate::error::{Error, Result};

/// A package's name ends up in file names, behind which cargo puts a hash.
const MAX_STEM_CHARS: usize = 50;

/// The scaffold's own model repository, which holds its copy of the config.
const REPOSITORY: &str = "models";

pub(super) struct Plan<'a> {
    pub(super) loaded: &'a Loaded,
    pub(super) options: &'a Options,
    pub(super) model: &'a Model,
    pub(super) source: &'a ModelArgs,
    pub(super) derives: bool,
    /// The class's name, if the crate is a Python module too.
    pub(super) python_class: Option<String>,
    pub(super) package: String,
    pub(super) folder: PathBuf,
    pub(super) origin: Origin,
    /// The manifest of a workspace that has the crate as a member.
    pub(super) outer_workspace: Option<PathBuf>,
    /// Where the copy of the config goes, from the crate's folder.
    pub(super) model_folder: String,
    /// The local fallback's repository.
    pub(super) repository: String,
    /// Whether that has a network for the model.
    pub(super) runs_locally: bool,
    pub(super) sample: Sample,
}

impl<'a> Plan<'a> {
    pub(super) fn new(
        source: &'a ModelArgs,
        arguments: &ScaffoldArgs,
        loaded: &'a Loaded,
        options: &'a Options,
        model: &'a Model,
    ) -> Result<Self> {
        let package = package_name(arguments.types.name.as_ref().unwrap_or(&model.name));
        let folder = arguments.out.clone().unwrap_or_else(|| (&package).into());
        let config = &loaded.config;
        // The user's folder has no whole config to serve, so the scaffold's own gets the network.
        let carries_network = !loaded.networks.is_empty();
        let repository = match source.from_server {
            None if !carries_network => Some(repository_of(config)?),
            _ => None,
        };
        let origin_folder = repository.as_ref().map(|path| path.join(&model.name));
        let is_in_repository = origin_folder.is_some_and(|folder| {
            let ours = config.source().path().canonicalize().ok();
            folder.join(CONFIG_FILE).canonicalize().ok() == ours
        });
        let is_a_folders_name = if carries_network {
            config.repository().join(&model.name).is_dir() || config.folder().ends_with(&model.name)
        } else {
            (repository.as_ref()).is_some_and(|repository| repository.join(&model.name).is_dir())
        };
        let copy_name = folder_name(&model.name, is_a_folders_name);
        let has_network = if carries_network {
            copy_name == model.name && fallback_obstacle(loaded).is_none()
        } else {
            is_in_repository && has_network(config)
        };
        Ok(Self {
            loaded,
            options,
            model,
            source,
            derives: !arguments.no_derive,
            python_class: (arguments.types.target == Target::Python).then(|| python::class(model)),
            origin: Origin::choose(&arguments.runtime)?,
            outer_workspace: workspace::claiming(&folder),
            model_folder: format!("{REPOSITORY}/{copy_name}"),
            runs_locally: has_network && model.kind == Kind::default(),
            repository: repository
                .as_deref()
                .map_or(Ok(REPOSITORY), quote::utf8)?
                .to_owned(),
            sample: Sample::new(model),
            package,
            folder,
        })
    }

    /// The name of the producer's struct.
    pub(super) fn producer(&self) -> String {
        format!("{}Producer", self.model.prefix)
    }

    /// Whether the producer can be a `Producer`, which gives one answer to one request.
    pub(super) fn is_plain(&self) -> bool {
        self.model.kind == Kind::default()
    }

    /// Whether the scaffold's repository has the network too, so that a server can be given it.
    pub(super) fn carries_network(&self) -> bool {
        !self.loaded.networks.is_empty()
    }

    pub(super) fn library(&self) -> String {
        self.package.replace('-', "_")
    }

    /// Whether `cargo run` needs no flags.
    fn runs_as_it_is(&self) -> bool {
        self.runs_locally || (self.source.from_server.is_some() && self.source.config.is_none())
    }

    /// What its owner runs first.
    pub(super) fn first_command(&self) -> String {
        let run = self.run_command();
        if self.python_class.is_none() {
            return run;
        }
        let flags = run.strip_prefix("cargo run --").unwrap_or_default();
        format!("pip install . && python -m {}{flags}", self.library())
    }

    pub(super) fn run_command(&self) -> String {
        match (&self.source.from_server, &self.source.config) {
            _ if self.runs_as_it_is() => "cargo run".to_owned(),
            (Some(address), Some(settings)) => {
                let settings = path::absolute(settings).unwrap_or_else(|_| settings.clone());
                let settings = quote::shell(&settings.to_string_lossy());
                format!(
                    "cargo run -- --sample --config {settings} --server {}",
                    quote::shell(address)
                )
            }
            _ => "cargo run -- --sample --server HOST:8001".to_owned(),
        }
    }

    pub(super) fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let no_network = (!self.runs_locally && self.source.from_server.is_none()).then(|| {
            if let Some(kind) = self.model.kind.description() {
                let problem =
                    format!("the local fallback runs no {kind} model, so a job needs a server");
                return Diagnostic::warning(problem);
            }
            if let Some(obstacle) = fallback_obstacle(self.loaded) {
                return Diagnostic::warning(format!(
                    "the local fallback cannot run this network, so a job needs Triton: {obstacle}"
                ));
            }
            let (name, repository) = (printable(&self.model.name), &self.repository);
            Diagnostic::warning(
                "the local fallback has no network for this model, so a job needs a server",
            )
            .help(format!("it runs {repository}/{name}/VERSION/model.onnx"))
        });
        let no_profile = self.outer_workspace.as_ref().map(|manifest| {
            Diagnostic::warning(format!("the crate is a member of {}, whose profiles apply", manifest.display()))
                .help("for a fast local fallback in debug builds, move the commented profile in Cargo.toml there")
        });
        let no_sample = self.sample.contents.is_empty().then(|| {
            Diagnostic::warning("one entry is too large for an event file, so the sample is empty")
                .help("put something smaller in `Event`, such as a path, and fill the inputs from that")
        });
        [no_network, no_profile, no_sample].into_iter().flatten()
    }

    /// The derive's options, less `config`.
    pub(super) fn attributes(&self) -> Vec<String> {
        let (options, prefix) = (self.options, &self.model.prefix);
        let mut attributes = Vec::new();
        // The derive takes `SonicProducer` off a struct's name, too.
        if prefix.ends_with("Sonic") {
            attributes.push(format!("prefix = {}", quote::rust(prefix)));
        }
        let path = self.preprocess_path();
        attributes.extend(path.map(|path| format!("preprocess = {}", quote::rust(&path))));
        attributes.extend(
            options
                .version
                .iter()
                .map(|v| format!("version = {}", quote::rust(v))),
        );
        attributes.extend(
            options
                .outputs
                .iter()
                .map(|names| format!("outputs = {names:?}")),
        );
        attributes.extend(self.renames().map(|(tensor, name)| {
            format!(
                "tensor({}, rename = {})",
                quote::rust(tensor),
                quote::rust(name)
            )
        }));
        let optional = options.tensors.iter().filter(|tensor| tensor.optional);
        attributes
            .extend(optional.map(|own| format!("output({}, optional)", quote::rust(&own.name))));
        let (id, decoupled) = self.kind_beyond_config();
        attributes.extend(id.map(|id| format!("sequence = {id:?}")));
        attributes.extend(decoupled.then(|| "decoupled".to_owned()));
        attributes.extend(self.switches().map(str::to_owned));
        attributes
    }

    /// The command that writes the bindings of a scaffold without the derive.
    pub(super) fn bindings_command(&self) -> String {
        let mut flags = vec![
            self.model_folder.clone(),
            format!("--name={}", self.model.prefix),
            format!("--implement-for={}", self.implementor()),
        ];
        flags.extend(copies::flags(self.source, self.options, &self.model_folder));
        let (id, decoupled) = self.kind_beyond_config();
        flags.extend(id.map(|id| format!("--sequence={id}")));
        flags.extend(decoupled.then(|| "--decoupled".to_owned()));
        let words: Vec<_> = flags.iter().map(|flag| quote::shell(flag)).collect();
        format!(
            "sonic-codegen bindings {} > src/bindings.rs",
            words.join(" ")
        )
    }

    pub(super) fn implementor(&self) -> String {
        format!("crate::{}", self.producer())
    }

    pub(super) fn config_path(&self) -> String {
        format!("{}/{CONFIG_FILE}", self.model_folder)
    }

    pub(super) fn preprocess_path(&self) -> Option<String> {
        let path = || format!("{}/{PREPROCESS_FILE}", self.model_folder);
        self.options.preprocess.is_some().then(path)
    }

    /// The options `sequence` and `decoupled` that the copy of the config needs, since those of an
    /// ensemble's steps are not copied.
    fn kind_beyond_config(&self) -> (Option<&'static str>, bool) {
        let (kind, said) = (self.model.kind, Kind::of(&self.loaded.config));
        (
            kind.id_name().filter(|_| kind.sequence != said.sequence),
            kind.decoupled && !said.decoupled,
        )
    }

    fn renames(&self) -> impl Iterator<Item = (&str, &str)> {
        let tensors = self.options.tensors.iter();
        tensors.filter_map(|tensor| Some((tensor.name.as_str(), tensor.rename.as_deref()?)))
    }

    fn switches(&self) -> impl Iterator<Item = &'static str> {
        let switches = [
            self.options.testing.then_some("testing"),
            self.options.no_labels.then_some("no_labels"),
            self.source
                .reading
                .allow_unknown_fields
                .then_some("allow_unknown_fields"),
        ];
        switches.into_iter().flatten()
    }
}

fn package_name(name: &str) -> String {
    let ascii = name.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
    let stem: String = ascii.to_kebab_case().chars().take(MAX_STEM_CHARS).collect();
    let lead = if stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
        ""
    } else {
        "model"
    };
    format!("{lead} {stem} producer").to_kebab_case()
}

/// A config without a `name` takes its folder's, so the copy keeps a folder name that exists.
/// Other names are free text, and become a file's only if they are plain.
fn folder_name(model: &str, exists: bool) -> &str {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    let is_plain = model.len() <= MAX_STEM_CHARS && model.chars().all(is_plain);
    let is_one_part = Path::new(model)
        .file_name()
        .is_some_and(|name| name == model);
    if is_one_part && (is_plain || exists) {
        model
    } else {
        "model"
    }
}

fn repository_of(config: &Config) -> Result<PathBuf> {
    let cannot = Error::cannot("find the repository of", config.source().path());
    config.repository().canonicalize().map_err(cannot)
}

fn fallback_obstacle(loaded: &Loaded) -> Option<String> {
    loaded.networks.iter().find_map(Network::fallback_obstacle)
}

fn has_network(config: &Config) -> bool {
    let versions = sonic_repository::versions(config.folder()).unwrap_or_default();
    (versions.into_iter()).any(|version| local_file(config, version).is_file())
}
