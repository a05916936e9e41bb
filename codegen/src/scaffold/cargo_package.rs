//! Every decision about a scaffolded crate, so that the templates only loop and print.

use std::io::Write;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use heck::ToKebabCase;
use sonic_repository::network::local_file;
use sonic_schema::{CONFIG_FILE, Config, Diagnostic, Kind, Model};

use super::choices::Choices;
use super::sample::Sample;
use super::typed::TypedModel;
use super::upstream::Upstream;
use super::{pages, python, quote, workspace};
use crate::args::{Language, ScaffoldArgs};
use crate::console::{self, printable};
use crate::error::{Error, Result};

/// A package's name ends up in file names, behind which cargo puts a hash.
const MAX_STEM_CHARS: usize = 50;

/// The scaffold's own model repository, which holds its copy of the config.
const REPOSITORY: &str = "models";

pub(super) struct CargoPackage<'a> {
    pub(super) typed: &'a TypedModel<'a>,
    pub(super) model: &'a Model,
    pub(super) derives: bool,
    /// The class's name, if the crate is a Python module too.
    pub(super) python_class: Option<String>,
    pub(super) package: String,
    folder: PathBuf,
    pub(super) upstream: Upstream,
    /// The manifest of a workspace that has the crate as a member.
    pub(super) outer_workspace: Option<PathBuf>,
    /// Where the copy of the config goes, from the crate's folder.
    model_folder: String,
    /// The local fallback's repository.
    pub(super) repository: String,
    /// Whether the local fallback can run the model.
    pub(super) runs_locally: bool,
    /// Why the engine at hand cannot run the network.
    obstacle: Option<String>,
    pub(super) sample: Sample,
}

impl<'a> CargoPackage<'a> {
    pub(super) fn new(typed: &'a TypedModel<'a>, arguments: &ScaffoldArgs) -> Result<Self> {
        let (model, config) = (&typed.model, &typed.loaded.config);
        let name = model.name.as_str();
        let package = package_name(arguments.types.name.as_deref().unwrap_or(name));
        let folder = arguments.out.clone().unwrap_or_else(|| (&package).into());
        let (repository, copy_name, has_network) = if typed.carries_network() {
            let exists = config.repository().join(name).is_dir() || config.folder().ends_with(name);
            let copy_name = folder_name(name, exists);
            (REPOSITORY.into(), copy_name, copy_name == name)
        } else if typed.arguments.from_server.is_some() {
            (REPOSITORY.into(), folder_name(name, false), false)
        } else {
            let cannot = Error::cannot("find the repository of", config.source().path());
            let repository = config.repository().canonicalize().map_err(cannot)?;
            let original = repository.join(name);
            let can_run = is_in(config, &original) && has_network(config);
            (repository, folder_name(name, original.is_dir()), can_run)
        };
        let obstacle = sonic_server::obstacle(&typed.loaded);
        let has_network = has_network && obstacle.is_none();
        Ok(Self {
            typed,
            obstacle,
            model,
            derives: !arguments.no_derive,
            python_class: (arguments.types.target == Language::Python)
                .then(|| python::class(model)),
            upstream: Upstream::choose(&arguments.runtime)?,
            outer_workspace: workspace::claiming(&folder),
            model_folder: format!("{REPOSITORY}/{copy_name}"),
            runs_locally: has_network && model.kind == Kind::default(),
            repository: quote::utf8(&repository)?.to_owned(),
            sample: Sample::new(model),
            package,
            folder,
        })
    }

    /// Writes the crate, and prints the command that runs it.
    pub(super) fn write(&self, out: &mut impl Write) -> Result {
        let (typed, pages) = (self.typed, pages::all(self));
        typed.write(&self.package, &self.folder, &self.model_folder, &pages)?;
        // The templates are laid out for short names. As for `cargo new`, rustfmt is not required.
        _ = Command::new("rustfmt")
            .args(["--edition", "2024"])
            .args(["src/lib.rs", "src/main.rs", "tests/sample.rs"])
            .current_dir(&self.folder)
            .output();
        self.warnings().for_each(|warning| console::show(&warning));
        let (enter, run) = (quote::cd(&self.folder), self.first_command());
        Ok(writeln!(out, "{enter} && {run}")?)
    }

    /// The name of the producer's struct.
    pub(super) fn producer(&self) -> String {
        format!("{}Producer", self.model.prefix)
    }

    /// Whether the producer can be a `Producer`, which gives one answer to one request.
    pub(super) fn is_plain(&self) -> bool {
        self.model.kind == Kind::default()
    }

    /// The name of the struct that holds one request's inputs.
    pub(super) fn request(&self) -> &'static str {
        self.model.kind.sequence.map_or("Event", |_| "Step")
    }

    /// The name of the struct that holds one answer's outputs.
    pub(super) fn answer(&self) -> &'static str {
        if self.is_plain() {
            "Product"
        } else {
            "Response"
        }
    }

    pub(super) fn library(&self) -> String {
        self.package.replace('-', "_")
    }

    /// What the owner of the crate runs first.
    pub(super) fn first_command(&self) -> String {
        let run = self.run_command();
        if self.python_class.is_none() {
            return run;
        }
        let flags = run.strip_prefix("cargo run --").unwrap_or_default();
        format!("pip install . && python -m {}{flags}", self.library())
    }

    pub(super) fn run_command(&self) -> String {
        let arguments = self.typed.arguments;
        match (&arguments.from_server, &arguments.config) {
            _ if self.runs_locally => "cargo run".to_owned(),
            (Some(_), None) => "cargo run".to_owned(),
            (Some(address), Some(settings)) => {
                let settings = path::absolute(settings).unwrap_or_else(|_| settings.clone());
                let settings = quote::shell(&settings.to_string_lossy());
                let address = quote::shell(address);
                format!("cargo run -- --sample --config {settings} --server {address}")
            }
            _ => "cargo run -- --sample --server HOST:8001".to_owned(),
        }
    }

    fn warnings(&self) -> impl Iterator<Item = Diagnostic> {
        let has_server = self.typed.arguments.from_server.is_some();
        let no_network = (!self.runs_locally && !has_server).then(|| {
            if let Some(kind) = self.model.kind.description() {
                let problem =
                    format!("the local fallback runs no {kind} model, so a job needs a server");
                return Diagnostic::warning(problem);
            }
            if let Some(obstacle) = &self.obstacle {
                return Diagnostic::warning(format!(
                    "the local fallback cannot run this network, so a job needs a server: {obstacle}"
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
        let mut attributes = Choices::new(self.typed, &self.model_folder).attributes;
        // The derive takes `SonicProducer` off a struct's name, too.
        if self.model.prefix.ends_with("Sonic") {
            attributes.insert(0, format!("prefix = {:?}", self.model.prefix));
        }
        attributes
    }

    /// The command that prints the bindings of a scaffold without the derive.
    pub(super) fn bindings_command(&self) -> String {
        Choices::new(self.typed, &self.model_folder).bindings_command(&[
            self.model_folder.clone(),
            format!("--name={}", self.model.prefix),
            format!("--implement-for={}", self.implementor()),
        ])
    }

    pub(super) fn implementor(&self) -> String {
        format!("crate::{}", self.producer())
    }

    pub(super) fn config_path(&self) -> String {
        format!("{}/{CONFIG_FILE}", self.model_folder)
    }

    /// What starts each line of the profile: a comment's mark where cargo would warn of it.
    pub(super) fn profile_lead(&self) -> &'static str {
        self.outer_workspace.as_ref().map_or("", |_| "# ")
    }
}

fn package_name(name: &str) -> String {
    let ascii = name.replace(|c: char| !c.is_ascii_alphanumeric(), " ");
    let stem: String = ascii.to_kebab_case().chars().take(MAX_STEM_CHARS).collect();
    if stem.starts_with(|c: char| c.is_ascii_alphabetic()) {
        format!("{stem} producer").to_kebab_case()
    } else {
        format!("model {stem} producer").to_kebab_case()
    }
}

/// A config without a `name` takes its folder's, so the copy keeps a folder name that exists.
/// Other names are free text, and become a file's only if they are plain.
fn folder_name(model: &str, exists: bool) -> &str {
    let is_plain = model.len() <= MAX_STEM_CHARS && quote::is_plain(model);
    let is_one_part = Path::new(model).file_name() == Some(model.as_ref());
    if is_one_part && (is_plain || exists) {
        model
    } else {
        "model"
    }
}

/// Whether the config is the one in `folder`.
fn is_in(config: &Config, folder: &Path) -> bool {
    folder.join(CONFIG_FILE).canonicalize().ok() == config.source().path().canonicalize().ok()
}

fn has_network(config: &Config) -> bool {
    // The folder of a bare `config.pbtxt` is the empty path, which cannot be read.
    let folder = Path::new(".").join(config.folder());
    let versions = sonic_repository::versions(&folder).unwrap_or_default();
    (versions.into_iter()).any(|version| local_file(config, version).path.is_file())
}
