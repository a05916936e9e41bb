//! The state of one model on one server.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::{Peer, Session, backoff};
use crate::{Attempt, Cause};

/// How often a server that would say the same again is asked, while others do the work.
const SLOW_RECHECK: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub(super) enum Origin {
    Listed(Arc<Peer>),
    /// The fallback as the model's only server.
    Fallback,
    /// The fallback, while every listed server is down.
    Standby,
}

impl Origin {
    pub(super) fn label(&self) -> &str {
        match self {
            Self::Listed(peer) => peer.label(),
            Self::Fallback | Self::Standby => crate::client::FALLBACK_LABEL,
        }
    }
}

pub(super) enum State {
    Ready(Arc<Session>),
    Checking,
    Idle { check_at: Instant },
}

pub(super) struct Route {
    pub(super) origin: Origin,
    pub(super) preferred: bool,
    pub(super) state: State,
    /// Why it is not in use, if it has failed since it was last ready.
    pub(super) failure: Option<Attempt>,
    /// Counts finished checks, so that a caller can tell a fresh verdict from an old one.
    pub(super) checks: u64,
    /// Failures since it last answered a request.
    streak: u32,
    has_been_ready: bool,
    warned: Option<Cause>,
}

impl Route {
    pub(super) fn new(origin: Origin, preferred: bool) -> Self {
        Self {
            origin,
            preferred,
            state: State::Idle {
                check_at: Instant::now(),
            },
            failure: None,
            checks: 0,
            streak: 0,
            has_been_ready: false,
            warned: None,
        }
    }

    pub(super) fn is_standby(&self) -> bool {
        matches!(self.origin, Origin::Standby)
    }

    /// The session, unless its connection has closed, in which case a check is due.
    pub(super) fn session(&mut self) -> Option<&Arc<Session>> {
        if matches!(&self.state, State::Ready(session) if session.connection.is_closed()) {
            self.state = State::Idle {
                check_at: Instant::now(),
            };
        }
        match &self.state {
            State::Ready(session) => Some(session),
            _ => None,
        }
    }

    pub(super) fn uses(&self, session: &Arc<Session>) -> bool {
        matches!(&self.state, State::Ready(current) if Arc::ptr_eq(current, session))
    }

    /// Puts a checked session to use, and tells whether it is the route's first.
    pub(super) fn set_ready(&mut self, session: Arc<Session>) -> bool {
        self.state = State::Ready(session);
        self.failure = None;
        !std::mem::replace(&mut self.has_been_ready, true)
    }

    pub(super) fn answered(&mut self, model: &str) {
        self.streak = 0;
        if self.warned.take().is_some() {
            tracing::info!(
                "model `{model}` is being served by {} again",
                self.origin.label()
            );
        }
    }

    /// A server that has had the model and now lacks it is most likely still loading it.
    pub(super) fn reinterpret(&self, cause: Cause) -> Cause {
        match cause {
            Cause::ModelNotFound if self.has_been_ready => Cause::Unavailable,
            cause => cause,
        }
    }

    /// Takes the route out of use until a check passes.
    pub(super) fn set_down(&mut self, attempt: Attempt, max_backoff: Duration) {
        self.streak = self.streak.saturating_add(1);
        let pause = match attempt.cause {
            cause if cause.is_lasting() => SLOW_RECHECK,
            _ => backoff(self.streak, max_backoff, fastrand::f64()),
        };
        self.state = State::Idle {
            check_at: Instant::now() + pause,
        };
        self.failure = Some(attempt);
    }

    /// Says why the route is down, once for each cause in an outage.
    pub(super) fn warn(&mut self, model: &str) {
        if let Some(Attempt {
            server,
            cause,
            message,
            ..
        }) = &self.failure
            && self.warned.replace(*cause) != Some(*cause)
        {
            let which = if self.preferred {
                "the preferred server "
            } else {
                ""
            };
            tracing::warn!("model `{model}` cannot use {which}{server} for now: {message}");
        }
    }
}
