//! One server's health, its repository and its statistics.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use prost::Message;
use sonic_proto::inference as wire;
use tokio::time::Instant;

use crate::failure::{Code, Failure, Fault};
use crate::pool::{Peer, Pool, check_limit};
use crate::{Error, Result};

/// Asks one server about itself, and has it load and unload models.
///
/// It comes from [`Client::servers`](crate::Client::servers). Nothing is retried, and every method
/// but [`load`](Self::load) gives up after `connect_timeout`.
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
    /// Whether it can be called.
    pub state: ModelState,
    /// Why it is in that state, such as the error in loading it. It may be empty.
    pub reason: String,
}

/// The state of an [`IndexEntry`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ModelState {
    /// It can be called.
    Ready,
    /// It is being loaded.
    Loading,
    /// It is being unloaded.
    Unloading,
    /// It has not been loaded, has been unloaded, or has failed to load.
    Unavailable,
}

/// What one version of a model has done for all of a server's clients since it was loaded.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ModelStatistics {
    /// The model's name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The entries of the requests that it has answered.
    pub entries: u64,
    /// How often it has run. The server may batch several requests into one run.
    pub executions: u64,
    /// When it last ran.
    pub last_inference: Option<SystemTime>,
    /// The requests that it has answered, from arrival to answer.
    pub succeeded: Tally,
    /// Those that failed, other than by being refused on arrival.
    pub failed: Tally,
    /// Their wait in the server's queue.
    pub queue: Tally,
    /// Their time in the model itself.
    pub compute: Tally,
}

/// How often something has happened, and how long that took in all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// How often.
    pub count: u64,
    /// How long.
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
        let request = wire::ServerLiveRequest {};
        (self.ask_health("ServerLive", request, |reply: wire::ServerLiveResponse| {
            reply.live
        }))
        .await
    }

    /// Whether the server says that all its models are ready. One that has failed to load makes this
    /// false, so [`Model::ready`](crate::Model::ready) is the better guide to a single model.
    ///
    /// # Errors
    ///
    /// If it cannot be asked.
    pub async fn is_ready(&self) -> Result<bool> {
        let request = wire::ServerReadyRequest {};
        let read = |reply: wire::ServerReadyResponse| reply.ready;
        self.ask_health("ServerReady", request, read).await
    }

    /// The models in its repository, loaded or not.
    ///
    /// # Errors
    ///
    /// If it cannot be asked, or refuses.
    pub async fn index(&self) -> Result<Vec<IndexEntry>> {
        let (request, what) = (wire::RepositoryIndexRequest::default(), "reading the index");
        let reply = self.ask("RepositoryIndex", request, self.limit());
        let reply: wire::RepositoryIndexResponse = self.finish(what, reply).await?;
        let entries = reply.models.into_iter().map(|entry| IndexEntry {
            name: entry.name,
            version: Some(entry.version).filter(|version| !version.is_empty()),
            state: match entry.state.as_str() {
                "READY" => ModelState::Ready,
                "LOADING" => ModelState::Loading,
                "UNLOADING" => ModelState::Unloading,
                _ => ModelState::Unavailable,
            },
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
        let reply = self.ask("RepositoryModelLoad", request, Default::default());
        self.finish(&format!("loading model `{model}`"), reply)
            .await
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
        let reply = self.ask("RepositoryModelUnload", request, self.limit());
        self.finish(&format!("unloading model `{model}`"), reply)
            .await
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
        let reply = self.ask("ModelStatistics", request, self.limit());
        let what = format!("reading the statistics of model `{model}`");
        let reply: wire::ModelStatisticsResponse = self.finish(&what, reply).await?;
        Ok(reply.model_stats.into_iter().map(statistics).collect())
    }

    fn limit(&self) -> (&'static str, Duration) {
        check_limit(&self.pool.settings)
    }

    /// Triton says no to these by the status UNAVAILABLE, while it shuts down.
    async fn ask_health<Reply: Message + Default + 'static>(
        &self,
        method: &'static str,
        request: impl Message + 'static,
        read: fn(Reply) -> bool,
    ) -> Result<bool> {
        let reply = self.ask(method, request, self.limit());
        let answer = async move {
            match reply.await {
                Err(failure)
                    if (failure.code, failure.fault)
                        == (Some(Code::Unavailable), Fault::Unavailable) =>
                {
                    Ok(false)
                }
                reply => reply.map(read),
            }
        };
        self.finish(method, answer).await
    }

    fn ask<Reply: Message + Default>(
        &self,
        method: &'static str,
        request: impl Message + 'static,
        (setting, limit): (&'static str, Duration),
    ) -> BoxFuture<'static, Result<Reply, Failure>> {
        let Self { pool, peer } = self.clone();
        Box::pin(async move {
            let reply = pin!(peer.call(method, &request));
            let reply = pool.executor.within(limit, reply).await;
            reply.unwrap_or_else(|| Err(Failure::timed_out(setting, limit)))
        })
    }

    async fn finish<T: Send + 'static>(
        &self,
        request: &str,
        reply: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T> {
        let started = Instant::now();
        let reply = self.pool.executor.run(async { Ok(reply.await) }).await?;
        reply.map_err(|failure| Error::Control {
            request: request.to_owned(),
            attempt: failure.at(self.name(), Duration::ZERO, started.elapsed()),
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
