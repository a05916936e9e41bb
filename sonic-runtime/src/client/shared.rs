//! What all the models of a client have in common.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;

use super::server_times::ServerTimes;
use crate::executor::Executor;
use crate::failure::Failure;
use crate::pool::{Peer, Session};
use crate::transport::{Endpoint, infer_headers};
use crate::{Cause, Error, Mode, Result, Server, Settings, Stats};

pub(crate) const FALLBACK_LABEL: &str = "the local fallback";

pub(crate) struct Shared {
    pub(crate) settings: Settings,
    /// Those of every inference request.
    pub(crate) headers: http::HeaderMap,
    pub(crate) executor: Executor,
    /// The listed servers.
    pub(crate) peers: Vec<Arc<Peer>>,
    pub(crate) stats: Mutex<Stats>,
    fallbacks: Mutex<HashMap<SocketAddr, Arc<Peer>>>,
    server_times: ServerTimes,
}

impl Shared {
    pub(super) fn new(settings: Settings) -> Result<Self> {
        if settings.max_in_flight == 0 {
            return Err(Error::Settings(
                "`max_in_flight` must be at least 1".to_owned(),
            ));
        }
        let mut peers = Vec::<Arc<Peer>>::new();
        for server in &settings.servers {
            let endpoint = Endpoint::new(server)?;
            // A server that is listed twice would get twice its share of requests.
            if peers.iter().all(|peer| peer.label() != endpoint.label) {
                peers.push(Arc::new(Peer::new(endpoint, settings.max_in_flight, false)));
            }
        }
        if let Some(name) = &settings.preferred_server
            && !peers.iter().any(|peer| peer.endpoint.is_called(name))
        {
            let listed: Vec<_> = peers.iter().map(|peer| peer.label()).collect();
            return Err(Error::Settings(format!(
                "`preferred_server` is {name:?}, but the servers are [{}]",
                listed.join(", ")
            )));
        }
        Ok(Self {
            headers: infer_headers(&settings),
            settings,
            executor: Executor::new()?,
            peers,
            stats: Mutex::new(Stats::new()),
            fallbacks: Mutex::default(),
            server_times: ServerTimes::default(),
        })
    }

    /// How many requests the servers can have in flight between them.
    pub(crate) fn capacity(&self) -> usize {
        self.settings
            .max_in_flight
            .saturating_mul(self.peers.len().max(1))
    }

    pub(super) fn events_in_flight(&self) -> usize {
        match self.settings.mode {
            Mode::Sync => 1,
            // A few batches are out while the next one fills.
            Mode::Async => self
                .capacity()
                .max(self.settings.batch_size.saturating_mul(4)),
        }
    }

    /// Has the fallback load `model`. Must be polled on the client's runtime.
    pub(crate) async fn start_fallback(&self, model: &str) -> Result<Arc<Peer>, Failure> {
        let failed = |reason: String| Failure::new(Cause::Unsupported, reason);
        let fallback = self
            .settings
            .fallback
            .clone()
            .ok_or_else(|| failed("none is set".to_owned()))?;
        let model = model.to_owned();
        let address = tokio::task::spawn_blocking(move || fallback.0.serve(&model))
            .await
            .map_err(|panic| failed(panic.to_string()))?
            .map_err(|error| failed(with_sources(&*error)))?;

        let mut endpoint =
            Endpoint::new(&Server::from(address)).map_err(|error| failed(error.to_string()))?;
        FALLBACK_LABEL.clone_into(&mut endpoint.label);
        // It shares our cores, so more requests would only wait there, against their deadlines.
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let limit = self.settings.max_in_flight.min(2 * cores);
        let mut fallbacks = self.fallbacks.lock();
        Ok(Arc::clone(fallbacks.entry(address).or_insert_with(|| {
            Arc::new(Peer::new(endpoint, limit, true))
        })))
    }

    /// With `verbose`, notes the server's statistics, so that closing can report the difference.
    pub(crate) async fn watch(&self, session: &Session) {
        if self.settings.verbose {
            self.server_times.watch(session, &self.executor).await;
        }
    }

    pub(super) async fn close(&self) {
        self.server_times.log(&self.executor).await;
        join_all(
            self.peers
                .iter()
                .map(|peer| peer.release_regions(&self.executor)),
        )
        .await;
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        for peer in self.peers.drain(..).filter(|peer| !peer.regions.is_empty()) {
            let executor = self.executor.clone();
            self.executor
                .spawn(async move { peer.release_regions(&executor).await });
        }
    }
}

pub(crate) fn with_sources(error: &(dyn std::error::Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain
        .map(ToString::to_string)
        .collect::<Vec<_>>()
        .join(": ")
}
