//! A config that parses, but may still break Triton's rules, or be of no use to a typed client.

mod complete;
#[cfg(feature = "digest")]
mod digest;
pub(crate) mod rules;
mod scheduling;
mod tensor;

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

pub use rules::BackendTraits;
pub use tensor::{DeclaredTensor, datatype_of};

use crate::read::check_size;
use crate::value::{Entry, Message};
use crate::{Diagnostic, Diagnostics, ParseOptions, Side, Source, Span, text, wire};

/// The name of the config in a model's folder.
pub const CONFIG_FILE: &str = "config.pbtxt";

/// Whether the path is named as an ONNX network is.
#[must_use]
pub fn is_onnx_file(path: &Path) -> bool {
    (path.extension()).is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"))
}

/// A `config.pbtxt` whose text agrees with the schema of `ModelConfig`.
#[derive(Clone, Debug)]
pub struct Config {
    source: Source,
    root: Message,
    folder_name: String,
    warnings: Vec<Diagnostic>,
    /// The labels that the network itself gives to outputs, by their names.
    pub(crate) labels: BTreeMap<String, Vec<String>>,
}

/// Which of a model's version folders a server loads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum VersionPolicy {
    /// The highest versions, up to this count, which is 1 without a policy.
    Latest(u32),
    /// Every version.
    All,
    /// The listed versions.
    Specific(Vec<i64>),
}

impl VersionPolicy {
    /// The `present` versions that are loaded, the highest first.
    #[must_use]
    pub fn select(&self, present: impl IntoIterator<Item = i64>) -> Vec<i64> {
        let mut versions = Vec::from_iter(present);
        versions.sort_unstable_by(|a, b| b.cmp(a));
        match self {
            Self::Latest(count) => versions.truncate(*count as usize),
            Self::All => {}
            Self::Specific(listed) => versions.retain(|version| listed.contains(version)),
        }
        versions
    }
}

/// A digest that the config lists for its `checksum` agent.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Checksum {
    /// The part of the key before the colon, such as `MD5`. Empty if it has no colon.
    pub algorithm: String,
    /// The part of the key after the colon, such as `1/model.onnx`.
    /// [`Config::file`] makes a safe path of it.
    pub file: String,
    /// The digest as written.
    pub digest: String,
    /// Where the digest is written.
    pub span: Span,
}

impl Config {
    /// Reads a config file, or the `config.pbtxt` in a model's folder.
    ///
    /// # Errors
    ///
    /// If the file cannot be read, or its text does not parse.
    pub fn load(path: impl AsRef<Path>, options: ParseOptions) -> Result<Self, Diagnostics> {
        let mut path = path.as_ref().to_owned();
        if path.is_dir() {
            path.push(CONFIG_FILE);
            if !path.exists() {
                let error = Diagnostic::error(format!("{} does not exist", path.display()));
                return Err(error.help(rules::AUTO_COMPLETE).into());
            }
        } else if is_onnx_file(&path) {
            let error = Diagnostic::error(format!("{} is a network, not a config", path.display()));
            return Err(error.help(rules::AUTO_COMPLETE).into());
        }
        Self::parse(Source::read(&path)?, options)
    }

    /// Parses text. Label files are looked for beside the source's path.
    ///
    /// # Errors
    ///
    /// Every mistake of syntax or against the schema, up to one that hides the rest of the text.
    pub fn parse(source: Source, options: ParseOptions) -> Result<Self, Diagnostics> {
        let (root, warnings) = text::parse(&source, options)?;
        Ok(Self {
            folder_name: folder_name(source.path()).unwrap_or_default(),
            source,
            root,
            warnings,
            labels: BTreeMap::new(),
        })
    }

    /// Reads an encoded `ModelConfig`, whose source is that message as text, said to be at `path`.
    ///
    /// # Errors
    ///
    /// If the bytes are malformed, or make a text that is too large.
    pub fn from_wire(path: impl Into<PathBuf>, bytes: &[u8]) -> Result<Self, Diagnostics> {
        let path = path.into();
        check_size(&path, bytes)?;
        let text = text::print(&wire::decode_config(bytes)?);
        Self::parse(Source::new(path, &text), ParseOptions::default())
    }

    /// Encodes the config as a `ModelConfig`, just as written: a missing `name` stays missing.
    #[must_use]
    pub fn to_wire(&self) -> Vec<u8> {
        wire::encode(&self.root)
    }

    /// Prints the config in a uniform layout, without comments.
    #[must_use]
    pub fn to_text(&self) -> String {
        text::print(&self.root)
    }

    /// The file that the config was parsed from.
    #[must_use]
    pub fn source(&self) -> &Source {
        &self.source
    }

    /// What parsing let pass.
    #[must_use]
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The model's folder, spelled as in the config's path. Empty for a bare file name.
    #[must_use]
    pub fn folder(&self) -> &Path {
        self.source.path().parent().unwrap_or(Path::new(""))
    }

    /// The folder that holds the model's. A link to a model's folder counts as that model where the
    /// link is, as it does for Triton.
    #[must_use]
    pub fn repository(&self) -> PathBuf {
        let folder = Path::new(".").join(self.folder());
        let folder = std::path::absolute(&folder).unwrap_or(folder);
        match (folder.parent(), folder.file_name()) {
            (Some(parent), Some(_)) => parent.to_owned(),
            _ => folder.join(".."),
        }
    }

    /// The path of a file that the config names, or `None` if that leads out of the model's folder.
    #[must_use]
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        let stays = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        let is_inside = Path::new(name).components().all(stays);
        is_inside.then(|| self.folder().join(name))
    }

    /// The config's `name`, or else its folder's.
    #[must_use]
    pub fn name(&self) -> &str {
        self.root.set("name").map_or(&self.folder_name, Entry::text)
    }

    /// `platform`, or an empty string.
    #[must_use]
    pub fn platform(&self) -> &str {
        self.root.text("platform")
    }

    /// `backend`, or an empty string.
    #[must_use]
    pub fn backend(&self) -> &str {
        self.root.text("backend")
    }

    /// `default_model_filename`, or an empty string.
    #[must_use]
    pub fn default_model_filename(&self) -> &str {
        self.root.text("default_model_filename")
    }

    /// `max_batch_size` as written, so possibly negative.
    #[must_use]
    pub fn max_batch_size(&self) -> i64 {
        self.root.integer("max_batch_size")
    }

    /// The inputs as written, in order.
    #[must_use]
    pub fn inputs(&self) -> Vec<DeclaredTensor<'_>> {
        self.tensors(Side::Input)
    }

    /// The outputs as written, in order.
    #[must_use]
    pub fn outputs(&self) -> Vec<DeclaredTensor<'_>> {
        self.tensors(Side::Output)
    }

    pub(crate) fn tensors(&self, side: Side) -> Vec<DeclaredTensor<'_>> {
        let tensor = |entry| DeclaredTensor::new(side, entry, &self.source);
        self.root.all(side.as_str()).map(tensor).collect()
    }

    /// The `parameters`. Of two with one key, the later counts.
    #[must_use]
    pub fn parameters(&self) -> BTreeMap<&str, &str> {
        let pairs = self.root.all("parameters").map(Entry::message);
        pairs
            .map(|pair| (pair.text("key"), pair.message("value").text("string_value")))
            .collect()
    }

    /// The digests of the `checksum` agent, in order.
    #[must_use]
    pub fn checksums(&self) -> Vec<Checksum> {
        let agents = self.root.message("model_repository_agents").all("agents");
        let ours = agents.filter(|agent| agent.message().text("name") == "checksum");
        let mut checksums = Vec::new();
        for pair in ours.flat_map(|agent| agent.message().all("parameters")) {
            let key = pair.message().text("key");
            let (algorithm, file) = key.split_once(':').unwrap_or(("", key));
            checksums.push(Checksum {
                algorithm: algorithm.to_owned(),
                file: file.to_owned(),
                digest: pair.message().text("value").to_owned(),
                span: pair.place_of("value").span.clone(),
            });
        }
        checksums
    }

    /// Which versions a server loads.
    #[must_use]
    pub fn version_policy(&self) -> VersionPolicy {
        let policy = self.root.message("version_policy");
        if let Some(latest) = policy.get("latest") {
            let count = latest.message().integer("num_versions");
            VersionPolicy::Latest(count.try_into().unwrap_or(u32::MAX))
        } else if let Some(specific) = policy.get("specific") {
            VersionPolicy::Specific(specific.message().integers("versions"))
        } else if self.root.get("version_policy").is_some() {
            // Triton takes an empty policy for `all`.
            VersionPolicy::All
        } else {
            VersionPolicy::Latest(1)
        }
    }

    /// Whether the model is a pipeline of other models.
    #[must_use]
    pub fn is_ensemble(&self) -> bool {
        self.root.get("ensemble_scheduling").is_some()
    }

    /// Where the config says that the model is decoupled, if it does.
    #[must_use]
    pub fn decoupled(&self) -> Option<&Entry> {
        let policy = self.root.message("model_transaction_policy");
        policy.set("decoupled")
    }

    /// Every field as written.
    #[must_use]
    pub fn root(&self) -> &Message {
        &self.root
    }

    /// An error at a place in this config.
    pub(crate) fn error(&self, span: &Span, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(&self.source, span.clone())
    }
}

/// A link to a folder keeps its own name, as it does for Triton; only `..` needs resolving.
fn folder_name(config: &Path) -> Option<String> {
    let config = std::path::absolute(config).ok()?;
    let folder = config.parent()?;
    let name = match folder.file_name() {
        Some(name) => name.to_owned(),
        None => folder.canonicalize().ok()?.file_name()?.to_owned(),
    };
    Some(name.to_string_lossy().into_owned())
}
