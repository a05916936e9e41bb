//! The servers that all models share, and each model's choice among them.
//!
//! The [`Pool`] has a [`Peer`] for each server. Each model has a [`Router`], which checks the model
//! on each peer to open a [`Session`] there, and gives each request a [`Lease`] in one of them.

mod abandoned;
mod affinity;
mod agreement;
mod balance;
mod ceiling;
mod checks;
mod health;
mod hedging;
mod latency;
mod lease;
mod listing;
mod peer;
mod permits;
mod readiness;
mod recheck;
mod reports;
mod route;
mod router;
mod scheduling;
mod server_times;
mod session;
mod shared_memory;
mod start;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::latency::SizeClass;
pub(crate) use self::lease::{Flight, Lease};
use self::listing::Listing;
pub(crate) use self::peer::Peer;
use self::permits::{Models, Permits};
pub(crate) use self::router::Router;
use self::server_times::ServerTimes;
pub(crate) use self::session::{KnownReply, Session};
pub(crate) use self::start::first_served;
use crate::error::with_sources;
use crate::executor::Executor;
use crate::failure::{Failure, Fault};
use crate::settings::secret::HIDDEN;
use crate::transport::Endpoint;
use crate::{Mode, Result, Server, Settings, Stats};

const FALLBACK_LABEL: &str = "the local fallback";

pub(crate) struct Pool {
    pub(crate) settings: Settings,
    pub(crate) executor: Executor,
    pub(crate) stats: Mutex<Stats>,
    /// Signals that an event is refused while none has been answered, to compare it with.
    pub(crate) lacks_a_control: Notify,
    /// The preferred listing is first.
    listings: Vec<Listing>,
    models: Arc<Models>,
    fallbacks: Mutex<HashMap<SocketAddr, Arc<Peer>>>,
    server_times: ServerTimes,
}

impl Pool {
    pub(crate) fn new(settings: Settings) -> Result<Self> {
        if settings.max_in_flight == 0 {
            return Err(settings.invalid("max_in_flight", "`max_in_flight` must be at least 1"));
        }
        let models = Arc::default();
        let mut listings = Vec::<Listing>::new();
        for server in &settings.servers {
            let listing = Listing::new(server, &settings, &models)?;
            // A server that is listed twice would get twice its share of requests.
            if (listings.iter()).all(|other| !other.is_same_as(&listing)) {
                listings.push(listing);
            }
        }
        if let Some(name) = &settings.preferred_server
            && !listings.iter().any(|listing| listing.preferred)
        {
            let listed: Vec<_> = listings.iter().map(Listing::label).collect();
            let listed = listed.join(", ");
            // A URL may hold a password or a token.
            let name = if name.contains(['@', '?']) {
                HIDDEN
            } else {
                name
            };
            let problem = format!("`preferred_server` is {name:?}, but the servers are [{listed}]");
            return Err(settings.invalid("preferred_server", &problem));
        }
        listings.sort_by_key(|listing| !listing.preferred);
        Ok(Self {
            settings,
            executor: Executor::new()?,
            stats: Mutex::new(Stats::new()),
            lacks_a_control: Notify::new(),
            listings,
            models,
            fallbacks: Mutex::default(),
            server_times: ServerTimes::default(),
        })
    }

    /// How many requests the servers can have in flight between them.
    pub(crate) fn capacity(&self) -> usize {
        let servers = self.peers().count().max(1);
        self.settings.max_in_flight.saturating_mul(servers)
    }

    /// How many events it takes to keep the servers busy.
    pub(crate) fn events_in_flight(&self) -> usize {
        // A few batches are out while the next one fills.
        let batches = self.settings.batch_size.saturating_mul(4);
        match self.settings.mode {
            Mode::Sync => 1,
            Mode::Async => self.capacity().max(batches),
        }
    }

    pub(crate) async fn close(&self) {
        self.server_times.log(&self.executor).await;
        let peers: Vec<_> = self.peers().collect();
        join_all((peers.iter()).map(|peer| peer.release_regions(&self.executor))).await;
    }

    /// The deadline of a check, and the setting that it comes from. Zero is none.
    pub(crate) fn check_limit(&self) -> (&'static str, Duration) {
        let limits = [
            ("timeout", self.settings.timeout),
            ("connect_timeout", self.settings.connect_timeout),
        ];
        let set = limits.into_iter().filter(|(_, limit)| !limit.is_zero());
        set.min_by_key(|&(_, limit)| limit).unwrap_or_default()
    }

    /// Fails, and names the `setting`, if its `limit` passes first.
    pub(crate) async fn within<T>(
        &self,
        (setting, limit): (&str, Duration),
        task: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        let ended = self.executor.within(limit, task).await;
        ended.unwrap_or_else(|| Err(Failure::timed_out(setting, limit)))
    }

    /// Runs a `task` that may open a connection on the client's runtime.
    async fn run<T: Send + 'static>(
        &self,
        task: impl Future<Output = Result<T, Failure>> + Send + 'static,
    ) -> Result<T, Failure> {
        let ended = self.executor.run(task).await;
        ended.unwrap_or_else(|stopped| Err(Failure::new(Fault::Disconnected, stopped.to_string())))
    }

    /// The listed servers. A name that cannot be looked up counts as one, which cannot be reached.
    /// Must be polled on the client's runtime.
    pub(crate) async fn resolved_peers(&self) -> Vec<Arc<Peer>> {
        let (_, limit) = self.check_limit();
        let lookups = self.listings.iter().map(|listing| {
            let lookup = listing.resolve(self, self.settings.max_backoff);
            self.executor.within(limit, lookup)
        });
        join_all(lookups).await;
        self.peers().collect()
    }

    fn peers(&self) -> impl Iterator<Item = Arc<Peer>> {
        self.listings.iter().flat_map(Listing::peers)
    }

    /// Has the fallback load `model`. Must be polled on the client's runtime.
    async fn start_fallback(&self, model: &str) -> Result<Arc<Peer>, Failure> {
        let failed = |reason: String| Failure::new(Fault::Unsupported, reason);
        let fallback = self.settings.fallback.clone();
        let fallback = fallback.ok_or_else(|| failed("none is set".to_owned()))?;
        let model = model.to_owned();
        let serve = move || (fallback.0.serve(&model)).map(|own| (own, fallback.0.shortcut()));
        let (address, shortcut) = tokio::task::spawn_blocking(serve)
            .await
            .map_err(|panic| failed(panic.to_string()))?
            .map_err(|error| failed(with_sources(&*error)))?;

        let mut endpoint =
            Endpoint::new(&Server::from(address)).map_err(|error| failed(error.to_string()))?;
        endpoint.shortcut = shortcut;
        // The fallback shares our cores, so more requests would only use up their deadlines there.
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let limit = self.settings.max_in_flight.min(2 * cores);
        let mut fallbacks = self.fallbacks.lock();
        Ok(Arc::clone(fallbacks.entry(address).or_insert_with(|| {
            let (label, permits) = (FALLBACK_LABEL.to_owned(), Permits::new(limit, &self.models));
            let mut peer = Peer::new(Arc::new(endpoint), label, vec![address], permits);
            peer.is_fallback = true;
            Arc::new(peer)
        })))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for peer in self.peers().filter(|peer| peer.may_have_regions()) {
            let executor = self.executor.clone();
            self.executor
                .spawn(async move { peer.release_regions(&executor).await });
        }
    }
}
