//! The job's client, which notes every model that is connected through it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use sonic_client::untyped::{self, Signature};
use sonic_client::{
    AnyModel, BoxError, Client, Connected, Cores, Error, Fallback, Model, Producer, Result,
    Settings,
};

use crate::compare::{CompareFlags, Comparer};
use crate::resume::{ModelIdentity, Weights};
use crate::settings::JobSettings;
use crate::{Job, url};

/// Connects the producers of a [job](crate::Job::run_with) over one pool of servers.
///
/// A `Setup` is a [`Client`] that also notes the models, so that `--resume` can tell if one changed.
pub struct Setup {
    pub(crate) client: Client,
    pub(crate) comparer: Comparer,
    /// What the client was made from.
    pub(crate) settings: Settings,
    /// The folder from which the local fallback serves models.
    pub(crate) repository: Option<PathBuf>,
    /// The network of the job's one model, if that is in no repository.
    weights: Option<Weights>,
    pub(crate) skips_bad_events: bool,
    served_locally: Arc<Mutex<BTreeSet<String>>>,
    pub(crate) connected: RefCell<Vec<untyped::Model>>,
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup")
            .field("client", &self.client)
            .finish_non_exhaustive()
    }
}

impl Setup {
    /// As [`Client::connect`].
    ///
    /// # Errors
    ///
    /// As for [`Client::connect`].
    pub async fn connect<P: Producer>(&self, producer: P) -> Result<Connected<P>> {
        let connected = self.client.connect(producer).await?;
        self.note(&connected.model().untyped).await?;
        Ok(connected)
    }

    /// As [`Client::model`].
    ///
    /// # Errors
    ///
    /// As for [`Client::model`].
    pub async fn model<M: AnyModel>(&self) -> Result<Model<M>> {
        let model = self.client.model::<M>().await?;
        self.note(&model.untyped).await?;
        Ok(model)
    }

    /// Takes the fallback of `program`.
    pub(crate) fn new(
        program: &mut Job,
        job: &JobSettings,
        compare: &CompareFlags,
        cores: &Cores,
    ) -> Result<Self> {
        let mut settings = job.client().site_server()?;
        // Beside a server, the fallback would miss its folder only on the day that it is needed.
        if let Some(folder) = &job.models
            && job.set_by_flag.contains("models")
            && !settings.servers().is_empty()
            && !folder.is_dir()
        {
            let folder = url::shown(folder);
            return Err(Error::settings(format!(
                "`models` names {folder}, which is no folder"
            )));
        }
        let served_locally = Arc::default();
        let local = program.local_model.as_ref();
        let of_repository = program.fallback.take().zip(job.models.clone());
        let fallback = (local.map(|model| (model.fallback)(cores)))
            .or_else(|| of_repository.map(|(make, folder)| make(folder, cores)));
        if let Some(fallback) = fallback {
            settings = settings.fallback(Noting {
                fallback,
                served: Arc::clone(&served_locally),
            });
        }
        if !settings.can_be_served() {
            return Err(Error::settings(
                "there is no server and no local fallback: give --server ADDR or --models DIR",
            ));
        }
        Ok(Self {
            repository: job.models.clone(),
            weights: local.map(|model| model.weights.clone()),
            skips_bad_events: job.skips_bad_events,
            served_locally,
            ..Self::of_client(settings, compare)?
        })
    }

    /// Takes the client's settings as they are, and knows nothing of any fallback in them.
    pub(crate) fn of_client(settings: Settings, compare: &CompareFlags) -> Result<Self> {
        Ok(Self {
            client: Client::new(settings.clone())?,
            comparer: Comparer::new(compare, &settings)?,
            settings,
            repository: None,
            weights: None,
            skips_bad_events: false,
            served_locally: Arc::default(),
            connected: RefCell::default(),
        })
    }

    /// Connects one producer, and gives the function that a job calls for each event.
    pub(crate) async fn process<P: Producer>(
        &self,
        producer: P,
    ) -> Result<impl AsyncFn(&P::Event) -> Result<Option<P::Product>> + Send + Sync + use<P>> {
        let connected = self.connect(producer).await?;
        Ok(async move |event: &P::Event| {
            let product = connected.process(event).await?;
            Ok(Some(product).filter(|product| connected.producer().keep(product)))
        })
    }

    pub(crate) async fn note(&self, model: &untyped::Model) -> Result<()> {
        self.comparer.attach(model).await?;
        self.connected.borrow_mut().push(model.clone());
        Ok(())
    }

    /// Fails if a server is seen to have loaded other weights while the job used it.
    pub(crate) async fn confirm_weights(&self) -> Result<()> {
        let models = self.connected.borrow().clone();
        try_join_all(models.iter().map(untyped::Model::confirm_weights)).await?;
        Ok(())
    }

    pub(crate) fn signatures(&self) -> Vec<&'static Signature> {
        let connected = self.connected.borrow();
        connected.iter().map(untyped::Model::signature).collect()
    }

    /// Each model, with its network if the local fallback serves it.
    pub(crate) fn models(&self) -> Vec<(ModelIdentity, Option<Weights>)> {
        let mut models = Vec::new();
        for model in self.connected.borrow().iter() {
            let is_local = self.served_locally.lock().contains(model.name());
            let folder = self.repository.as_ref().map(|path| path.join(model.name()));
            let weights = self.weights.clone().or(folder.map(Weights::Versions));
            models.push((ModelIdentity::new(model), weights.filter(|_| is_local)));
        }
        // Models may connect in any order.
        models.sort_by(|(one, _), (other, _)| one.cmp(other));
        models
    }
}

/// Notes which models a fallback has served.
struct Noting {
    fallback: Arc<dyn Fallback>,
    served: Arc<Mutex<BTreeSet<String>>>,
}

impl Fallback for Noting {
    fn serve(&self, model: &str) -> Result<SocketAddr, BoxError> {
        let address = self.fallback.serve(model)?;
        self.served.lock().insert(model.to_owned());
        Ok(address)
    }

    fn shortcut(&self) -> Option<untyped::Shortcut> {
        self.fallback.shortcut()
    }
}
