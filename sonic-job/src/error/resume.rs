//! Why a job cannot go on with an earlier run's output. An earlier value comes first.

use std::path::{Path, PathBuf};

use serde_json::Value;
use sonic_client::{BoxError, with_sources};

use super::{FileError, JobError};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("{0} is missing, and the file is not known as one that the job wrote")]
    NoState(PathBuf),
    #[error(transparent)]
    File(FileError),
    #[error("{0} is not the file that the job wrote")]
    Replaced(PathBuf),
    #[error("it is complete, and the input now has more events")]
    Complete,
    #[error("the inputs have changed: there were {0}, and there are {1}")]
    InputCount(usize, usize),
    #[error("the inputs have changed: {1} differs from {0}")]
    OtherInput(String, String),
    #[error("the input {0} has changed")]
    Input(String),
    #[error("the input has changed within its first {0} events")]
    Events(u64),
    #[error("the number of --friend flags has changed")]
    Friends,
    #[error("--shard gives this job other events than before")]
    Shard,
    #[error("the setting `{0}` has changed: it was {was}", was = .1.as_deref().unwrap_or("not set"))]
    Setting(String, Option<String>),
    #[error("the recipe has changed, or one of --where, --each, --input and --result has")]
    Recipe,
    #[error("the number of models has changed")]
    ModelCount,
    #[error("model `{name}` has changed: {how}")]
    Model { name: String, how: ModelChange },
    #[error(
        "{place} now gives another result ({how}), so the weights or the code have changed. \
         If the model is random, `--set resume_tolerance=inf` goes on"
    )]
    OtherResult { place: String, how: ResultChange },
}

impl Obstacle {
    pub(crate) fn against_resuming(self, out: &Path) -> JobError {
        JobError::Resume(out.into(), Box::new(self))
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ModelChange {
    #[error("it was `{0}`")]
    Name(String),
    #[error("it was version {0} and is version {1} (see --model-version)")]
    Version(String, String),
    #[error("a stand-in network and a real one have changed places")]
    StandIn,
    #[error("its config has other tensors or checksums")]
    Interface,
    #[error("its weights differ")]
    Weights,
    #[error("the constants of its preprocess.json differ")]
    Preprocess,
    #[error("the converter of `{0}` was {1} and is {2}")]
    Converter(String, String, String),
    #[error("its design was {0} and is {1}")]
    Design(String, String),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ResultChange {
    #[error("the number of values in `{0}` was {1} and is {2}")]
    Count(String, usize, usize),
    #[error("`{0}` was {1} and is {2}")]
    Value(String, Value, Value),
    #[error("it was written and is dropped")]
    Dropped,
    #[error("it was dropped and is written")]
    Written,
    /// The event is now a bad one, for this reason.
    #[error("{}", with_sources(&**.0))]
    Bad(BoxError),
}
