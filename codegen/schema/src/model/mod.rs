//! The checked model: every name, type and shape that the bindings will have.

mod ident;
mod json;
mod kind;
mod labels;
mod lengths;
mod preprocess;
mod signature;
mod support;
mod tensor;
mod typing;

use std::path::PathBuf;

use sonic_proto::LATEST_VERSION;

pub use ident::module_name;
pub use kind::Kind;
pub use labels::{Label, Scores};
pub use lengths::Shaping;
pub use preprocess::{Feature, Normalisation, Preprocess, PreprocessedInput};
pub use tensor::{Dim, Tensor};

use self::typing::Typer;
use crate::diagnostic::{Report, quoted};
use crate::{
    BackendTraits, Checksum, Config, Diagnostic, Diagnostics, OptionKey, Options, Source, Target,
};

/// The config parameter that sets the default prefix of the generated types.
const NAME_PARAMETER: &str = "sonic.name";

/// A model that can be typed. Emitting its bindings cannot fail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Model {
    /// The name that servers know the model by.
    pub name: String,
    /// The start of each generated type's name.
    pub prefix: String,
    /// With 0, tensors have no batch axis.
    pub max_batch_size: usize,
    /// The version to use unless the settings name one.
    pub version: Option<String>,
    /// How the model is called.
    pub kind: Kind,
    /// Whether the bindings have the model's side of the types too.
    pub testing: bool,
    /// The inputs, in the config's order. There is at least one.
    pub inputs: Vec<Tensor>,
    /// The selected outputs, in the config's order. There is at least one.
    pub outputs: Vec<Tensor>,
    /// How an entry is pushed with its linked dimensions, if an input has any.
    pub shaping: Option<Shaping>,
    /// The digests that the config lists.
    pub checksums: Vec<Checksum>,
    /// The named features, if a `preprocess.json` was given.
    pub preprocess: Option<Preprocess>,
    /// Every file that the model was made from, the config first.
    pub files: Vec<PathBuf>,
}

impl Model {
    /// Decides the names and types of a config, reading its label files and any `preprocess.json`.
    ///
    /// # Errors
    ///
    /// If the signature breaks Triton's rules, is incomplete or is not supported, if two tensors
    /// get the same identifier, or if an option does not fit the config.
    pub fn new(config: &Config, options: &Options) -> Result<Self, Diagnostics> {
        let mut report = Report::default();
        config.check_signature(BackendTraits::default(), &mut report);
        support::check(config, &mut report);
        report.check(check_version(options));
        let mut files = vec![config.source().path().to_owned()];
        let mut typer = Typer {
            config,
            options,
            dim_names: lengths::dim_names(config, &mut report),
            files: &mut files,
            report: &mut report,
        };
        let (inputs, outputs) = typer.tensors();
        let kind = Kind::new(config, options, &mut files, &mut report);
        report.finish()?;

        let read =
            |path| Preprocess::parse(&Source::read_utf8(path)?, config, &inputs, options.target);
        let preprocess = options.preprocess.as_deref().map(read).transpose();
        let preprocess = preprocess.map_err(|errors| errors.caused_by(OptionKey::Preprocess))?;
        files.extend(options.preprocess.clone());

        let parameter = config.parameters().get(NAME_PARAMETER).copied();
        let mut prefixes = options.prefix.as_deref().into_iter().chain(parameter);
        let prefix = prefixes.find(|prefix| !prefix.is_empty());
        Ok(Self {
            name: config.name().to_owned(),
            prefix: ident::prefix(prefix.unwrap_or(config.name())),
            max_batch_size: config.max_batch_size().try_into().unwrap_or_default(),
            version: options.version.clone(),
            kind,
            testing: options.testing,
            shaping: Shaping::new(&inputs, options.target),
            inputs,
            outputs,
            checksums: config.checksums(),
            preprocess,
            files,
        })
    }

    /// Adds what other files held, to a model that was made without them: the `labels` of each
    /// output, if it has any, and a `preprocess.json`.
    ///
    /// # Errors
    ///
    /// If that file does not fit the config.
    pub fn with_embedded(
        mut self,
        config: &Config,
        labels: &[&[&str]],
        preprocess: Option<&Source>,
    ) -> Result<Self, Diagnostics> {
        for (output, texts) in self.outputs.iter_mut().zip(labels) {
            output.scores = (!texts.is_empty()).then(|| Scores::of(output, texts));
        }
        let parse = |source| Preprocess::parse(source, config, &self.inputs, Target::Rust);
        self.preprocess = preprocess.map(parse).transpose()?;
        Ok(self)
    }
}

fn check_version(options: &Options) -> Result<(), Diagnostic> {
    let Some(version) = &options.version else {
        return Ok(());
    };
    let has_latest = options.target.is_rust();
    let is_number = (version.parse::<i64>()).is_ok_and(|n| n >= 0 && n.to_string() == *version);
    if is_number || (has_latest && version == LATEST_VERSION) {
        return Ok(());
    }
    let latest = if has_latest { " or `latest`" } else { "" };
    let found = quoted(version);
    let message = format!("a model version is a number such as `1`{latest}, not {found}");
    Err(Diagnostic::error(message).caused_by(OptionKey::Version))
}
