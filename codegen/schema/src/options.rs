//! What a user can choose about how a config is read, and about its generated types.

use std::path::PathBuf;

use crate::{Side, Target};

/// How strictly a config's text is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct ParseOptions {
    /// Makes a field that the schema lacks a warning, for configs of newer Triton releases.
    pub allow_unknown_fields: bool,
}

impl ParseOptions {
    /// For a config whose unknown fields have been judged already, or do not matter.
    pub const LENIENT: Self = Self {
        allow_unknown_fields: true,
    };
}

/// The choices that the derive's attributes, the CLI's flags and a build script can make.
///
/// ```text
/// #[sonic(config = "…", allow_unknown_fields)]
/// #[sonic(prefix = "Tagger", version = "2", outputs = ["softmax"], preprocess = "…", no_labels)]
/// #[sonic(sequence = "STRING", decoupled, testing, output("y", optional))]
/// #[sonic(input("a/b", rename = "ab", converter = "ap_fixed<16,6>"))]
/// #[sonic(output("y", converter = path::to::Converter), tensor("x", fixed = I6F10))]
/// ```
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What the bindings are for.
    pub target: Target,
    /// The start of each type's name, made upper camel case if need be. By default it is the
    /// config's parameter `sonic.name`, or else the model's name.
    pub prefix: Option<String>,
    /// The model version to use unless the settings name one.
    pub version: Option<String>,
    /// The outputs to ask for. By default, all.
    pub outputs: Option<Vec<String>>,
    /// Choices for single tensors.
    pub tensors: Vec<TensorOptions>,
    /// A `preprocess.json` to generate named features from.
    pub preprocess: Option<PathBuf>,
    /// Leaves label files unread, as for a config from a server, which comes without them.
    pub no_labels: bool,
    /// The model takes sequences, whose correlation ids have this type, whatever its config says.
    pub sequence: Option<String>,
    /// The model is decoupled, whatever its config says.
    pub decoupled: bool,
    /// Generates the model's side of the types too, for tests with no server.
    pub testing: bool,
}

/// Choices for one tensor.
#[derive(Clone, Debug, Default)]
pub struct TensorOptions {
    /// The name in the config, with or without a converter suffix.
    pub name: String,
    /// `None` means an input, an output, or both if they share the name.
    pub side: Option<Side>,
    /// The identifier to give the tensor.
    pub rename: Option<String>,
    /// How the tensor's values reach the wire.
    pub converter: Option<ConverterChoice>,
    /// Whether the tensor is an output that a reply may omit.
    pub optional: bool,
}

/// How a tensor's values reach the wire.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConverterChoice {
    /// Through the built-in converter of this name.
    BuiltIn(String),
    /// Through the user's converter at this Rust path.
    Custom(String),
    /// Unconverted: the user fills in values of the fixed-point type at this Rust path.
    FixedPoint(String),
}

/// One of the [`Options`], so that a front end can point at where it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OptionKey {
    /// [`Options::version`].
    Version,
    /// [`Options::outputs`] as a whole.
    Outputs,
    /// The item at this index of [`Options::outputs`].
    Output(usize),
    /// The name of the item at this index of [`Options::tensors`].
    Tensor(usize),
    /// The `rename` of the item at this index of [`Options::tensors`].
    Rename(usize),
    /// The `converter` of the item at this index of [`Options::tensors`].
    Converter(usize),
    /// [`Options::preprocess`].
    Preprocess,
    /// [`Options::sequence`].
    Sequence,
}
