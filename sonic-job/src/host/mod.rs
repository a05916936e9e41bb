//! Runs producers and models inside another program. Only `sonic` and `sonic-python` use this
//! module, and they pin this crate's version, so nothing here is stable.
//!
//! Columns cross as Arrow's batches. The host reads and writes ROOT files, and all else is done by
//! the same code as in any job.

mod call;
mod cluster;
mod command;
mod error;
mod prepared;
mod program;
#[cfg(feature = "recipe")]
mod recipe;
mod rehearsal;
mod settings;
mod tick;
pub mod tool;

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

pub use self::call::{Called, Runner};
pub use self::cluster::{RunTasks, TaskEnded};
pub use self::error::HostError;
pub use self::prepared::Prepared;
pub use self::program::AnyModel;
use self::program::{Compiled, Program};
#[cfg(feature = "recipe")]
pub use self::recipe::WithRecipe;
pub use self::settings::ClientSettings;
pub use self::tick::Tick;
use crate::Job;
use crate::event::Field;
use crate::flags::Flags;
pub use crate::flags::{ModelFlags, RecipeFlags};
pub use crate::identity::Scores;
pub use crate::job::LocalModel;
pub use crate::read::arrow::{BatchReader, Tree};
pub use crate::read::{Remote, Root};
pub use crate::resume::Weights;
pub use crate::run::explain_usage;
use crate::settings::JobSettings;

/// Finds the model that a command line names. The settings have the servers that may be asked.
pub type Find = fn(&ModelFlags, &Settings) -> Result<AnyModel, BoxError>;

/// A producer or a model, and its job, whatever their types.
#[derive(Clone)]
pub struct Hosted {
    job: fn() -> Job,
    /// The library that the host has loaded. A plain program has none.
    library: Option<PathBuf>,
    source: Source,
    only_checks: bool,
}

#[derive(Clone)]
enum Source {
    Known(Arc<dyn Program>),
    Model(Arc<AnyModel>),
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
        #[cfg(feature = "recipe")]
        if let Some(model) = AnyModel::embedded_in::<P>() {
            return Self::of_model(job, library, model);
        }
        Self {
            job,
            library: Some(library),
            source: Source::Known(Arc::new(Compiled::<P>(PhantomData))),
            only_checks: false,
        }
    }

    /// A model with no producer. The job's arguments do not name it.
    pub fn of_model(job: fn() -> Job, library: PathBuf, model: AnyModel) -> Self {
        Self {
            job,
            library: Some(library),
            source: Source::Model(Arc::new(model)),
            only_checks: false,
        }
    }

    /// A command whose first argument is the model. It has a `library` if it runs in a host.
    pub fn of_arguments(job: fn() -> Job, library: Option<PathBuf>, find: Find) -> Self {
        let source = Source::Arguments(find);
        Self {
            job,
            library,
            source,
            only_checks: false,
        }
    }

    /// The command that checks a recipe against its model and its inputs, and runs nothing.
    #[must_use]
    pub fn only_checking(mut self) -> Self {
        self.only_checks = true;
        self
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
            only_checks: self.only_checks,
            ..job
        }
    }

    /// What the job of these flags runs. The job is told if the model is on this machine.
    fn program(&self, job: &mut Job, flags: &Flags) -> Result<Arc<dyn Program>, BoxError> {
        let settings = match &self.source {
            // Reading a producer's settings may print a note, which its job does itself.
            Source::Known(_) => JobSettings::default(),
            _ => flags.settings(job)?,
        };
        self.program_under(job, flags, &settings)
    }

    fn program_under(
        &self,
        job: &mut Job,
        flags: &Flags,
        settings: &JobSettings,
    ) -> Result<Arc<dyn Program>, BoxError> {
        let program = match &self.source {
            Source::Known(program) => Arc::clone(program),
            Source::Model(model) => model.program(settings)?,
            Source::Arguments(find) => {
                let mut named = flags.model.clone().expect("the job takes a model");
                named.model = settings.model_path(named.model)?;
                find(&named, &settings.client().site_server()?)?.program(settings)?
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
        let program = match &self.source {
            Source::Known(program) => Some(Arc::clone(program)),
            Source::Model(model) => model.program(&JobSettings::default()).ok(),
            Source::Arguments(_) => None,
        };
        let (parameters, event) = match program {
            Some(program) => (program.parameters(), program.event()),
            None => (Field::of::<()>(), Field::of::<()>()),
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
