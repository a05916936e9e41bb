//! A connection on which a model has been checked.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use bytes::Bytes;
use parking_lot::Mutex;

use super::Peer;
use crate::Cause;
use crate::check::{Offer, Plan, Target, compare, discover};
use crate::client::Shared;
use crate::failure::{BROKEN, Failure, printable};
use crate::transport::Connection;

pub(crate) struct Session {
    pub(crate) peer: Arc<Peer>,
    pub(crate) connection: Arc<Connection>,
    pub(crate) plan: Plan,
    /// The last request's number of entries, and its encoded header.
    pub(crate) last_header: Mutex<(usize, Bytes)>,
}

/// What the first server settled for the whole job.
pub(super) struct Pin(Mutex<Pinned>);

struct Pinned {
    version: Option<String>,
    stand_in: Option<bool>,
}

impl Pin {
    pub(super) fn new(version: Option<String>) -> Self {
        Self(Mutex::new(Pinned {
            version,
            stand_in: None,
        }))
    }

    pub(super) fn version(&self) -> Option<String> {
        self.0.lock().version.clone()
    }

    pub(super) fn is_stand_in(&self) -> bool {
        self.0.lock().stand_in == Some(true)
    }

    /// Pins what is still open, or refuses an offer that differs. `takes_over` is whether the
    /// server would replace others, whose network is taken to be real until one has been seen.
    fn agree(&self, offer: &Offer, takes_over: bool) -> Result<(), Failure> {
        let mut pinned = self.0.lock();
        let stand_in = offer.is_stand_in();
        if pinned.stand_in.unwrap_or(stand_in && !takes_over) != stand_in {
            let message = if stand_in {
                "it has only a stand-in network, which never takes over from a real one"
            } else {
                "it has a real network, but the job started on a stand-in"
            };
            return Err(Failure::new(Cause::Mismatch, message));
        }
        if pinned.version.is_some() && pinned.version != offer.version {
            let message = "another server settled the version while this one was being checked";
            return Err(Failure::new(Cause::Unavailable, message));
        }
        pinned.stand_in = Some(stand_in);
        pinned.version.clone_from(&offer.version);
        Ok(())
    }
}

/// Connects to `peer` and asks about a model, within the deadline for that.
pub(super) async fn ask(
    shared: &Shared,
    peer: &Peer,
    model: &str,
    version: Option<&str>,
) -> Result<(Arc<Connection>, Offer), Failure> {
    let settings = &shared.settings;
    let limits = [
        ("timeout", settings.timeout),
        ("connect_timeout", settings.connect_timeout),
    ];
    let set = limits.into_iter().filter(|(_, limit)| !limit.is_zero());
    let (setting, limit) = set.min_by_key(|&(_, limit)| limit).unwrap_or_default();

    let mut used = None;
    let asking = async {
        let connection = used.insert(peer.connect().await?);
        Ok((
            Arc::clone(connection),
            discover(connection, model, version).await?,
        ))
    };
    let result = shared.executor.within(limit, asking).await;
    let mut result = result.unwrap_or_else(|| Err(Failure::timed_out(setting, limit)));
    // A token file that is being rewritten, or the TLS alert of a proxy that restarts.
    if let (Err(failure), None) = (&mut result, &used)
        && failure.cause == Cause::Denied
        && peer.has_answered.load(Ordering::Relaxed)
    {
        failure.cause = Cause::Unavailable;
    }
    if let (Err(failure), Some(connection)) = (&mut result, used) {
        blame(peer, &connection, failure);
        if !peer.has_answered.load(Ordering::Relaxed) && failure.message.starts_with(BROKEN) {
            failure.message.push_str(peer.endpoint.first_contact_hint());
        }
    }
    peer.has_answered
        .fetch_or(result.is_ok(), Ordering::Relaxed);
    result
}

/// Drops the connection if it may be the cause of `failure`.
pub(super) fn blame(peer: &Peer, connection: &Connection, failure: &mut Failure) {
    if matches!(
        failure.cause,
        Cause::Unreachable | Cause::TimedOut | Cause::Denied
    ) {
        connection.retire();
    }
    if failure.cause == Cause::Denied && connection.has_stale_credentials(&peer.endpoint) {
        failure.cause = Cause::Unavailable;
        failure.misdelivered = true;
    }
}

impl Session {
    /// Must be polled on the client's runtime.
    pub(super) async fn open(
        shared: &Shared,
        peer: Arc<Peer>,
        target: &Target,
        pin: &Pin,
        takes_over: bool,
    ) -> Result<Self, Failure> {
        let (connection, offer) =
            ask(shared, &peer, &target.name, pin.version().as_deref()).await?;
        let plan = compare(target, &offer, &shared.settings.registry)?;
        pin.agree(&offer, takes_over)?;
        Ok(Self {
            peer,
            connection,
            plan,
            last_header: Mutex::default(),
        })
    }

    /// The model's signature on this server, for the `verbose` setting.
    pub(super) fn describe(&self) -> String {
        let plan = &self.plan;
        let mut lines = vec![format!(
            "model `{}` version {:?} on {}, at most {} entries a request",
            plan.model,
            plan.version,
            self.peer.label(),
            plan.max_entries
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
