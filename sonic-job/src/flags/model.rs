//! The arguments of a job whose model is not compiled in.

use std::path::PathBuf;

use clap::Args;

use super::RecipeFlags;

/// Which model to run, and how to read it.
#[derive(Args, Clone, Debug)]
#[command(about = None, long_about = None)]
pub struct ModelFlags {
    /// A model's folder, an ONNX file, a recipe's TOML file, or with --server the name of a model there
    #[arg(index = 1)]
    pub model: PathBuf,

    /// The most entries in a request, for a model whose config is completed from its network
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(i32).range(0..), help_heading = HEADING)]
    pub max_batch_size: Option<i32>,

    /// Ask only for these outputs [default: all]
    #[arg(long, value_name = "A,B", help_heading = HEADING)]
    pub outputs: Vec<String>,

    /// Make the inputs from the features that this file names [default: the model's preprocess.json]
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    pub preprocess: Option<PathBuf>,

    /// Read the inputs themselves, although the model has a preprocess.json
    #[arg(long, conflicts_with = "preprocess", help_heading = HEADING)]
    pub no_preprocess: bool,

    /// Leave out the scores by label
    #[arg(long, help_heading = HEADING)]
    pub no_labels: bool,

    /// Only a job has these flags.
    #[arg(skip)]
    pub recipe: RecipeFlags,
}

const HEADING: &str = "The model";
