//! The servers that all models share, and each model's choice among them.
//!
//! | Word | Is |
//! |---|---|
//! | [`Pool`] | All that the models of one client share |
//! | [`Listing`] | An entry of the `servers` setting, whose name may have several addresses |
//! | [`Peer`] | One server, with its connection |
//! | [`Router`] | One model's view of the pool |
//! | Route | One model on one peer: whether it is in use, its health and its pace |
//! | [`Session`] | A connection on which a model has passed the check |
//! | [`Lease`] | The right to have one request out in a session |
//! | Probe | A request that is known to be good, and that no event depends on |

mod affinity;
mod balance;
mod ceiling;
mod checks;
mod health;
mod hedging;
mod latency;
mod lease;
mod listing;
mod peer;
mod pin;
mod readiness;
mod recheck;
mod reports;
mod route;
mod router;
mod scheduling;
mod server_times;
mod session;
mod slots;
mod start;

use std::collections::HashMap;
use std::net::SocketAddr;
use std::num::NonZero;
use std::sync::Arc;

use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use self::hedging::Hedge;
pub(crate) use self::latency::SizeClass;
pub(crate) use self::lease::{Flight, Lease};
use self::listing::Listing;
pub(crate) use self::peer::Peer;
pub use self::pin::Settled;
pub(crate) use self::reports::ProbeOutcome;
pub(crate) use self::router::Router;
use self::server_times::ServerTimes;
pub(crate) use self::session::{Session, check_limit};
use self::slots::{Models, Slots};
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
    /// Signalled when an event is refused while none has been answered, to compare it with.
    pub(crate) lacks_a_control: Notify,
    /// The preferred one first.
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
            let listing = Listing::new(Endpoint::new(server)?, &settings, &models);
            // A server that is listed twice would get twice its share of requests.
            if (listings.iter()).all(|other| other.label() != listing.label()) {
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
        match self.settings.mode {
            Mode::Sync => 1,
            // A few batches are out while the next one fills.
            Mode::Async => self
                .capacity()
                .max(self.settings.batch_size.saturating_mul(4)),
        }
    }

    pub(crate) async fn close(&self) {
        self.server_times.log(&self.executor).await;
        let peers: Vec<_> = self.peers().collect();
        join_all((peers.iter()).map(|peer| peer.release_regions(&self.executor))).await;
    }

    /// The listed servers. A name that cannot be looked up counts as one, which cannot be reached.
    /// Must be polled on the client's runtime.
    pub(crate) async fn resolved_peers(&self) -> Vec<Arc<Peer>> {
        let (_, limit) = check_limit(&self.settings);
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
        let address = tokio::task::spawn_blocking(move || fallback.0.serve(&model))
            .await
            .map_err(|panic| failed(panic.to_string()))?
            .map_err(|error| failed(with_sources(&*error)))?;

        let endpoint =
            Endpoint::new(&Server::from(address)).map_err(|error| failed(error.to_string()))?;
        // The fallback shares our cores, so more requests would only use up their deadlines there.
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let limit = self.settings.max_in_flight.min(2 * cores);
        let mut fallbacks = self.fallbacks.lock();
        Ok(Arc::clone(fallbacks.entry(address).or_insert_with(|| {
            let label = FALLBACK_LABEL.to_owned();
            let mut peer = Peer::new(
                Arc::new(endpoint),
                label,
                vec![address],
                Slots::new(limit, &self.models),
            );
            peer.is_fallback = true;
            Arc::new(peer)
        })))
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        for peer in self.peers().filter(|peer| peer.regions.may_be_registered()) {
            let executor = self.executor.clone();
            self.executor
                .spawn(async move { peer.release_regions(&executor).await });
        }
    }
}
