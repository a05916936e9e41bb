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
use crate::outcome::Stop;
use crate::report::Console;
use crate::stage::{AnyStage, Mapping, Merged, Stage, Typed};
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

    fn connect<'a>(
        &'a self,
        setup: &'a Setup,
        settings: &'a SettingsFile,
    ) -> LocalBoxFuture<'a, Result<SharedStage>>;

    fn execute(&self, job: Job, flags: &Flags, console: &Console) -> Stop;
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

    fn execute(&self, job: Job, flags: &Flags, console: &Console) -> Stop {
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
}

impl AnyModel {
    pub(super) fn into_program(self) -> Arc<dyn Program> {
        let Self {
            signature, local, ..
        } = self;
        let results = Results::new(signature, &self.scores);
        if let Some(features) = self.features {
            let mapping = ByFeature::new(features, results);
            return Arc::new(Mapped {
                signature,
                mapping,
                local,
            });
        }
        let mapping = ByName::new(signature, results);
        Arc::new(Mapped {
            signature,
            mapping,
            local,
        })
    }
}

struct Mapped<M> {
    signature: &'static Signature,
    mapping: M,
    local: Option<LocalModel>,
}

impl<M: Mapping> Mapped<M> {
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

    async fn stage(&self, setup: &Setup) -> Result<SharedStage> {
        let model = setup.client.untyped_model(self.signature).await?;
        setup.note(&model).await?;
        Ok(Box::new(Merged::new(
            &self.mapping,
            model,
            setup.skips_bad_events,
        )?))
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
        self.require_plain().and_then(|()| settings.parameters())
    }

    fn connect<'a>(
        &'a self,
        setup: &'a Setup,
        _: &'a SettingsFile,
    ) -> LocalBoxFuture<'a, Result<SharedStage>> {
        Box::pin(self.stage(setup))
    }

    fn execute(&self, job: Job, flags: &Flags, console: &Console) -> Stop {
        if let Err(error) = self.require_plain() {
            return error.into();
        }
        run::execute(job, flags, console, self.event(), async |setup, ()| {
            Ok(AnyStage::Shared(self.stage(setup).await?))
        })
    }
}
