//! Finds the first server for a model, whose answers the rest of the job must match.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::route::{Role, Route};
use super::session::ask;
use super::{Pool, Router};
use crate::check::{ServedModel, Target, Version};
use crate::retry::{Next, Record, Rules, Setback};
use crate::transport::Window;
use crate::{CallError, Cause, Error, FallbackPolicy, Result};

/// How long the order of the list decides which server is first. After it, the quickest does.
const HEAD_START: Duration = Duration::from_millis(500);

impl Router {
    /// Returns once one server has passed the check. Must be polled on the client's runtime.
    pub(crate) async fn start(pool: Arc<Pool>, target: Target) -> Result<Arc<Self>> {
        let router = Arc::new(Self::new(pool, target));
        let (pool, model) = (&router.pool, &router.target.name);
        router.add_first_routes()?;
        let mut unused_policy = if pool.listings.is_empty() {
            FallbackPolicy::Never
        } else {
            pool.settings.effective_fallback_policy()
        };

        let mut record = Record::new(Rules::new(&pool.settings));
        let mut checks_before = 0;
        // Why the listed servers were given up, if they were.
        let mut missing = Vec::new();
        while let Err(reasons) = router.await_first_server(checks_before).await {
            let lacks_it = |reason: &Setback| reason.attempt.cause == Cause::ModelNotFound;
            if unused_policy != FallbackPolicy::Never && reasons.iter().all(lacks_it) {
                router.table.lock().routes = vec![Route::new(Role::Substitute, false)];
                (unused_policy, missing) = (FallbackPolicy::Never, reasons);
                continue;
            }
            if router.add_standby(&mut unused_policy) {
                continue;
            }
            match record.found_no_server([missing.clone(), reasons].concat()) {
                Next::Retry(_) => pool.stats.lock().retries += 1,
                last => return Err(record.error(model, last).into()),
            }
            checks_before = router.release_warnings();
        }

        if !missing.is_empty() {
            tracing::warn!("no server has model `{model}`, so it runs on the local fallback");
        }
        router.add_standby(&mut unused_policy);
        router.release_warnings();
        let mut table = router.table.lock();
        table.in_turn_until = None;
        router.start_due_checks(&mut table, Instant::now());
        drop(table);
        Ok(router)
    }

    /// Contacts no server. The first call does, and waits for one as after an outage.
    pub(crate) fn lazy(pool: Arc<Pool>, target: Target) -> Result<Arc<Self>> {
        let router = Self::new(pool, target);
        router.add_first_routes()?;
        if !router.pool.listings.is_empty() {
            router.add_standby(&mut router.pool.settings.effective_fallback_policy());
        }
        router.release_warnings();
        router.table.lock().in_turn_until = None;
        Ok(Arc::new(router))
    }

    fn add_first_routes(&self) -> Result<()> {
        let (pool, model, now) = (&self.pool, &self.target.name, Instant::now());
        let mut table = self.table.lock();
        table.holds_warnings = true;
        table.in_turn_until = Some(now + HEAD_START);
        let interval = pool.settings.resolve_interval;
        if !interval.is_zero() && pool.listings.iter().any(super::Listing::is_a_name) {
            table.resolve_at = now.checked_add(interval);
        }
        for (index, listing) in pool.listings.iter().enumerate() {
            let route = |peer| Route::new(Role::Listed(index, peer), listing.preferred);
            table.routes.extend(listing.peers().into_iter().map(route));
        }
        if table.routes.is_empty() {
            if pool.settings.fallback.is_none() {
                return Err(no_server(model));
            }
            tracing::info!("no server is set, so model `{model}` runs on the local fallback");
            table.routes.push(Route::new(Role::Fallback, false));
        }
        Ok(())
    }

    /// Has the fallback stand by if the policy asks for that, and tells whether it did.
    fn add_standby(&self, unused_policy: &mut FallbackPolicy) -> bool {
        let wanted = *unused_policy == FallbackPolicy::TakeOver;
        if wanted {
            *unused_policy = FallbackPolicy::Never;
            let standby = Route::new(Role::Standby, false);
            self.table.lock().routes.push(standby);
        }
        wanted
    }

    /// Warns of the failures so far, and gives the number of checks that they are from.
    fn release_warnings(&self) -> u64 {
        let mut table = self.table.lock();
        table.holds_warnings = false;
        for index in 0..table.routes.len() {
            table.warn(index, &self.target.name);
        }
        table.checks
    }

    async fn await_first_server(self: &Arc<Self>, checks_before: u64) -> Result<(), Vec<Setback>> {
        loop {
            let mut changed = pin!(self.changed.notified());
            changed.as_mut().enable();
            let longest = {
                let mut table = self.table.lock();
                if table.sessions().next().is_some() {
                    return Ok(());
                }
                self.await_checks(&mut table, checks_before, Instant::now())?
            };
            self.pool.executor.within(longest, changed).await;
        }
    }
}

fn no_server(model: &str) -> Error {
    Error::Settings(format!(
        "there is no server for model `{model}`: add a server or a fallback"
    ))
}

/// What the first listed server that answers says about a model. Nothing is retried.
pub(crate) async fn first_served(pool: &Pool, model: &str) -> Result<ServedModel> {
    let version = pool.settings.for_model(model).version;
    let version = Version::parse(version.as_deref()).map_err(Error::Settings)?;
    let mut attempts = Vec::new();
    for listing in &pool.listings {
        let started = Instant::now();
        if let Err(failure) = listing.resolve(pool, Duration::MAX).await {
            attempts.push(failure.at(listing.label(), started.elapsed()));
            continue;
        }
        for peer in listing.peers() {
            let started = Instant::now();
            match ask(pool, &peer, model, version.name(), Window::Wide, false).await {
                Ok((_, served)) => return Ok(served),
                Err(failure) => attempts.push(failure.at(&peer.label, started.elapsed())),
            }
        }
    }
    if attempts.is_empty() {
        return Err(no_server(model));
    }
    Err(CallError::new(model, attempts).into())
}
