//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand, ValueEnum};
use sonic_schema::Target;

use crate::cmssw::{ModuleKind, PackageName};

const EXAMPLES: &str = "\
Examples:
  sonic-codegen models/deepmet --out deepmet-producer
  sonic-codegen resnet50.onnx --max-batch-size 32
  sonic-codegen models/deepmet --target recipe > deepmet.toml
  sonic-codegen models/deepmet --target python
  sonic-codegen models/deepmet --target cmssw --package RecoMET/DeepMet
  sonic-codegen --from-server localhost:8001 resnet50
  sonic-codegen check models";

const BINDINGS_EXAMPLES: &str = "\
Examples:
  sonic-codegen bindings models/deepmet > src/deepmet.rs
  sonic-codegen bindings models/deepmet --check src/deepmet.rs
  sonic-codegen bindings models/deepmet --target cpp > DeepMetModel.h
  sonic-codegen bindings models > src/models.rs
  sonic-codegen bindings models/deepmet --target pyi > deepmet.py
  sonic-codegen bindings --from-server localhost:8001 resnet50";

const INSPECT_EXAMPLES: &str = "\
Examples:
  sonic-codegen inspect models/deepmet
  sonic-codegen inspect --json models/deepmet/config.pbtxt
  sonic-codegen inspect --graph models/pipeline
  sonic-codegen inspect --pbtxt resnet50.onnx > config.pbtxt
  sonic-codegen inspect --pbtxt --from-server localhost:8001 resnet50 > config.pbtxt";

const CHECK_EXAMPLES: &str = "\
Examples:
  sonic-codegen check models
  sonic-codegen check models/deepmet --server localhost:8001
  sonic-codegen check models/deepmet --config sonic.toml
  sonic-codegen check models --against localhost:8001";

const CONVERT_EXAMPLES: &str = "\
Examples:
  echo 1.5 | sonic-codegen convert 'ap_fixed<16,6>'
  sonic-codegen convert 'ap_fixed<8,3,AP_RND,AP_SAT>' < values.txt";

/// Generates typed Triton clients from config.pbtxt.
///
/// Without a command, it scaffolds a producer for MODEL that builds and runs as it is.
#[derive(Parser)]
#[command(
    name = "sonic-codegen",
    version,
    after_help = EXAMPLES,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true,
    subcommand_negates_reqs = true
)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,

    #[command(flatten)]
    pub(crate) model: ModelArgs,

    #[command(flatten)]
    pub(crate) scaffold: ScaffoldArgs,
}

impl Arguments {
    /// Parses the command line, or ends the program as clap does for a wrong one.
    pub(crate) fn read(args: impl IntoIterator<Item = OsString>) -> Self {
        let arguments = Self::parse_from(args);
        if let Some(conflict) = arguments.conflict() {
            let mut command = Self::command();
            command.error(ErrorKind::ArgumentConflict, conflict).exit();
        }
        arguments
    }

    /// The conflicts that depend on the value of `--target`, which clap cannot express.
    fn conflict(&self) -> Option<&'static str> {
        let (target, package) = match &self.command {
            None if self.scaffold.types.target == Language::Cpp => {
                return Some(
                    "`--target cpp` has no scaffold; `sonic-codegen bindings MODEL --target cpp` prints its header",
                );
            }
            None if self.scaffold.types.target == Language::Pyi => {
                return Some(
                    "`--target pyi` has no scaffold; `sonic-codegen bindings MODEL --target pyi` prints its stub",
                );
            }
            None if self.scaffold.types.target == Language::Recipe
                && self.scaffold.out.is_some() =>
            {
                return Some(
                    "`--target recipe` makes no folder; save what it prints with `> FILE.toml`",
                );
            }
            None if self.scaffold.types.target == Language::Recipe
                && self.scaffold.types.preprocess.is_some() =>
            {
                return Some(
                    "`--preprocess` cannot change a recipe, which uses the model's own preprocess.json",
                );
            }
            None => (self.scaffold.types.target, &self.scaffold.package),
            Some(Command::Bindings(bindings)) => {
                let is_rust = matches!(bindings.types.target, Language::Rust | Language::Python);
                if bindings.implement_for.is_some() && !is_rust {
                    return Some("`--implement-for` needs `--target rust`");
                }
                if bindings.testing && !is_rust {
                    return Some("`--testing` needs `--target rust`");
                }
                (bindings.types.target, &bindings.package)
            }
            Some(_) => return None,
        };
        (package.is_some() && target != Language::Cmssw)
            .then_some("`--package` needs `--target cmssw`")
    }
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Print the types of a model or a repository: what the derive expands to, a C++ header, or a stub for Python
    #[command(after_help = BINDINGS_EXAMPLES)]
    Bindings(BindingsArgs),

    /// Print the signature of a model, or of each in a repository
    #[command(after_help = INSPECT_EXAMPLES)]
    Inspect(InspectArgs),

    /// Check that Triton would load the models, that they can be typed, and that their networks and a server match
    #[command(after_help = CHECK_EXAMPLES)]
    Check(CheckArgs),

    /// Read one number a line, and print it, its bits on the wire in hex, and what they decode to
    #[command(after_help = CONVERT_EXAMPLES)]
    Convert {
        /// A built-in converter, such as `ap_fixed<16,6>` or `fp16`
        converter: String,
    },
}

/// Where a config comes from.
#[derive(Args)]
pub(crate) struct ModelArgs {
    /// A model's folder, its config file or an .onnx file; with --from-server, its name there
    // An `Option`, because the scaffold's arguments are built even when there is a command.
    #[arg(required = true)]
    pub(crate) model: Option<PathBuf>,

    /// Fetch the config from this server, as completed by it
    #[arg(long, value_name = "ADDR", conflicts_with = "max_batch_size")]
    pub(crate) from_server: Option<String>,

    /// A job's settings file, with the certificates and tokens that the server needs
    #[arg(long, value_name = "FILE.toml", requires = "from_server")]
    pub(crate) config: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) reading: ReadingArgs,
}

/// How a config is read, or made from a network.
#[derive(Args)]
pub(crate) struct ReadingArgs {
    /// For a config made from a network: the most entries in a batch, or 0 if the first axis is no batch [default: 4, if its name or a trial shows that it is one]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..))]
    pub(crate) max_batch_size: Option<i32>,

    /// Let fields pass that only a newer Triton knows
    #[arg(long)]
    pub(crate) allow_unknown_fields: bool,
}

/// The derive's options, and the language.
#[derive(Args, Default)]
#[command(next_help_heading = "Generated types")]
pub(crate) struct TypeArgs {
    /// Rust, that as a Python module, a C++17 header for any client, that header with an adapter to CMSSW, the types of calls through `sonic.Model`, or a recipe to start from
    #[arg(long, default_value = "rust", value_enum)]
    pub(crate) target: Language,

    /// The start of each type's name [default: the parameter `sonic.name`, or the model's name]
    #[arg(long, visible_alias = "prefix", value_name = "N")]
    pub(crate) name: Option<String>,

    /// Give a tensor another name in the code. Repeatable
    #[arg(long, value_name = "TENSOR=NAME", value_parser = parse_rename)]
    pub(crate) rename: Vec<(String, String)>,

    /// Ask for these outputs only. Repeatable
    #[arg(long, value_name = "A,B")]
    pub(crate) outputs: Vec<String>,

    /// The model version to use unless a job's settings name one, or `latest`
    #[arg(long, value_name = "V")]
    pub(crate) model_version: Option<String>,

    /// Generate named features from this file. A scaffold finds preprocess.json by itself
    #[arg(long, value_name = "FILE.json")]
    pub(crate) preprocess: Option<PathBuf>,

    /// Leave label files unread, and generate no named scores
    #[arg(long)]
    pub(crate) no_labels: bool,

    /// Let a reply omit this output. Repeatable
    #[arg(long, value_name = "NAME")]
    pub(crate) optional_output: Vec<String>,

    /// The model takes sequences, although its config does not say so. TYPE is that of their ids [default: UINT64]
    #[arg(long, value_name = "TYPE", num_args = 0..=1, require_equals = true, default_missing_value = sonic_schema::Kind::DEFAULT_ID)]
    pub(crate) sequence: Option<String>,

    /// The model is decoupled, although its config does not say so
    #[arg(long)]
    pub(crate) decoupled: bool,
}

#[derive(Args)]
pub(crate) struct ScaffoldArgs {
    /// The new folder, which must be absent or empty [default: MODEL-producer, or the package's name]
    #[arg(long, value_name = "DIR")]
    pub(crate) out: Option<PathBuf>,

    /// Carry the bindings as a plain source file
    #[arg(long)]
    pub(crate) no_derive: bool,

    /// Ignore the model's preprocess.json
    #[arg(long, conflicts_with = "preprocess")]
    pub(crate) no_preprocess: bool,

    /// The CMSSW package to make
    #[arg(
        long,
        value_name = "SUBSYSTEM/PACKAGE",
        required_if_eq("target", "cmssw"),
        conflicts_with_all = ["no_derive", "RuntimeArgs"]
    )]
    pub(crate) package: Option<PackageName>,

    /// The kind of module in that package [default: producer]
    #[arg(long, value_enum, value_name = "KIND", requires = "package")]
    pub(crate) module: Option<ModuleKind>,

    #[command(flatten)]
    pub(crate) types: TypeArgs,

    #[command(flatten)]
    pub(crate) runtime: RuntimeArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Where the runtime comes from [default: where this program did]")]
pub(crate) struct RuntimeArgs {
    /// The git URL and the commit from which pip installed this program.
    #[arg(skip)]
    pub(crate) installed_from: Option<(String, String)>,

    /// A checkout of this project
    #[arg(long = "runtime-path", value_name = "DIR", conflicts_with_all = ["git", "rev", "release", "registry"])]
    pub(crate) path: Option<PathBuf>,

    /// A git repository
    #[arg(long = "runtime-git", value_name = "URL", conflicts_with_all = ["release", "registry"])]
    pub(crate) git: Option<String>,

    /// A commit or tag of that repository
    #[arg(long = "runtime-rev", value_name = "REV", requires = "git")]
    pub(crate) rev: Option<String>,

    /// A version in a registry
    #[arg(long = "runtime-version", value_name = "VERSION")]
    pub(crate) release: Option<String>,

    /// A registry that cargo's configuration names
    #[arg(long = "runtime-registry", value_name = "NAME")]
    pub(crate) registry: Option<String>,
}

#[derive(Args)]
pub(crate) struct BindingsArgs {
    #[command(flatten)]
    pub(crate) model: ModelArgs,

    /// Implement `SonicModel` for the type at this path, and declare no model struct
    #[arg(long, value_name = "TYPE", value_parser = parse_type)]
    pub(crate) implement_for: Option<String>,

    /// Add the model's side of the types, for tests with no server
    #[arg(long)]
    pub(crate) testing: bool,

    /// The CMSSW package that the header is in, for its include guard
    #[arg(long, value_name = "SUBSYSTEM/PACKAGE")]
    pub(crate) package: Option<PackageName>,

    /// Print nothing, and fail unless this file holds the bindings as they would be printed
    #[arg(long, value_name = "FILE")]
    pub(crate) check: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) types: TypeArgs,
}

#[derive(Args)]
pub(crate) struct InspectArgs {
    /// Print JSON
    #[arg(long)]
    pub(crate) json: bool,

    /// Print the whole config, in a uniform layout
    #[arg(long, conflicts_with = "json")]
    pub(crate) pbtxt: bool,

    /// Print an ensemble's steps and tensors as a Mermaid flowchart
    #[arg(long, conflicts_with_all = ["json", "pbtxt"])]
    pub(crate) graph: bool,

    #[command(flatten)]
    pub(crate) model: ModelArgs,
}

#[derive(Args)]
pub(crate) struct CheckArgs {
    /// A model's folder, its config file, an .onnx file, or a whole model repository
    #[arg(required = true, value_name = "MODEL")]
    pub(crate) models: Vec<PathBuf>,

    /// Compare each model with this server's, tensor by tensor. Repeatable
    #[arg(long, value_name = "ADDR")]
    pub(crate) server: Vec<String>,

    /// Only list the changes from this model, repository or server, and fail if one would break its clients
    #[arg(long, value_name = "OLD", conflicts_with_all = ["server", "preprocess"])]
    pub(crate) against: Option<PathBuf>,

    /// Print those changes as JSON
    #[arg(long, requires = "against")]
    pub(crate) json: bool,

    /// A job's settings file, with servers and the certificates and tokens that they need
    #[arg(long, value_name = "FILE.toml")]
    pub(crate) config: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) reading: ReadingArgs,

    #[command(flatten)]
    pub(crate) types: TypeArgs,
}

/// The values of `--target`.
#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub(crate) enum Language {
    #[default]
    Rust,
    Python,
    Cpp,
    Cmssw,
    Pyi,
    Recipe,
}

impl From<Language> for Target {
    fn from(language: Language) -> Self {
        match language {
            // `sonic.Model` and recipes call whatever the Rust client can.
            Language::Rust | Language::Pyi | Language::Recipe => Self::Rust,
            Language::Python => Self::Python,
            Language::Cpp => Self::Cpp,
            Language::Cmssw => Self::Cmssw,
        }
    }
}

/// A tensor's name may hold `=`; an identifier may not.
fn parse_rename(text: &str) -> Result<(String, String), &'static str> {
    let (tensor, name) = text.rsplit_once('=').ok_or("expected TENSOR=NAME")?;
    Ok((tensor.to_owned(), name.to_owned()))
}

fn parse_type(text: &str) -> syn::Result<String> {
    syn::parse_str::<syn::TypePath>(text).map(|_| text.to_owned())
}
