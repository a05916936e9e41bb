//! Parses and checks Triton model configs.
//!
//! ```
//! use sonic_schema::{Config, Dim, Model, Options, ParseOptions, Source};
//!
//! let text = r#"
//!     name: "jet_tagger"
//!     max_batch_size: 8
//!     input { name: "pf/Points" data_type: TYPE_FP32 dims: [ 2, -1 ] }
//!     output { name: "type" data_type: TYPE_INT64 dims: 1 }
//! "#;
//! let config = Config::parse(Source::new("config.pbtxt", text), ParseOptions::default())?;
//! let model = Model::new(&config, &Options::default())?;
//!
//! assert_eq!(model.prefix, "JetTagger");
//! assert_eq!(model.inputs[0].identifier, "pf_points");
//! assert_eq!(model.inputs[0].dims, [Dim::Fixed(2), Dim::Variable]);
//! assert_eq!(model.outputs[0].identifier, "type_");
//! # Ok::<(), sonic_schema::Diagnostics>(())
//! ```
//!
//! There are three questions, and each answer is a list of [`Diagnostics`]:
//!
//! | Question | Ask |
//! |---|---|
//! | Does the text parse? | [`Config::load`], [`Config::parse`] |
//! | Does it keep the rules that Triton has for every model? | [`Config::check_load_rules`] |
//! | Can we type it? | [`Model::new`] |
//!
//! This crate serves the other `sonic-*` crates, which pin its exact version. Its API is not stable.

mod config;
mod diagnostic;
mod model;
mod options;
mod read;
#[cfg(feature = "recipe")]
pub mod recipe;
mod render;
mod side;
mod source;
mod target;
mod text;
mod value;
mod wire;

pub use config::{
    BackendTraits, CONFIG_FILE, Checksum, Config, DeclaredTensor, VersionPolicy, datatype_of,
    is_onnx_file,
};
pub use diagnostic::{Diagnostic, Diagnostics, Place, Report, Severity};
pub use model::{
    Dim, Feature, Kind, Label, Model, Normalisation, Preprocess, PreprocessedInput, Scores,
    Shaping, Tensor, module_name,
};
pub use options::{ConverterChoice, OptionKey, Options, ParseOptions, TensorOptions};
pub use read::MAX_TEXT_BYTES;
pub use side::Side;
pub use sonic_proto::Datatype;
pub use source::{Source, Span};
pub use target::Target;
pub use value::{Entry, Message};
