//! Bindings from a build script.

use std::path::{Path, PathBuf};
use std::{env, fmt, fs};

use sonic_schema::{
    Config, ConverterChoice, Diagnostic, Diagnostics, Model, Options, ParseOptions, Side,
    TensorOptions,
};

use crate::source;

/// Generates a model's bindings from `build.rs`. Its methods are the derive's attributes.
#[derive(Clone, Debug)]
#[must_use]
pub struct Build {
    config: PathBuf,
    parse: ParseOptions,
    options: Options,
    implementor: Option<String>,
}

/// Chooses an input or an output for [`Build::rename`] and the like. A plain name stands for
/// either, or for both if they share it.
#[derive(Clone, Debug)]
pub struct Tensor(TensorOptions);

impl Tensor {
    /// The input of this name.
    #[must_use]
    pub fn input(name: &str) -> Self {
        Self::on(Some(Side::Input), name)
    }

    /// The output of this name.
    #[must_use]
    pub fn output(name: &str) -> Self {
        Self::on(Some(Side::Output), name)
    }

    fn on(side: Option<Side>, name: &str) -> Self {
        Self(TensorOptions {
            name: name.to_owned(),
            side,
            ..TensorOptions::default()
        })
    }
}

impl From<&str> for Tensor {
    fn from(name: &str) -> Self {
        Self::on(None, name)
    }
}

impl Build {
    /// Starts from a model's folder or its config file. A build script runs in its crate's folder.
    pub fn new(config: impl Into<PathBuf>) -> Self {
        Self {
            config: config.into(),
            parse: ParseOptions::default(),
            options: Options::default(),
            implementor: None,
        }
    }

    /// Implements `SonicModel` for the type at this path, and declares no `…Model` struct.
    pub fn implement_for(mut self, path: &str) -> Self {
        self.implementor = Some(path.to_owned());
        self
    }

    /// The start of each type's name. By default it is the config's parameter `sonic.name`, or
    /// else the model's name.
    pub fn prefix(mut self, prefix: &str) -> Self {
        self.options.prefix = Some(prefix.to_owned());
        self
    }

    /// The model version to use unless the settings name one.
    pub fn version(mut self, version: &str) -> Self {
        self.options.version = Some(version.to_owned());
        self
    }

    /// Asks for these outputs only.
    pub fn outputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.options.outputs = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Generates named features from this `preprocess.json`.
    pub fn preprocess(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.preprocess = Some(path.into());
        self
    }

    /// Leaves label files unread.
    pub fn no_labels(mut self) -> Self {
        self.options.no_labels = true;
        self
    }

    /// Says that the model takes sequences, as the config of an ensemble does not. `id` is the type
    /// of its correlation ids, such as `UINT64` or `STRING`.
    pub fn sequence(mut self, id: &str) -> Self {
        self.options.sequence = Some(id.to_owned());
        self
    }

    /// Says that the model is decoupled, as the config of an ensemble does not.
    pub fn decoupled(mut self) -> Self {
        self.options.decoupled = true;
        self
    }

    /// Generates the model's side of the types too, for tests with no server.
    pub fn testing(mut self) -> Self {
        self.options.testing = true;
        self
    }

    /// Marks an output as one that a reply may omit.
    pub fn optional_output(self, name: &str) -> Self {
        self.choose(Tensor::output(name), |tensor| tensor.optional = true)
    }

    /// Ignores fields that only a newer Triton knows.
    pub fn allow_unknown_fields(mut self) -> Self {
        self.parse.allow_unknown_fields = true;
        self
    }

    /// Gives a tensor another Rust name.
    pub fn rename(self, tensor: impl Into<Tensor>, rust_name: &str) -> Self {
        let rename = Some(rust_name.to_owned());
        self.choose(tensor.into(), |tensor| tensor.rename = rename)
    }

    /// Gives a tensor a built-in converter, such as `ap_fixed<16,6>`.
    pub fn converter(self, tensor: impl Into<Tensor>, name: &str) -> Self {
        self.convert(tensor.into(), ConverterChoice::BuiltIn(name.to_owned()))
    }

    /// Gives a tensor the converter at this Rust path.
    pub fn custom_converter(self, tensor: impl Into<Tensor>, path: &str) -> Self {
        self.convert(tensor.into(), ConverterChoice::Custom(path.to_owned()))
    }

    /// Makes a tensor's elements the fixed-point type at this Rust path.
    pub fn fixed(self, tensor: impl Into<Tensor>, path: &str) -> Self {
        self.convert(tensor.into(), ConverterChoice::FixedPoint(path.to_owned()))
    }

    fn convert(self, tensor: Tensor, choice: ConverterChoice) -> Self {
        self.choose(tensor, |tensor| tensor.converter = Some(choice))
    }

    fn choose(mut self, mut tensor: Tensor, set: impl FnOnce(&mut TensorOptions)) -> Self {
        set(&mut tensor.0);
        self.options.tensors.push(tensor.0);
        self
    }

    /// The formatted bindings.
    ///
    /// # Errors
    ///
    /// If the config cannot be typed, or an option does not fit it.
    pub fn generate(&self) -> Result<String, BuildError> {
        let (_, model) = self.load().map_err(BuildError)?;
        Ok(source(&model, self.implementor.as_deref()))
    }

    /// Writes the bindings to this file in `OUT_DIR`, and has cargo run the script again when the
    /// config, a label file or `preprocess.json` changes.
    ///
    /// # Errors
    ///
    /// As [`generate`](Self::generate), or if the file cannot be written.
    pub fn write(&self, file: impl AsRef<Path>) -> Result<(), BuildError> {
        let failure = |message: String| BuildError(Diagnostic::error(message).into());
        let folder = env::var_os("OUT_DIR").ok_or_else(|| {
            failure("OUT_DIR is not set; outside a build script, use `generate`".to_owned())
        })?;
        let (config, model) = self.load().map_err(BuildError)?;
        for path in &model.files {
            // Cargo would read what follows a newline in a file's name as another instruction.
            let mut ancestors = path.ancestors().map(Path::to_string_lossy);
            let watched = ancestors.find(|path| !path.contains('\n'));
            println!("cargo::rerun-if-changed={}", watched.unwrap_or_default());
        }
        for warning in config.warnings() {
            for line in warning.to_string().lines() {
                println!("cargo::warning={line}");
            }
        }
        let path = Path::new(&folder).join(file);
        fs::write(&path, source(&model, self.implementor.as_deref()))
            .map_err(|error| failure(format!("cannot write {}: {error}", path.display())))
    }

    fn load(&self) -> Result<(Config, Model), Diagnostics> {
        let tensors = self.options.tensors.iter();
        let paths = tensors.filter_map(|tensor| match tensor.converter.as_ref()? {
            ConverterChoice::Custom(path) | ConverterChoice::FixedPoint(path) => Some(path),
            ConverterChoice::BuiltIn(_) => None,
        });
        for path in paths.chain(&self.implementor) {
            syn::parse_str::<syn::TypePath>(path).map_err(|error| {
                Diagnostic::error(format!("{path:?} is not a Rust path: {error}"))
            })?;
        }
        let config = Config::load(&self.config, self.parse)?;
        let model = Model::new(&config, &self.options)?;
        Ok((config, model))
    }
}

/// Why there are no bindings. `Display` and `Debug` both show each problem with its source line.
#[derive(Clone)]
pub struct BuildError(Diagnostics);

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}

impl std::error::Error for BuildError {}
