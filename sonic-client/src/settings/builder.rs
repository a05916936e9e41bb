//! The settings, their defaults, and the methods that set them from Rust.

use std::collections::BTreeMap;
use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use super::Server;
use super::layer::WrittenAt;
use super::secret::{Opaque, without_tokens};
use crate::convert::{Converter, Registry};
use crate::fallback::StandIns;
use crate::settled::Settled;
use crate::tensor::MAX_MESSAGE_BYTES;
use crate::{Error, Fallback, FallbackPolicy, Result};

/// The keys of a model that can be [invalid](Settings::invalid) for it.
const MODEL_KEYS: &[&str] = &["model_version", "outputs", "converters"];

/// Finds the addresses for a host and a port, and may block.
type Resolver = dyn Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync;

/// The settings of a [`Client`](crate::Client).
///
/// ```
/// use std::time::Duration;
/// use sonic_runtime::{ModelSettings, Settings};
///
/// let settings = Settings::new()
///     .server("gpu1:8001")
///     .server("gpu2:8001")
///     .timeout(Duration::from_secs(300))
///     .model("deepmet", ModelSettings::new().version("2"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a setting of its own"
)]
pub struct Settings {
    pub(crate) servers: Vec<Server>,
    /// What a server has unless it says otherwise, from the keys at the top of a file or in flags.
    pub(crate) every_server: Server,
    pub(crate) preferred_server: Option<String>,
    pub(crate) mode: Mode,
    pub(crate) timeout: Duration,
    pub(crate) connect_timeout: Duration,
    pub(crate) allowed_tries: Option<u32>,
    pub(crate) retry_window: Duration,
    pub(crate) max_backoff: Duration,
    pub(crate) balancing: bool,
    pub(crate) ejection: bool,
    pub(crate) hedging: bool,
    pub(crate) resolve_interval: Duration,
    pub(crate) resolver: Opaque<Arc<Resolver>>,
    pub(crate) max_in_flight: usize,
    pub(crate) max_request_bytes: usize,
    pub(crate) max_reply_bytes: usize,
    pub(crate) batch_size: usize,
    pub(crate) batch_delay: Duration,
    pub(crate) use_shared_memory: bool,
    pub(crate) compression: Compression,
    pub(crate) strict_conversion: bool,
    pub(crate) allow_wrapping: bool,
    pub(crate) allow_mixed_converters: bool,
    pub(crate) verbose: bool,
    pub(crate) reject_oversized: bool,
    pub(crate) skips_bad_events: bool,
    pub(crate) fallback_policy: FallbackPolicy,
    pub(crate) fallback: Option<Opaque<Arc<dyn Fallback>>>,
    pub(crate) stand_ins: StandIns,
    pub(crate) registry: Registry,
    pub(crate) every_model: ModelSettings,
    pub(crate) models: BTreeMap<String, ModelSettings>,
    pub(crate) follows_latest: bool,
    pub(crate) settled: Option<Settled>,
    /// Where a file or a flag last set each key, for the mistakes that only a model or a server
    /// can show. A model's table is under `model.NAME`.
    pub(super) places: Opaque<BTreeMap<String, WrittenAt>>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            servers: Vec::new(),
            every_server: Server::new(""),
            preferred_server: None,
            mode: Mode::default(),
            timeout: Duration::from_mins(1),
            connect_timeout: Duration::from_secs(10),
            allowed_tries: None,
            retry_window: Duration::from_secs(45),
            max_backoff: Duration::from_secs(2),
            balancing: true,
            ejection: true,
            hedging: true,
            resolve_interval: Duration::from_secs(30),
            resolver: Opaque(Arc::new(|host, port| {
                Ok((host, port).to_socket_addrs()?.collect())
            })),
            max_in_flight: 64,
            max_request_bytes: MAX_MESSAGE_BYTES,
            max_reply_bytes: MAX_MESSAGE_BYTES,
            batch_size: 0,
            batch_delay: Duration::from_millis(1),
            use_shared_memory: true,
            compression: Compression::default(),
            strict_conversion: false,
            allow_wrapping: false,
            allow_mixed_converters: false,
            verbose: false,
            reject_oversized: false,
            skips_bad_events: false,
            fallback_policy: FallbackPolicy::default(),
            fallback: None,
            stand_ins: StandIns::Allowed,
            registry: Registry::default(),
            every_model: ModelSettings::default(),
            models: BTreeMap::new(),
            follows_latest: true,
            settled: None,
            places: Opaque::default(),
        }
    }
}

impl Settings {
    /// The defaults, with no server.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a server to the pool: an address, or a [`Server`].
    ///
    /// If these settings are from a file, its top-level keys such as `use_ssl` fill the gaps.
    pub fn server(mut self, server: impl Into<Server>) -> Self {
        self.servers.push(server.into().or(&self.every_server));
        self
    }

    /// Adds the server in `SONIC_LOCAL_BALANCER_HOST` and `SONIC_LOCAL_BALANCER_PORT`, if the
    /// first is set, under the name `site`.
    ///
    /// # Errors
    ///
    /// If the port is not a port number.
    pub fn site_server(self) -> Result<Self> {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
        let Some(host) = variable("SONIC_LOCAL_BALANCER_HOST") else {
            return Ok(self);
        };
        let mut server = Server::new(host).name("site");
        if let Some(port) = variable("SONIC_LOCAL_BALANCER_PORT") {
            server = server.port(port.trim().parse().map_err(|_| {
                Error::Settings("SONIC_LOCAL_BALANCER_PORT is not a port number".to_owned())
            })?);
        }
        Ok(self.server(server))
    }

    /// The name or address of the server to use whenever it is up.
    pub fn preferred_server(mut self, name: impl Into<String>) -> Self {
        self.preferred_server = Some(name.into());
        self.without_places(&["preferred_server"])
    }

    /// Whether jobs and streams go on to other events while a request is out.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.mode = mode;
        self
    }

    /// The deadline of each attempt. Zero disables it. The default is 60 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// The deadline for connecting to a server and checking its model, if that is shorter than
    /// the [`timeout`](Self::timeout). Zero disables it. The default is 10 s.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.connect_timeout = timeout;
        self
    }

    /// Limits a call to this many attempts in place of the [`retry_window`](Self::retry_window).
    /// As in CMSSW, 0 and 1 both mean one. A [hedge](Self::hedging) is an attempt.
    pub fn allowed_tries(mut self, tries: u32) -> Self {
        self.allowed_tries = Some(tries);
        self
    }

    /// How long a call keeps trying after its first failure. The default is 45 s.
    pub fn retry_window(mut self, window: Duration) -> Self {
        self.retry_window = window;
        self
    }

    /// The longest pause between attempts. The default is 2 s.
    pub fn max_backoff(mut self, pause: Duration) -> Self {
        self.max_backoff = pause;
        self
    }

    /// Whether a request goes to the server that is likely to answer soonest, as it does by
    /// default, or to the least busy one.
    pub fn balancing(mut self, on: bool) -> Self {
        self.balancing = on;
        self
    }

    /// Whether a server whose answers are bad or far too late is left out, for longer each time,
    /// until it answers a probe. It is by default. Without this, a server is in use whenever it
    /// passes the check of its model.
    pub fn ejection(mut self, on: bool) -> Self {
        self.ejection = on;
        self
    }

    /// Whether a request that is far later than usual is also sent to another server, within a
    /// small budget. It is by default.
    pub fn hedging(mut self, on: bool) -> Self {
        self.hedging = on;
        self
    }

    /// How often the servers' names are looked up again while all is well. Zero is never. The
    /// default is 30 s.
    pub fn resolve_interval(mut self, interval: Duration) -> Self {
        self.resolve_interval = interval;
        self
    }

    /// Finds the addresses for a server's host and port in place of the system's resolver, such as
    /// in a service registry. Each address is a server. It may block.
    pub fn resolver(
        mut self,
        look_up: impl Fn(&str, u16) -> io::Result<Vec<SocketAddr>> + Send + Sync + 'static,
    ) -> Self {
        self.resolver = Opaque(Arc::new(look_up));
        self
    }

    /// The most requests that one server has at a time, over all models. The default is 64.
    ///
    /// A few of them are kept for each model, so that a slow one cannot starve the others.
    pub fn max_in_flight(mut self, requests: usize) -> Self {
        self.max_in_flight = requests;
        self.without_places(&["max_in_flight"])
    }

    /// Splits batches so that no request is larger. The default is gRPC's limit, 2 GiB.
    pub fn max_request_bytes(mut self, bytes: usize) -> Self {
        self.max_request_bytes = bytes;
        self
    }

    /// Makes an entry that stays too large for every server its event's fault. By default it is
    /// not, since a job that skips its largest events biases its results.
    pub fn reject_oversized(mut self, on: bool) -> Self {
        self.reject_oversized = on;
        self
    }

    /// Refuses larger replies. The default is gRPC's limit, 2 GiB.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.max_reply_bytes = bytes;
        self
    }

    /// Merges the entries of waiting events into requests of up to this many entries.
    /// The default, 0, gives each event its own requests.
    pub fn batch_size(mut self, entries: usize) -> Self {
        self.batch_size = entries;
        self
    }

    /// How long an event waits for others to fill a [batch](Self::batch_size). The default is 1 ms.
    pub fn batch_delay(mut self, delay: Duration) -> Self {
        self.batch_delay = delay;
        self
    }

    /// Whether tensors go through shared memory to a server on this host. They do by default.
    pub fn use_shared_memory(mut self, on: bool) -> Self {
        self.use_shared_memory = on;
        self
    }

    /// How requests are compressed, and how replies may be.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }

    /// Refuses an event even for a value that a converter saturates, or that is not finite.
    pub fn strict_conversion(mut self, on: bool) -> Self {
        self.strict_conversion = on;
        self
    }

    /// Whether a value that a converter wraps, or a NaN that it turns into a number, is only
    /// counted. By default its event is refused.
    pub fn allow_wrapping(mut self, on: bool) -> Self {
        self.allow_wrapping = on;
        self
    }

    /// Whether one model may use servers whose arithmetic differs, and so their results. By default
    /// only those like the first are used.
    pub fn allow_mixed_converters(mut self, on: bool) -> Self {
        self.allow_mixed_converters = on;
        self
    }

    /// Logs each model's signature on connecting, and the servers' queue and compute times on
    /// [closing](crate::Client::close).
    pub fn verbose(mut self, on: bool) -> Self {
        self.verbose = on;
        self
    }

    /// The server to start on this machine when one is needed.
    pub fn fallback(mut self, fallback: impl Fallback) -> Self {
        self.fallback = Some(Opaque(Arc::new(fallback)));
        self
    }

    /// When the [`fallback`](Self::fallback) is used although servers are listed.
    pub fn fallback_policy(mut self, policy: FallbackPolicy) -> Self {
        self.fallback_policy = policy;
        self
    }

    /// Makes a converter of your own known by its name, to servers and to these settings.
    pub fn add_converter(mut self, converter: impl Converter) -> Self {
        self.registry.add(converter);
        self
    }

    /// Settings for every model, unless [`model`](Self::model) says otherwise.
    pub fn every_model(mut self, settings: ModelSettings) -> Self {
        self.every_model = settings;
        self.without_places(MODEL_KEYS)
    }

    /// Settings for the model whose config has this name.
    pub fn model(mut self, name: impl Into<String>, settings: ModelSettings) -> Self {
        self.models.insert(name.into(), settings);
        self.without_places(MODEL_KEYS)
    }

    /// The error for a setting that only a model or a server could check, with where it was set.
    #[doc(hidden)]
    #[must_use]
    pub fn invalid(&self, key: &str, problem: &str) -> Error {
        match self.places.0.get(key) {
            Some(place) => place.error(problem),
            None => Error::Settings(without_tokens(problem)),
        }
    }

    pub(super) fn note(&mut self, key: &str, place: &WrittenAt) {
        self.places.0.insert(key.to_owned(), place.clone());
    }

    /// Forgets where `keys` were written, once Rust has set them anew.
    fn without_places(mut self, keys: &[&str]) -> Self {
        self.places.0.retain(|key, _| !keys.contains(&key.as_str()));
        self
    }

    pub(crate) fn effective_fallback_policy(&self) -> FallbackPolicy {
        match self.fallback {
            Some(_) => self.fallback_policy,
            None => FallbackPolicy::Never,
        }
    }

    /// The settings of one model, with those of every model filling the gaps.
    pub(crate) fn for_model(&self, name: &str) -> ModelSettings {
        let mut merged = self.every_model.clone();
        if let Some(own) = self.models.get(name).cloned() {
            merged.name = own.name.or(merged.name);
            merged.version = own.version.or(merged.version);
            merged.timeout = own.timeout.or(merged.timeout);
            merged.max_in_flight = own.max_in_flight.or(merged.max_in_flight);
            merged.outputs = own.outputs.or(merged.outputs);
            merged.converters.extend(own.converters);
        }
        merged
    }
}

/// The settings that can differ between the models of one client.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct ModelSettings {
    pub(crate) name: Option<String>,
    pub(crate) version: Option<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) max_in_flight: Option<usize>,
    pub(crate) outputs: Option<Vec<String>>,
    pub(crate) converters: BTreeMap<String, String>,
}

impl ModelSettings {
    /// Settings that change nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// The model's name on the servers, if it is not the config's.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// The version to use. Empty pins the first server's choice, and `latest` follows each server's
    /// highest version that matches the config. A job looks `latest` up only once.
    pub fn version(mut self, version: impl Into<String>) -> Self {
        self.version = Some(version.into());
        self
    }

    /// The deadline of each attempt, in place of the [client's](Settings::timeout).
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = Some(timeout);
        self
    }

    /// The most requests for this model that one server has at a time, within the
    /// [client's limit](Settings::max_in_flight).
    pub fn max_in_flight(mut self, requests: usize) -> Self {
        self.max_in_flight = Some(requests);
        self
    }

    /// Asks for these outputs only; the others then have no entries. Empty asks for all.
    pub fn outputs(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.outputs = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Uses the named converter for a tensor, whatever the server or the derive chose.
    pub fn converter(mut self, tensor: impl Into<String>, converter: impl Into<String>) -> Self {
        self.converters.insert(tensor.into(), converter.into());
        self
    }
}

/// Whether jobs and streams overlap their events.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// Many events are in flight. CMSSW's `PseudoAsync` means this too.
    #[default]
    Async,
    /// Each event finishes before the next starts.
    Sync,
}

/// How messages are compressed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Compression {
    /// Not at all.
    #[default]
    None,
    /// With gzip.
    Gzip,
    /// With zlib-wrapped deflate.
    Deflate,
}
