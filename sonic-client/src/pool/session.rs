//! A connection on which a model has been checked.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::ceiling::Ceiling;
use super::lease::Outstanding;
use super::permits::Share;
use super::route::Role;
use super::scheduling::Scheduling;
use super::{Peer, Pool, Router};
use crate::check::{Inquiry, Plan, ServedModel, compare};
use crate::failure::{Failure, Fault, printable};
use crate::meters::RequestMeters;
use crate::transport::{Connection, Purpose, Stencil, Stub, Window};

pub(crate) struct Session {
    pub(crate) peer: Arc<Peer>,
    pub(crate) connection: Arc<Connection>,
    pub(crate) plan: Plan,
    pub(crate) stub: Stub,
    pub(crate) last_reply: Mutex<Option<KnownReply>>,
    pub(crate) ceiling: Ceiling,
    pub(crate) scheduling: Scheduling,
    /// Whether the server has answered an event in this session.
    pub(crate) has_served: AtomicBool,
    /// Whether the model leaves its inputs as they are, once one has been in shared memory.
    pub(crate) spares_inputs: OnceLock<bool>,
    pub(crate) meters: RequestMeters,
    pub(super) outstanding: Outstanding,
    pub(super) share: Share,
    /// The waits for requests that were abandoned, which end with the session.
    pub(super) abandoned: Mutex<JoinSet<()>>,
}

/// An inline reply that has passed the check.
pub(crate) struct KnownReply {
    pub(crate) entries: usize,
    pub(crate) named_version: Option<Arc<str>>,
    pub(crate) stencil: Stencil,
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
    let (setting, limit) = pool.check_limit();
    let mut used = None;
    let asking = Box::pin(async {
        let connection = used.insert(peer.connect(window).await?);
        let inquiry = Inquiry {
            connection,
            executor: &pool.executor,
            model,
            limit,
        };
        let served = inquiry.served_model(version, joined).await?;
        Ok((Arc::clone(connection), served))
    });
    match pool.within((setting, limit), asking).await {
        Ok(answered) => {
            peer.has_answered.store(true, Ordering::Relaxed);
            Ok(answered)
        }
        Err(failure) => Err(peer.explain(failure, used.as_deref()).await),
    }
}

impl Router {
    /// Must be polled on the client's runtime.
    pub(super) async fn open(
        &self,
        peer: &Arc<Peer>,
        role: &Role,
        mut joined: bool,
    ) -> Result<Session, Failure> {
        loop {
            let version = self.pinned_version();
            let (session, served) = self.find(peer, version.as_deref(), joined).await?;
            if self.agree(&served, &session.plan, role)? {
                return Ok(session);
            }
            joined = true;
        }
    }

    /// To follow the latest version is to use the highest that matches.
    pub(super) async fn find(
        &self,
        peer: &Arc<Peer>,
        version: Option<&str>,
        joined: bool,
    ) -> Result<(Session, ServedModel), Failure> {
        let (pool, target) = (&self.pool, &self.target);
        let (model, registry) = (&target.name, &pool.settings.registry);
        let window = if target.signature.decoupled {
            Window::Narrow
        } else {
            Window::Wide
        };
        let (connection, mut served) = ask(pool, peer, model, version, window, joined).await?;
        let mismatch = match compare(target, &mut served, registry) {
            Ok(plan) => return Ok((self.session(peer, connection, plan, &served)?, served)),
            Err(mismatch) if version.is_none() && target.version.may_be_earlier() => mismatch,
            Err(mismatch) => return Err(mismatch),
        };
        for earlier in served.earlier_versions() {
            let (connection, mut other) =
                ask(pool, peer, model, Some(earlier), window, true).await?;
            if let Ok(mut plan) = compare(target, &mut other, registry) {
                let (highest, reason) = (served.version.unwrap_or_default(), mismatch.message);
                let warning = format!("version {highest} is passed over, as {reason}");
                plan.warnings.push(warning);
                return Ok((self.session(peer, connection, plan, &other)?, other));
            }
        }
        Err(mismatch)
    }

    fn session(
        &self,
        peer: &Arc<Peer>,
        connection: Arc<Connection>,
        plan: Plan,
        served: &ServedModel,
    ) -> Result<Session, Failure> {
        let (target, settings) = (&self.target, &self.pool.settings);
        let purpose = Purpose {
            model: &plan.model,
            version: &plan.version,
            server: &served.server.clone().unwrap_or_default(),
            is_decoupled: plan.decoupled,
            timeout: target.timeout,
            compression: settings.compression,
            max_request_bytes: settings.max_request_bytes,
            max_reply_bytes: settings.max_reply_bytes,
        };
        let stub = Stub::new(&connection, purpose)?;
        let inputs = plan
            .inputs
            .iter()
            .filter(|own| !stub.carries(own.datatype, true));
        let outputs = plan
            .outputs
            .iter()
            .filter(|own| !stub.carries(own.datatype, false));
        if let Some(tensor) = inputs.chain(outputs).next() {
            let (name, datatype) = (tensor.spec.name, tensor.datatype);
            let why = match &served.server {
                Ok(_) => "this server takes only JSON".to_owned(),
                Err(why) => format!(
                    "JSON may change it, and `/v2` does not say what else the server takes: {why}"
                ),
            };
            let problem = format!("tensor `{name}` is {datatype}, but {why}");
            return Err(Failure::new(Fault::Unsupported, problem));
        }
        Ok(Session {
            peer: Arc::clone(peer),
            stub,
            connection,
            plan,
            last_reply: Mutex::default(),
            ceiling: Ceiling::default(),
            scheduling: Scheduling::new(served.config.as_ref().ok()),
            has_served: AtomicBool::new(false),
            spares_inputs: OnceLock::new(),
            meters: RequestMeters::new(&target.name, &peer.label),
            outstanding: Outstanding::default(),
            share: peer.permits.share(&target.name, target.max_in_flight),
            abandoned: Mutex::default(),
        })
    }
}

impl Session {
    /// The version that requests name, which is `None` if the server lists no versions.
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
            for tensor in tensors {
                let (name, datatype, dims) = (tensor.spec.name, tensor.datatype, tensor.spec.dims);
                let through = match tensor.codec.converter() {
                    Some(converter) => format!(" through {}", converter.name()),
                    None => String::new(),
                };
                lines.push(format!("  {kind} `{name}`: {datatype} {dims:?}{through}"));
            }
        }
        printable(&lines.join("\n"))
    }
}
