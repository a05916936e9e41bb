//! One server's health, its repository and its statistics.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use sonic_proto::inference as wire;
use tokio::time::Instant;

use crate::check::index_state;
use crate::failure::{Code, Failure, Fault};
use crate::pool::{Peer, Pool};
use crate::transport::Method;
use crate::{Error, Result};

/// Asks one server about itself, and has it load and unload models.
///
/// A control comes from [`Client::servers`](crate::Client::servers). Nothing is retried, and every
/// method but [`load`](Self::load) gives up after `connect_timeout`.
#[derive(Clone)]
pub struct Control {
    pub(super) pool: Arc<Pool>,
    pub(super) peer: Arc<Peer>,
}

/// One version of a model in a server's repository.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexEntry {
    /// The model's name.
    pub name: String,
    /// `None` for a model that has never been loaded.
    pub version: Option<String>,
    /// Whether the version can be called.
    pub state: ModelState,
    /// Why the version is in its state, such as the error in loading it. The text may be empty.
    pub reason: String,
}

/// The state of an [`IndexEntry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelState {
    /// The version can be called.
    Ready,
    /// The version is being loaded.
    Loading,
    /// The version is being unloaded.
    Unloading,
    /// The version has not been loaded, has been unloaded, or has failed to load.
    Unavailable,
}

/// What one version of a model has done for all of a server's clients since it was loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelStatistics {
    /// The model's name.
    pub name: String,
    /// The model's version.
    pub version: String,
    /// The entries of the requests that the model has answered.
    pub entries: u64,
    /// How often the model has run. The server may batch several requests into one run.
    pub executions: u64,
    /// When the model last ran.
    pub last_inference: Option<SystemTime>,
    /// The requests that the model has answered, from arrival to answer.
    pub succeeded: Tally,
    /// The requests that failed, other than by being refused on arrival.
    pub failed: Tally,
    /// The requests' wait in the server's queue.
    pub queue: Tally,
    /// The requests' time in the model itself.
    pub compute: Tally,
}

/// How often something has happened, and how long that took in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// How often the thing has happened.
    pub count: u64,
    /// How long all those times took.
    pub total: Duration,
}

impl Control {
    /// The server's name and address.
    #[must_use]
    pub fn name(&self) -> &str {
        &self.peer.label
    }

    /// Whether the server runs, and is not shutting down.
    ///
    /// # Errors
    ///
    /// If it cannot be asked.
    pub async fn is_live(&self) -> Result<bool> {
        Ok(self.ask_health(wire::ServerLiveRequest {}).await?.live)
    }

    /// Whether the server says that all its models are ready. One that has failed to load makes this
    /// false, so [`Model::ready`](crate::Model::ready) is the better guide to a single model.
    ///
    /// # Errors
    ///
    /// If it cannot be asked.
    pub async fn is_ready(&self) -> Result<bool> {
        Ok(self.ask_health(wire::ServerReadyRequest {}).await?.ready)
    }

    /// The models in the server's repository, loaded or not.
    ///
    /// # Errors
    ///
    /// If it cannot be asked, or refuses.
    pub async fn index(&self) -> Result<Vec<IndexEntry>> {
        let (request, what) = (wire::RepositoryIndexRequest::default(), "reading the index");
        let reply = self.ask(what, request).await?;
        let entries = reply.models.into_iter().map(|entry| IndexEntry {
            state: match index_state(&entry) {
                "READY" => ModelState::Ready,
                "LOADING" => ModelState::Loading,
                "UNLOADING" => ModelState::Unloading,
                _ => ModelState::Unavailable,
            },
            name: entry.name,
            version: Some(entry.version).filter(|version| !version.is_empty()),
            reason: entry.reason,
        });
        Ok(entries.collect())
    }

    /// Loads a model, or loads it again as its folder now is, and waits however long that takes.
    ///
    /// # Errors
    ///
    /// If the model fails to load, or Triton lacks `--model-control-mode=explicit`.
    pub async fn load(&self, model: &str) -> Result<()> {
        let request = wire::RepositoryModelLoadRequest {
            model_name: model.to_owned(),
            ..Default::default()
        };
        let what = format!("loading model `{model}`");
        let no_limit = Default::default();
        self.call(&what, request, no_limit, |_| false)
            .await
            .map(drop)
    }

    /// Begins to unload a model. The requests that it is running still finish.
    ///
    /// # Errors
    ///
    /// If the server cannot be asked, or Triton lacks `--model-control-mode=explicit`.
    pub async fn unload(&self, model: &str) -> Result<()> {
        let request = wire::RepositoryModelUnloadRequest {
            model_name: model.to_owned(),
            ..Default::default()
        };
        let what = format!("unloading model `{model}`");
        self.ask(&what, request).await.map(drop)
    }

    /// The statistics of each loaded version of a model, or with an empty name of every model.
    ///
    /// # Errors
    ///
    /// If the server cannot be asked, or does not have the model loaded.
    pub async fn statistics(&self, model: &str) -> Result<Vec<ModelStatistics>> {
        let request = wire::ModelStatisticsRequest {
            name: model.to_owned(),
            version: String::new(),
        };
        let what = format!("reading the statistics of model `{model}`");
        let reply = self.ask(&what, request).await?;
        Ok(reply.model_stats.into_iter().map(statistics).collect())
    }

    async fn ask<M: Method>(&self, what: &str, request: M) -> Result<M::Reply> {
        (self.call(what, request, self.pool.check_limit(), |_| false)).await
    }

    /// While Triton shuts down, it says no by the status UNAVAILABLE.
    async fn ask_health<M: Method>(&self, request: M) -> Result<M::Reply> {
        let means_no = |failure: &Failure| {
            failure.code == Some(Code::Unavailable) && failure.fault == Fault::Unavailable
        };
        (self.call(M::NAME, request, self.pool.check_limit(), means_no)).await
    }

    /// `what` says in words what is asked, for an error. A failure that `means_no` is an empty reply.
    async fn call<M: Method>(
        &self,
        what: &str,
        request: M,
        limit: (&'static str, Duration),
        means_no: fn(&Failure) -> bool,
    ) -> Result<M::Reply> {
        let (Self { pool, peer }, started) = (self.clone(), Instant::now());
        let asking = async move { pool.within(limit, pin!(peer.call(&request))).await };
        self.pool.executor.run(asking).await?.or_else(|failure| {
            if means_no(&failure) {
                return Ok(M::Reply::default());
            }
            Err(Error::Control {
                request: what.to_owned(),
                attempt: failure.at(self.name(), started.elapsed()),
            })
        })
    }
}

fn statistics(of: wire::ModelStatistics) -> ModelStatistics {
    let tally = |duration: Option<wire::StatisticDuration>| {
        let wire::StatisticDuration { count, ns } = duration.unwrap_or_default();
        let total = Duration::from_nanos(ns);
        Tally { count, total }
    };
    let times = of.inference_stats.unwrap_or_default();
    let last = SystemTime::UNIX_EPOCH.checked_add(Duration::from_millis(of.last_inference));
    ModelStatistics {
        name: of.name,
        version: of.version,
        entries: of.inference_count,
        executions: of.execution_count,
        last_inference: last.filter(|_| of.last_inference > 0),
        succeeded: tally(times.success),
        failed: tally(times.fail),
        queue: tally(times.queue),
        compute: tally(times.compute_infer),
    }
}

impl fmt::Debug for Control {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Control").field(&self.name()).finish()
    }
}
