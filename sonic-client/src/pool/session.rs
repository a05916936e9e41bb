//! A connection on which a model has been checked.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;

use super::ceiling::Ceiling;
use super::lease::Outstanding;
use super::pin::Pin;
use super::route::Origin;
use super::scheduling::Scheduling;
use super::slots::Share;
use super::{Peer, Pool};
use crate::Settings;
use crate::check::{Inquiry, Plan, ServedModel, Target, compare};
use crate::failure::{Failure, printable};
use crate::meters::RequestMeters;
use crate::transport::{Connection, Stencil, Window};

pub(crate) struct Session {
    pub(crate) peer: Arc<Peer>,
    pub(crate) connection: Arc<Connection>,
    pub(crate) plan: Plan,
    /// The last request's number of entries, and its encoded header.
    pub(crate) last_header: Mutex<(usize, Bytes)>,
    /// An inline reply that has passed the check, and its number of entries.
    pub(crate) last_reply: Mutex<Option<(usize, Stencil)>>,
    pub(crate) ceiling: Ceiling,
    pub(crate) scheduling: Scheduling,
    /// Whether it has answered an event.
    pub(crate) has_served: AtomicBool,
    /// Whether the model leaves its inputs as they are, once one has been in shared memory.
    pub(crate) spares_inputs: OnceLock<bool>,
    pub(crate) meters: RequestMeters,
    pub(super) outstanding: Outstanding,
    pub(super) share: Share,
}

/// The deadline of a check, and the setting that it comes from. Zero is none.
pub(crate) fn check_limit(settings: &Settings) -> (&'static str, Duration) {
    let limits = [
        ("timeout", settings.timeout),
        ("connect_timeout", settings.connect_timeout),
    ];
    let set = limits.into_iter().filter(|(_, limit)| !limit.is_zero());
    set.min_by_key(|&(_, limit)| limit).unwrap_or_default()
}

/// Connects to `peer` and asks about a model, within the deadline for that. A client that has
/// `joined` is not subject to admission control again.
pub(super) async fn ask(
    pool: &Pool,
    peer: &Peer,
    model: &str,
    version: Option<&str>,
    window: Window,
    joined: bool,
) -> Result<(Arc<Connection>, ServedModel), Failure> {
    let (setting, limit) = check_limit(&pool.settings);
    let mut used = None;
    let asking = Box::pin(async {
        let connection = used.insert(peer.connect(window).await?);
        let inquiry = Inquiry::new(connection, &pool.executor, model, limit);
        Ok((
            Arc::clone(connection),
            inquiry.served_model(version, joined).await?,
        ))
    });
    let result = pool.executor.within(limit, asking).await;
    let result = result.unwrap_or_else(|| Err(Failure::timed_out(setting, limit)));
    let has_answered = (peer.has_answered).fetch_or(result.is_ok(), Ordering::Relaxed);
    result.map_err(|failure| {
        let Some(connection) = used else {
            return failure;
        };
        connection.retire_after(&failure);
        if failure.is_the_connections() && !has_answered {
            failure.and(peer.endpoint.first_contact_hint())
        } else {
            failure
        }
    })
}

impl Session {
    /// Must be polled on the client's runtime.
    pub(super) async fn open(
        pool: &Pool,
        peer: Arc<Peer>,
        target: &Target,
        pin: &Pin,
        origin: &Origin,
        mut joined: bool,
    ) -> Result<Self, Failure> {
        loop {
            let version = pin.version();
            let (session, served) =
                Self::find(pool, &peer, target, version.as_deref(), joined).await?;
            if pin.agree(&served, &session.plan, origin, &pool.settings)? {
                return Ok(session);
            }
            joined = true;
        }
    }

    /// The same version on the same server, once the connection has closed. Must be polled on the
    /// client's runtime.
    pub(super) async fn reopen(&self, pool: &Pool, target: &Target) -> Result<Self, Failure> {
        let found = Self::find(pool, &self.peer, target, self.version(), true).await?;
        Ok(found.0)
    }

    /// To follow the latest version is to use the highest that matches.
    async fn find(
        pool: &Pool,
        peer: &Arc<Peer>,
        target: &Target,
        version: Option<&str>,
        joined: bool,
    ) -> Result<(Self, ServedModel), Failure> {
        let (model, registry) = (&target.name, &pool.settings.registry);
        let window = if target.signature.decoupled {
            Window::Narrow
        } else {
            Window::Wide
        };
        let (connection, served) = ask(pool, peer, model, version, window, joined).await?;
        let mismatch = match compare(target, &served, registry) {
            Ok(plan) => return Ok((Self::new(peer, connection, plan, target, &served), served)),
            Err(mismatch) if version.is_none() && target.version.may_be_earlier() => mismatch,
            Err(mismatch) => return Err(mismatch),
        };
        for earlier in served.earlier_versions() {
            let (connection, other) = ask(pool, peer, model, Some(earlier), window, true).await?;
            if let Ok(mut plan) = compare(target, &other, registry) {
                let (highest, reason) = (served.version.unwrap_or_default(), mismatch.message);
                plan.warnings
                    .push(format!("version {highest} is passed over, as {reason}"));
                return Ok((Self::new(peer, connection, plan, target, &other), other));
            }
        }
        Err(mismatch)
    }

    fn new(
        peer: &Arc<Peer>,
        connection: Arc<Connection>,
        plan: Plan,
        target: &Target,
        served: &ServedModel,
    ) -> Self {
        Self {
            peer: Arc::clone(peer),
            connection,
            plan,
            last_header: Mutex::default(),
            last_reply: Mutex::default(),
            ceiling: Ceiling::default(),
            scheduling: Scheduling::new(served.config.as_ref().ok()),
            has_served: AtomicBool::new(false),
            spares_inputs: OnceLock::new(),
            meters: RequestMeters::new(&target.name, &peer.label),
            outstanding: Outstanding::default(),
            share: peer.slots.share(&target.name, target.max_in_flight),
        }
    }

    /// `None` if the server knows no versions.
    pub(crate) fn version(&self) -> Option<&str> {
        Some(self.plan.version.as_str()).filter(|version| !version.is_empty())
    }

    /// Tells the user what the check has found, and what it could not find out.
    pub(super) fn announce(&self, is_stand_in: bool, verbose: bool) {
        let (model, server) = (&self.plan.model, &self.peer.label);
        if is_stand_in {
            tracing::warn!(
                "model `{model}` on {server} is a stand-in network: its results are not the real model's"
            );
        }
        for warning in &self.plan.warnings {
            tracing::warn!("model `{model}` on {server}: {}", printable(warning));
        }
        if let Some(reason) = &self.plan.no_index {
            tracing::info!("{server} gives no index of its models, which is not needed: {reason}");
        }
        if verbose {
            tracing::info!("{}", self.describe());
        }
    }

    /// The model's signature on this server.
    fn describe(&self) -> String {
        let plan = &self.plan;
        let mut lines = vec![format!(
            "model `{}` version {:?} on {}, at most {} entries a request",
            plan.model, plan.version, self.peer.label, plan.max_entries
        )];
        for (kind, tensors) in [("input", &plan.inputs), ("output", &plan.outputs)] {
            lines.extend(tensors.iter().map(|tensor| {
                let converter = tensor
                    .codec
                    .converter()
                    .map(|converter| format!(" through {}", converter.name()));
                let (name, dims) = (tensor.spec.name, tensor.spec.dims);
                format!(
                    "  {kind} `{name}`: {} {dims:?}{}",
                    tensor.datatype,
                    converter.unwrap_or_default()
                )
            }));
        }
        printable(&lines.join("\n"))
    }
}
