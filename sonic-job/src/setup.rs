//! The job's client, which notes every model that is connected through it.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use futures_util::future::try_join_all;
use parking_lot::Mutex;

use crate::compare::{CompareFlags, Comparer};
use crate::resume::ModelIdentity;
use crate::settings::JobSettings;
use crate::window::Window;
use crate::{Job, advice, url};
use sonic_client::untyped;
use sonic_client::{
    AnyModel, BoxError, Client, Connected, Cores, Error, Fallback, Model, Producer, Result,
    Settings, Stats,
};

/// The most bytes of fixed-size tensors that the events in flight may hold.
const TENSOR_BUDGET: usize = 128 << 20;

/// Connects the producers of a [job](crate::Job::run_with) over one pool of servers.
///
/// It is a [`Client`] that also notes the models, so that `--resume` can tell if one changed.
pub struct Setup {
    pub(crate) client: Client,
    pub(crate) comparer: Option<Comparer>,
    /// What the client was made from.
    pub(crate) settings: Settings,
    pub(crate) own: JobSettings,
    served_locally: Arc<Mutex<BTreeSet<String>>>,
    connected: RefCell<Vec<untyped::Model>>,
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

    pub(crate) fn new(job: Job, own: &JobSettings, cores: &Cores) -> Result<Self> {
        let mut settings = own.client().site_server()?;
        // Beside a server, the fallback would miss its folder only on the day that it is needed.
        if let Some(folder) = &own.models
            && own.set_by_flag.contains("models")
            && !settings.servers().is_empty()
            && !folder.is_dir()
        {
            let folder = url::shown(folder);
            return Err(Error::settings(format!(
                "`models` names {folder}, which is no folder"
            )));
        }
        let served_locally = Arc::default();
        if let Some((make, folder)) = job.fallback.zip(own.models.clone()) {
            settings = settings.fallback(Noting {
                fallback: make(folder, cores),
                served: Arc::clone(&served_locally),
            });
        }
        if !settings.can_be_served() {
            return Err(Error::settings(
                "there is no server and no local fallback: give --server ADDR or --models DIR"
                    .to_owned(),
            ));
        }
        Ok(Self {
            client: Client::new(settings.clone())?,
            comparer: None,
            settings,
            own: own.clone(),
            served_locally,
            connected: RefCell::default(),
        })
    }

    pub(crate) fn comparing(mut self, flags: &CompareFlags) -> Result<Self> {
        self.comparer = Comparer::new(flags, &self.settings)?;
        Ok(self)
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
        if let Some(comparer) = &self.comparer {
            comparer.attach(model).await?;
        }
        self.connected.borrow_mut().push(model.clone());
        Ok(())
    }

    /// Fails if a server is seen to have loaded other weights while the job used it.
    pub(crate) async fn confirm_weights(&self) -> Result<()> {
        let models = self.connected.borrow().clone();
        try_join_all(models.iter().map(untyped::Model::confirm_weights)).await?;
        Ok(())
    }

    /// The names in the models' configs.
    pub(crate) fn model_names(&self) -> Vec<&'static str> {
        let connected = self.connected.borrow();
        connected
            .iter()
            .map(|model| model.signature().name)
            .collect()
    }

    /// Each model, with its folder if the local fallback serves it.
    pub(crate) fn models(&self) -> Vec<(ModelIdentity, Option<PathBuf>)> {
        let (connected, served) = (self.connected.borrow(), self.served_locally.lock());
        let mut models = Vec::new();
        for model in connected.iter().map(ModelIdentity::new) {
            let repository = self
                .own
                .models
                .as_ref()
                .filter(|_| served.contains(&model.name));
            let folder = repository.map(|path| path.join(&model.name));
            models.push((model, folder));
        }
        // They may connect in any order.
        models.sort();
        models
    }

    /// The `batch_size` that would have saved much, if there is one.
    pub(crate) fn advised_batch_size(&self, stats: &Stats) -> Option<usize> {
        let connected = self.connected.borrow();
        let models = connected.iter().map(untyped::Model::signature);
        advice::batch_size(models, &self.settings, stats)
    }

    pub(crate) fn window(&self) -> Window {
        let fitting = TENSOR_BUDGET / self.entry_bytes().max(1);
        Window::new(&self.client, fitting.max(2), self.own.skips_bad_events)
    }

    /// About how many bytes of tensors an event holds if it pushes one entry to each model.
    fn entry_bytes(&self) -> usize {
        let connected = self.connected.borrow();
        let tensors = connected
            .iter()
            .map(untyped::Model::signature)
            .flat_map(|signature| signature.inputs.iter().chain(signature.outputs));
        let elements = |dims: &[i64]| -> usize {
            dims.iter()
                .filter_map(|&dim| usize::try_from(dim).ok())
                .product()
        };
        tensors
            .map(|tensor| elements(tensor.dims) * tensor.datatype.size().unwrap_or(1))
            .sum()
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
}
