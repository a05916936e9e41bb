//! The checked model: every name, type and shape that the bindings will have.

mod ident;
mod json;
mod kind;
mod labels;
mod options;
mod preprocess;
mod signature;
mod support;
mod target;
mod tensor;
mod typing;

use std::path::PathBuf;

use sonic_proto::LATEST_VERSION;

pub use kind::Kind;
pub use labels::{Label, Scores};
pub use options::{ConverterChoice, OptionKey, Options, TensorOptions};
pub use preprocess::{Feature, Normalisation, Preprocess, PreprocessedInput};
pub use target::Target;
pub use tensor::{Dim, Tensor};

use crate::diagnostic::{Report, quoted};
use crate::{BackendTraits, Checksum, Config, Diagnostic, Diagnostics};

/// The config parameter that sets the default prefix of the generated types.
const NAME_PARAMETER: &str = "sonic.name";

/// A model that can be typed. Emitting its bindings cannot fail.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Model {
    /// The name that servers know it by.
    pub name: String,
    /// The start of each generated type's name.
    pub prefix: String,
    /// With 0, tensors have no batch axis.
    pub max_batch_size: usize,
    /// The version to use unless the settings name one.
    pub version: Option<String>,
    /// How it is called.
    pub kind: Kind,
    /// Whether the bindings have the model's side of the types too.
    pub testing: bool,
    /// The inputs, in the config's order. There is at least one.
    pub inputs: Vec<Tensor>,
    /// The selected outputs, in the config's order. There is at least one.
    pub outputs: Vec<Tensor>,
    /// The digests that the config lists.
    pub checksums: Vec<Checksum>,
    /// The named features, if a `preprocess.json` was given.
    pub preprocess: Option<Preprocess>,
    /// Every file that it was made from, the config first.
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
        let (inputs, outputs) = typing::tensors(config, options, &mut files, &mut report);
        let kind = Kind::new(config, options, &mut files, &mut report);
        report.finish()?;

        let read = |path| Preprocess::read(path, config, &inputs, options.target);
        let preprocess = options.preprocess.as_deref().map(read).transpose()?;
        files.extend(options.preprocess.clone());

        let parameters = config.parameters();
        let prefixes = [
            options.prefix.as_deref(),
            parameters.get(NAME_PARAMETER).copied(),
        ];
        let prefix = prefixes
            .into_iter()
            .flatten()
            .find(|prefix| !prefix.is_empty());
        Ok(Self {
            name: config.name().to_owned(),
            prefix: ident::prefix(prefix.unwrap_or(config.name())),
            max_batch_size: config.max_batch_size().try_into().unwrap_or_default(),
            version: options.version.clone(),
            kind,
            testing: options.testing,
            inputs,
            outputs,
            checksums: config.checksums(),
            preprocess,
            files,
        })
    }
}

fn check_version(options: &Options) -> Result<(), Diagnostic> {
    match &options.version {
        Some(version) if version == LATEST_VERSION && options.target.is_rust() => Ok(()),
        Some(version)
            if !version
                .parse::<i64>()
                .is_ok_and(|n| n >= 0 && n.to_string() == *version) =>
        {
            let latest = if options.target.is_rust() {
                " or `latest`"
            } else {
                ""
            };
            let message = format!(
                "a model version is a number such as `1`{latest}, not {}",
                quoted(version)
            );
            Err(Diagnostic::error(message).caused_by(OptionKey::Version))
        }
        _ => Ok(()),
    }
}
