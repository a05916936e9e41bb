//! The state of one model on one server.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::time::Instant;

use super::health::{Health, Outages};
use super::latency::Pace;
use super::{FALLBACK_LABEL, Peer, Session};
use crate::retry::Setback;

/// Why a server is among a model's routes.
#[derive(Clone)]
pub(super) enum Role {
    /// A server of the settings, with the index of its listing.
    Listed(usize, Arc<Peer>),
    /// The fallback, since no server is listed.
    Fallback,
    /// The fallback, since no listed server has the model.
    Substitute,
    /// The fallback, while every listed server is down.
    Standby,
}

impl Role {
    pub(super) fn label(&self) -> &str {
        match self {
            Self::Listed(_, peer) => &peer.label,
            Self::Fallback | Self::Substitute | Self::Standby => FALLBACK_LABEL,
        }
    }

    pub(super) fn listing(&self) -> Option<usize> {
        match self {
            Self::Listed(listing, _) => Some(*listing),
            _ => None,
        }
    }
}

pub(super) enum State {
    InUse(Arc<Session>),
    /// The server has passed the check, but is only a last resort until it answers a probe.
    OnProbation(Arc<Session>),
    Checking,
    Out,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Probe {
    NotNeeded,
    Due,
    Out,
}

pub(super) struct Route {
    /// A number that is unique within the process.
    pub(super) id: u64,
    pub(super) role: Role,
    pub(super) preferred: bool,
    pub(super) state: State,
    pub(super) probe: Probe,
    pub(super) health: Health,
    pub(super) pace: Pace,
    /// Why the route is not in use, if it has failed since it last was.
    pub(super) setback: Option<Setback>,
    /// The number of the route's last check among all the router's, or 0.
    pub(super) last_check: u64,
    /// Whether the server has ever passed a check, or a server of the same name had when it appeared.
    pub(super) joined: bool,
    /// Whether the user has been told what the route's check found.
    pub(super) announced: bool,
    outages: Outages,
}

impl Route {
    pub(super) fn new(role: Role, preferred: bool) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            role,
            preferred,
            state: State::Out,
            probe: Probe::NotNeeded,
            health: Health::new(Instant::now()),
            pace: Pace::new(),
            setback: None,
            last_check: 0,
            joined: false,
            announced: false,
            outages: Outages::default(),
        }
    }

    pub(super) fn is_standby(&self) -> bool {
        matches!(self.role, Role::Standby)
    }

    pub(super) fn is_on_probation(&self) -> bool {
        matches!(self.state, State::OnProbation(_))
    }

    /// Whether the route is in use, and not merely standing by.
    pub(super) fn is_regular(&self) -> bool {
        matches!(self.state, State::InUse(_)) && !self.is_standby()
    }

    /// Whether the route is out of use for a fault that waiting is unlikely to cure.
    pub(super) fn is_hopeless(&self) -> bool {
        self.setback.as_ref().is_some_and(|last| last.hopeless)
    }

    pub(super) fn session(&self) -> Option<&Arc<Session>> {
        match &self.state {
            State::InUse(session) | State::OnProbation(session) => Some(session),
            State::Checking | State::Out => None,
        }
    }

    /// Lets go of a session whose connection has closed, which makes a check due.
    pub(super) fn drop_closed_session(&mut self) {
        if (self.session()).is_some_and(|session| session.connection.is_closed()) {
            (self.state, self.probe) = (State::Out, Probe::NotNeeded);
        }
    }

    /// Puts the route's session to use, because it has answered an event or a probe.
    pub(super) fn admit(&mut self, model: &str, now: Instant) {
        if let State::OnProbation(session) = &self.state {
            self.state = State::InUse(Arc::clone(session));
            (self.setback, self.probe) = (None, Probe::NotNeeded);
        }
        if self.outages.recovered(now) {
            let server = self.role.label();
            tracing::info!("model `{model}` is being served by {server} again");
        }
    }

    /// Says why the route is out of use, unless that is old news.
    pub(super) fn warn(&mut self, model: &str) {
        if let Some(Setback { attempt, hopeless }) = &self.setback
            && self.outages.failed(*hopeless, Instant::now())
        {
            let which = if self.preferred {
                "the preferred server "
            } else {
                ""
            };
            let (server, message) = (&attempt.server, &attempt.message);
            tracing::warn!("model `{model}` cannot use {which}{server} for now: {message}");
        }
    }
}
