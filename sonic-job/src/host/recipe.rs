//! A recipe as a hosted job, and `sonic check`.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use sonic_client::untyped::Signature;
use sonic_client::{BoxError, Producer, Result, SettingsFile};
use sonic_schema::recipe::Recipe;

use super::program::{AnyModel, Mapped, Program, SharedStage};
use crate::error::FileError;
use crate::event::Field;
use crate::flags::Flags;
use crate::job::LocalModel;
use crate::outcome::{Outcome, Stop};
use crate::read::{InputFile, Wanted, expand_keep};
use crate::recipe::{ByRecipe, EmbeddedRecipe};
use crate::report::Console;
use crate::settings::JobSettings;
use crate::stage::Mapping;
use crate::{Job, Setup, run};

/// A recipe, and the model that it is for.
#[derive(Clone)]
pub struct WithRecipe {
    /// The recipe with any flags laid over it. The job sets its parameters.
    pub recipe: Recipe,
    /// The model's types.
    pub model: sonic_schema::Model,
}

impl AnyModel {
    /// The recipe of a producer that was derived from one.
    pub(crate) fn embedded_in<P: Producer>() -> Option<Self> {
        let (recipe, model) = EmbeddedRecipe::of::<P>()?.parsed().clone();
        Some(Self {
            signature: P::SIGNATURE,
            features: None,
            scores: Vec::new(),
            local: None,
            recipe: Some(WithRecipe { recipe, model }),
        })
    }

    /// Runs the job as a program's `main`.
    pub(crate) fn run(&self, job: Job) -> ExitCode {
        let status = run::command_line(job, |job, flags, console| {
            match flags.settings(&job).and_then(|all| self.program(&all)) {
                Ok(program) => program.execute(job, flags, console),
                Err(error) => error.into(),
            }
        });
        status.into()
    }

    /// A recipe's job, with no model on this machine yet.
    #[must_use]
    pub fn of_recipe(recipe: Recipe, model: sonic_schema::Model) -> Self {
        Self {
            signature: Signature::of(model.interface()),
            features: None,
            scores: Vec::new(),
            local: None,
            recipe: Some(WithRecipe { recipe, model }),
        }
    }
}

impl WithRecipe {
    pub(super) fn program(
        &self,
        of: &AnyModel,
        settings: &JobSettings,
    ) -> Result<Arc<dyn Program>> {
        let Self { recipe, model } = self;
        let (mut own_recipe, mut own_model) = (recipe.clone(), model.clone());
        if settings.writes_entries {
            own_recipe = own_recipe.without_results();
            own_model.outputs.clone_from(&model.inputs);
        }
        let mapping = ByRecipe::new(own_recipe, own_model, settings)?;
        Ok(Arc::new(OfRecipe {
            mapped: Mapped::new(of, mapping, settings),
            recipe: recipe.clone(),
        }))
    }
}

struct OfRecipe {
    mapped: Mapped<ByRecipe>,
    recipe: Recipe,
}

impl OfRecipe {
    /// Checks each file as a job would before its first event, and prints what would be read and
    /// written.
    fn check_files(&self, job: &Job, flags: &Flags) -> Result<(), BoxError> {
        let (mapping, mut settings) = (&self.mapped.mapping, flags.settings(job)?);
        let sources = flags.sources(&job.root_access())?;
        settings.keep = expand_keep(&settings.keep, &sources, &job.root_access())?;
        let wanted = Wanted::new(self.event(), &settings, job.root_access())?;
        let mut descriptions = Vec::new();
        for source in sources {
            InputFile::check(source, &wanted)?;
            descriptions.push(mapping.describe());
        }
        self.check(&settings.file)?;
        if descriptions.is_empty() {
            descriptions.push(mapping.describe());
        }
        descriptions.dedup();
        match io::stdout().write_all(descriptions.join("\n").as_bytes()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            printed => Ok(printed.map_err(FileError::Stdout)?),
        }
    }
}

impl Program for OfRecipe {
    fn signature(&self) -> &'static Signature {
        self.mapped.signature()
    }

    fn event(&self) -> Field {
        self.mapped.mapping.fields()
    }

    fn parameters(&self) -> Field {
        Field::of_names(crate::identity::lasting(self.recipe.parameters()))
    }

    fn local_model(&self) -> Option<LocalModel> {
        self.mapped.local_model()
    }

    fn check(&self, _: &SettingsFile) -> Result<()> {
        self.mapped.check_mapping()
    }

    fn rehearsal(&self, settings: &SettingsFile) -> Result<SharedStage> {
        self.mapped.rehearsal(settings)
    }

    fn connect<'a>(
        &'a self,
        setup: &'a Setup,
        settings: &'a SettingsFile,
    ) -> LocalBoxFuture<'a, Result<SharedStage>> {
        self.mapped.connect(setup, settings)
    }

    fn execute(&self, mut job: Job, flags: &Flags, console: &Console) -> Outcome {
        if job.only_checks {
            let checked = self.check_files(&job, flags);
            return checked.map_or_else(Stop::from, |()| Stop::Finished).into();
        }
        let sources = self.recipe.sources.iter();
        job.recipe = (sources.map(|own| (own.path().into(), own.text().into()))).collect();
        // The recipe has checked its parameters itself.
        self.mapped.run::<serde_json::Value>(job, flags, console)
    }
}
