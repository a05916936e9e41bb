//! Finds the first server for a model, whose answers the rest of the job must match.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::route::{Origin, Route};
use super::session::ask;
use super::{History, Router, backoff};
use crate::check::{Offer, Target};
use crate::client::Shared;
use crate::{Attempt, Cause, Error, FallbackPolicy, Result};

impl Router {
    /// Returns once one server has passed the check. Must be polled on the client's runtime.
    pub(crate) async fn start(shared: Arc<Shared>, target: Target) -> Result<Arc<Self>> {
        let router = Arc::new(Self::new(shared, target));
        let (shared, model) = (&router.shared, &router.target.name);
        let settings = &shared.settings;
        let policy = settings
            .fallback
            .as_ref()
            .map_or(FallbackPolicy::Never, |_| settings.fallback_policy);
        *router.routes.lock() = router.initial_routes(policy)?;

        let mut history = History::default();
        loop {
            let Err(attempts) = router.check_in_turn(policy).await else {
                break;
            };
            history.record(attempts, model, router.servers(), settings)?;
            router.warn_of_failures();
            shared.stats.lock().retries += 1;
            let pause = backoff(history.tries(), settings.max_backoff, fastrand::f64());
            shared.executor.sleep(pause).await;
        }
        router.warn_of_failures();
        router.start_due_checks(&mut router.routes.lock());
        Ok(router)
    }

    fn warn_of_failures(&self) {
        for route in self.routes.lock().iter_mut() {
            route.warn(&self.target.name);
        }
    }

    fn initial_routes(&self, policy: FallbackPolicy) -> Result<Vec<Route>> {
        let settings = &self.shared.settings;
        if self.shared.peers.is_empty() {
            if settings.fallback.is_none() {
                return Err(no_server(&self.target.name));
            }
            tracing::info!(
                "no server is set, so model `{}` runs on the local fallback",
                self.target.name
            );
            return Ok(vec![Route::new(Origin::Fallback, false)]);
        }
        let listed = self.shared.peers.iter().map(|peer| {
            let preferred = settings
                .preferred_server
                .as_deref()
                .is_some_and(|name| peer.endpoint.is_called(name));
            Route::new(Origin::Listed(Arc::clone(peer)), preferred)
        });
        let mut routes: Vec<_> = listed.collect();
        routes.sort_by_key(|route| !route.preferred);
        if policy == FallbackPolicy::TakeOver {
            routes.push(Route::new(Origin::Standby, false));
        }
        Ok(routes)
    }

    /// One at a time, so that the order of the list, not a race, settles the version.
    async fn check_in_turn(&self, policy: FallbackPolicy) -> Result<(), Vec<Attempt>> {
        let listed = self.shared.peers.len();
        let mut attempts = Vec::new();
        for index in 0..self.servers() {
            match self.check(index).await {
                Ok(()) => return Ok(()),
                Err(attempt) => attempts.push(attempt),
            }
            let missing = attempts
                .iter()
                .all(|attempt| attempt.cause == Cause::ModelNotFound);
            let is_listed = matches!(self.routes.lock()[index].origin, Origin::Listed(_));
            if is_listed && attempts.len() == listed && missing && policy != FallbackPolicy::Never {
                tracing::warn!(
                    "no server has model `{}`, so it runs on the local fallback",
                    self.target.name
                );
                *self.routes.lock() = vec![Route::new(Origin::Fallback, false)];
                return self
                    .check(0)
                    .await
                    .map_err(|attempt| [attempts, vec![attempt]].concat());
            }
        }
        Err(attempts)
    }
}

fn no_server(model: &str) -> Error {
    Error::Settings(format!(
        "there is no server for model `{model}`: add a server or a fallback"
    ))
}

/// What the first listed server that answers says about a model. Nothing is retried.
pub(crate) async fn first_offer(shared: &Shared, model: &str) -> Result<Offer> {
    let version = shared
        .settings
        .for_model(model)
        .version
        .filter(|version| !version.is_empty());
    let mut attempts = Vec::new();
    for peer in &shared.peers {
        let started = Instant::now();
        match ask(shared, peer, model, version.as_deref()).await {
            Ok((_, offer)) => return Ok(offer),
            Err(failure) => {
                attempts.push(failure.at(peer.label(), Duration::ZERO, started.elapsed()));
            }
        }
    }
    if attempts.is_empty() {
        return Err(no_server(model));
    }
    let model = model.to_owned();
    Err(crate::CallError { model, attempts }.into())
}
