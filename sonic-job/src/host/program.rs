//! What a hosted job runs: a producer that is compiled in, or a model that is known at run time.

use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sonic_client::preprocess::Features;
use sonic_client::untyped::Signature;
use sonic_client::{Error, Producer, Result, SettingsFile};
use sonic_text::quoted;

use crate::event::Field;
use crate::flags::Flags;
use crate::identity::{ByFeature, ByName, Results, Scores};
use crate::job::LocalModel;
use crate::outcome::Outcome;
use crate::report::Console;
use crate::settings::JobSettings;
use crate::stage::{AnyStage, Entries, Mapping, Merged, Stage, Typed, rehearse};
use crate::{Job, Setup, run};

pub(super) type SharedStage = Box<dyn Stage + Send + Sync>;

pub(super) trait Program: Send + Sync {
    fn signature(&self) -> &'static Signature;

    fn event(&self) -> Field;

    /// The keys of `[producer]`.
    fn parameters(&self) -> Field;

    fn local_model(&self) -> Option<LocalModel>;

    /// Finds the mistakes that need no server to be seen.
    fn check(&self, settings: &SettingsFile) -> Result<()>;

    /// A stage that calls no model, and whose products have the types of the real ones.
    fn rehearsal(&self, settings: &SettingsFile) -> Result<SharedStage>;

    fn connect<'a>(
        &'a self,
        setup: &'a Setup,
        settings: &'a SettingsFile,
    ) -> LocalBoxFuture<'a, Result<SharedStage>>;

    fn execute(&self, job: Job, flags: &Flags, console: &Console) -> Outcome;
}

pub(super) struct Compiled<P>(pub(super) PhantomData<fn() -> P>);

impl<P> Program for Compiled<P>
where
    P: Producer + DeserializeOwned,
    P::Event: DeserializeOwned + Send + 'static,
    P::Product: Serialize,
{
    fn signature(&self) -> &'static Signature {
        P::SIGNATURE
    }

    fn event(&self) -> Field {
        Field::of::<P::Event>()
    }

    fn parameters(&self) -> Field {
        Field::of::<P>()
    }

    fn local_model(&self) -> Option<LocalModel> {
        None
    }

    fn check(&self, settings: &SettingsFile) -> Result<()> {
        settings.parameters::<P>().map(drop)
    }

    fn rehearsal(&self, settings: &SettingsFile) -> Result<SharedStage> {
        let producer: P = settings.parameters()?;
        let process = async move |event: &P::Event| rehearse(&producer, event).map(Some);
        Ok(Box::new(Typed::new(process)))
    }

    fn connect<'a>(
        &'a self,
        setup: &'a Setup,
        settings: &'a SettingsFile,
    ) -> LocalBoxFuture<'a, Result<SharedStage>> {
        Box::pin(async {
            let process = setup.process::<P>(settings.parameters()?).await?;
            Ok(Box::new(Typed::new(process)) as SharedStage)
        })
    }

    fn execute(&self, job: Job, flags: &Flags, console: &Console) -> Outcome {
        run::execute(
            job,
            flags,
            console,
            self.event(),
            async |setup, producer: P| {
                let process = setup.process(producer).await?;
                Ok(AnyStage::Shared(Box::new(Typed::new(process))))
            },
        )
    }
}

/// All that a job needs to know of a model with no producer.
pub struct AnyModel {
    /// What the client is told.
    pub signature: &'static Signature,
    /// What makes the inputs, if events have named features in their place.
    pub features: Option<Features>,
    /// The labels of each output.
    pub scores: Vec<Option<Scores>>,
    /// `None` if only a server has the model.
    pub local: Option<LocalModel>,
    /// What takes the place of `features` and `scores`, and of the columns of the inputs' names.
    #[cfg(feature = "recipe")]
    pub recipe: Option<super::WithRecipe>,
}

impl AnyModel {
    #[cfg_attr(not(feature = "recipe"), expect(clippy::unnecessary_wraps))]
    pub(super) fn program(&self, settings: &JobSettings) -> Result<Arc<dyn Program>> {
        #[cfg(feature = "recipe")]
        if let Some(recipe) = &self.recipe {
            return recipe.program(self, settings);
        }
        let results = if settings.writes_entries {
            Results::of_inputs(self.signature)
        } else {
            Results::new(self.signature, &self.scores)
        };
        Ok(match self.features.clone() {
            Some(all) => Arc::new(Mapped::new(self, ByFeature::new(all, results), settings)),
            None => Arc::new(Mapped::new(
                self,
                ByName::new(self.signature, results),
                settings,
            )),
        })
    }
}

pub(super) struct Mapped<M> {
    signature: &'static Signature,
    pub(super) mapping: Arc<M>,
    local: Option<LocalModel>,
    writes_entries: bool,
}

impl<M: Mapping> Mapped<M> {
    pub(super) fn new(model: &AnyModel, mapping: M, settings: &JobSettings) -> Self {
        Self {
            signature: model.signature,
            mapping: Arc::new(mapping),
            local: model.local.clone(),
            writes_entries: settings.writes_entries,
        }
    }

    fn require_plain(&self) -> Result<()> {
        if self.signature.is_plain() {
            return Ok(());
        }
        Err(Error::settings(format!(
            "a job needs one answer to each request, but {} is a sequence or decoupled model; \
             `sonic-codegen MODEL` makes a program that can call it",
            quoted(self.signature.name)
        )))
    }

    fn entries(&self, skips_bad_events: bool) -> SharedStage {
        Box::new(Entries {
            mapping: Arc::clone(&self.mapping),
            signature: self.signature,
            skips_bad_events,
        })
    }

    async fn stage(&self, setup: &Setup) -> Result<SharedStage> {
        self.mapping.check()?;
        let (signature, skips_bad_events) = (self.signature, setup.skips_bad_events);
        if self.writes_entries {
            return Ok(self.entries(skips_bad_events));
        }
        let model = setup.client.untyped_model(signature).await?;
        setup.note(&model).await?;
        Ok(Box::new(Merged::new(
            &*self.mapping,
            model,
            skips_bad_events,
        )?))
    }

    /// Runs the job, whose `[producer]` has to fit `Parameters`.
    pub(super) fn run<Parameters: DeserializeOwned>(
        &self,
        job: Job,
        flags: &Flags,
        console: &Console,
    ) -> Outcome {
        if let Err(error) = self.require_plain() {
            return error.into();
        }
        run::execute(
            job,
            flags,
            console,
            self.event(),
            async |setup, _: Parameters| Ok(AnyStage::Shared(self.stage(setup).await?)),
        )
    }

    /// As [`Program::check`], whatever the parameters.
    pub(super) fn check_mapping(&self) -> Result<()> {
        self.require_plain().and_then(|()| self.mapping.check())
    }
}

impl<M: Mapping> Program for Mapped<M> {
    fn signature(&self) -> &'static Signature {
        self.signature
    }

    fn event(&self) -> Field {
        self.mapping.fields()
    }

    /// With no producer, any parameter is a mistake.
    fn parameters(&self) -> Field {
        Field::of::<()>()
    }

    fn local_model(&self) -> Option<LocalModel> {
        self.local.clone()
    }

    fn check(&self, settings: &SettingsFile) -> Result<()> {
        self.check_mapping().and_then(|()| settings.parameters())
    }

    /// The stage is asked only for its examples.
    fn rehearsal(&self, _: &SettingsFile) -> Result<SharedStage> {
        Ok(self.entries(false))
    }

    fn connect<'a>(
        &'a self,
        setup: &'a Setup,
        _: &'a SettingsFile,
    ) -> LocalBoxFuture<'a, Result<SharedStage>> {
        Box::pin(self.stage(setup))
    }

    fn execute(&self, job: Job, flags: &Flags, console: &Console) -> Outcome {
        if job.only_checks {
            let problem =
                "this is a model and no recipe; `sonic-codegen check MODEL` checks a model";
            return Error::settings(problem).into();
        }
        self.run::<()>(job, flags, console)
    }
}
