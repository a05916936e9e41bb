//! Runs producers and models inside another program. Only `sonic` and `sonic-python` use this
//! module, and they pin this crate's version, so nothing here is stable.
//!
//! Columns cross as Arrow's batches. The host reads and writes ROOT files, and all else is done by
//! the same code as in any job.

mod call;
mod command;
mod error;
mod program;
mod settings;

use std::ffi::OsString;
use std::marker::PhantomData;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use sonic_client::settings::key_names;
pub use sonic_client::with_sources;
use sonic_client::{BoxError, Producer, Settings};

pub use self::call::{Called, Prepared, Runner, Tick};
pub use self::error::HostError;
pub use self::program::AnyModel;
use self::program::{Compiled, Program};
pub use self::settings::ClientSettings;
use crate::Job;
use crate::event::Field;
use crate::flags::Flags;
pub use crate::flags::ModelFlags;
pub use crate::identity::Scores;
pub use crate::job::LocalModel;
pub use crate::read::arrow::{BatchReader, Tree};
pub use crate::read::{Remote, Root};
pub use crate::resume::Weights;

/// Finds the model that a command line names. The settings have the servers that may be asked.
pub type Find = fn(&ModelFlags, &Settings) -> Result<AnyModel, BoxError>;

/// A producer or a model, and its job, whatever their types.
#[derive(Clone)]
pub struct Hosted {
    job: fn() -> Job,
    /// The library that the host has loaded. A plain program has none.
    library: Option<PathBuf>,
    source: Source,
}

#[derive(Clone)]
enum Source {
    Known(Arc<dyn Program>),
    /// The first argument names the model, so that a cluster's worker can find it again.
    Arguments(Find),
}

impl Hosted {
    /// The producer `P`, with what `job` says about its sample, settings and fallback. A folder
    /// `models` beside the host's `library` is the default repository.
    pub fn new<P>(job: fn() -> Job, library: PathBuf) -> Self
    where
        P: Producer + DeserializeOwned,
        P::Event: DeserializeOwned + Send + 'static,
        P::Product: Serialize,
    {
        Self {
            job,
            library: Some(library),
            source: Source::Known(Arc::new(Compiled::<P>(PhantomData))),
        }
    }

    /// A model with no producer. The job's arguments do not name it.
    pub fn of_model(job: fn() -> Job, library: PathBuf, model: AnyModel) -> Self {
        Self {
            job,
            library: Some(library),
            source: Source::Known(model.into_program()),
        }
    }

    /// A command whose first argument is the model. It has a `library` if it runs in a host.
    pub fn of_arguments(job: fn() -> Job, library: Option<PathBuf>, find: Find) -> Self {
        let source = Source::Arguments(find);
        Self {
            job,
            library,
            source,
        }
    }

    fn job(&self, args: Vec<OsString>) -> Job {
        let job = (self.job)().args(args);
        let beside = self
            .library
            .as_ref()
            .map(|own| own.with_file_name("models"));
        Job {
            models: beside.filter(|folder| folder.is_dir()).or(job.models),
            program: self.library.clone(),
            takes_a_model: matches!(self.source, Source::Arguments(_)),
            ..job
        }
    }

    /// What the job of these flags runs. The job is told if the model is on this machine.
    fn program(&self, job: &mut Job, flags: &Flags) -> Result<Arc<dyn Program>, BoxError> {
        let program = match &self.source {
            Source::Known(program) => Arc::clone(program),
            Source::Arguments(find) => {
                let settings = flags.settings(job)?;
                let mut named = flags.model.clone().expect("the job takes a model");
                named.model = settings.model_path(named.model)?;
                find(&named, &settings.client().site_server()?)?.into_program()
            }
        };
        job.local_model = program.local_model();
        Ok(program)
    }

    /// JSON with the job's `command` and `about`, the `parameters` and the `event` as trees of
    /// fields, and the names of all `settings`. Until a model is known, its event has no fields.
    #[must_use]
    pub fn describe(&self) -> String {
        let job = (self.job)();
        let (parameters, event) = match &self.source {
            Source::Known(program) => (program.parameters(), program.event()),
            Source::Arguments(_) => (Field::of::<()>(), Field::of::<()>()),
        };
        let description = json!({
            "command": job.name.split_once(' ').map(|(_, command)| command),
            "about": job.about,
            "parameters": parameters.describe(),
            "event": event.describe(),
            "settings": key_names().collect::<Vec<_>>(),
        });
        description.to_string()
    }
}
