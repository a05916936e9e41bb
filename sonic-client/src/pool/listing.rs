//! An entry of the `servers` setting, and the servers that its name stands for.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::permits::{Models, Permits};
use super::{Peer, Pool};
use crate::failure::{Failure, Fault};
use crate::transport::Endpoint;
use crate::{Result, Server, Settings};

pub(super) struct Listing {
    pub(super) preferred: bool,
    endpoint: Arc<Endpoint>,
    /// There is always a peer: a name that has not been resolved yet has one peer with no address.
    peers: Mutex<Vec<Arc<Peer>>>,
    /// When the last lookup began. Models take turns, so that they share its result.
    looked_up: tokio::sync::Mutex<Option<Instant>>,
}

impl Listing {
    pub(super) fn new(server: &Server, settings: &Settings, models: &Arc<Models>) -> Result<Self> {
        let endpoint = Arc::new(Endpoint::new(server)?);
        let addresses = Vec::from_iter(literal_address(&endpoint));
        let permits = Permits::new(settings.max_in_flight, models);
        let peer = Peer::new(endpoint.clone(), endpoint.label.clone(), addresses, permits);
        let preferred = settings.preferred_server.as_deref();
        Ok(Self {
            preferred: preferred.is_some_and(|name| server.is_called(name)),
            endpoint,
            peers: Mutex::new(vec![Arc::new(peer)]),
            looked_up: tokio::sync::Mutex::default(),
        })
    }

    pub(super) fn label(&self) -> &str {
        &self.endpoint.label
    }

    /// A label leaves out a path that looks like a token.
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        (self.label(), &self.endpoint.path) == (other.label(), &other.endpoint.path)
    }

    pub(super) fn is_a_name(&self) -> bool {
        literal_address(&self.endpoint).is_none()
    }

    pub(super) fn peers(&self) -> Vec<Arc<Peer>> {
        self.peers.lock().clone()
    }

    /// Looks the name up, unless that was done within `max_age`. A failure leaves the peers as they
    /// were. Must be polled on the client's runtime.
    pub(super) async fn resolve(&self, pool: &Pool, max_age: Duration) -> Result<(), Failure> {
        let mut looked_up = self.looked_up.lock().await;
        let known = !self.peers.lock()[0].addresses.is_empty();
        if known && (!self.is_a_name() || looked_up.is_some_and(|at| at.elapsed() < max_age)) {
            return Ok(());
        }
        *looked_up = Some(Instant::now());

        let (host, port) = self.endpoint.host_and_port();
        let failed = |reason: &dyn std::fmt::Display| {
            let problem = format!("cannot look up `{host}`: {reason}");
            Failure::new(Fault::Disconnected, problem)
        };
        let (resolver, name) = (pool.settings.resolver.clone(), host.to_owned());
        let found = tokio::task::spawn_blocking(move || (resolver.0)(&name, port))
            .await
            .map_err(|panic| failed(&panic))?
            .map_err(|error| failed(&error))?;
        if found.is_empty() {
            return Err(failed(&"it has no address"));
        }
        self.replace_peers(pool, group_by_server(found));
        Ok(())
    }

    fn replace_peers(&self, pool: &Pool, servers: Vec<Vec<SocketAddr>>) {
        let mut peers = self.peers.lock();
        let mut former = std::mem::take(&mut *peers);
        let several = servers.len() > 1;
        for addresses in servers {
            let same = |peer: &Arc<Peer>| peer.addresses.first() == addresses.first();
            peers.push(if let Some(index) = former.iter().position(same) {
                former.swap_remove(index)
            } else {
                let label = if several {
                    format!("{} at {}", self.label(), addresses[0])
                } else {
                    self.label().to_owned()
                };
                let permits = Permits::new(pool.settings.max_in_flight, &pool.models);
                Arc::new(Peer::new(self.endpoint.clone(), label, addresses, permits))
            });
        }
        for gone in former {
            gone.stop_sharing_memory(&pool.executor);
        }
    }
}

fn literal_address(endpoint: &Endpoint) -> Option<SocketAddr> {
    let (host, port) = endpoint.host_and_port();
    Some((host.parse::<IpAddr>().ok()?, port).into())
}

/// The addresses of each server. A host with both IPv4 and IPv6 is one server, so the two families
/// are paired off, and the one that the resolver put first is tried first.
fn group_by_server(found: Vec<SocketAddr>) -> Vec<Vec<SocketAddr>> {
    let first_is_ipv4 = found.first().is_some_and(SocketAddr::is_ipv4);
    let (first, second): (Vec<_>, Vec<_>) =
        (found.into_iter()).partition(|address| address.is_ipv4() == first_is_ipv4);
    let families = [first, second].map(|mut family| {
        family.sort_unstable();
        family.dedup();
        family
    });
    let servers = families[0].len().max(families[1].len());
    let addresses = |index| families.iter().filter_map(move |family| family.get(index));
    (0..servers)
        .map(|index| addresses(index).copied().collect())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_address_is_a_server_but_the_two_families_of_a_host_are_one() {
        let parse = |addresses: &[&str]| addresses.iter().map(|a| a.parse().unwrap()).collect();
        for (found, servers) in [
            (
                &["10.0.0.2:1", "10.0.0.1:1", "10.0.0.2:1"][..],
                &[&["10.0.0.1:1"][..], &["10.0.0.2:1"]][..],
            ),
            (&["[::1]:1", "127.0.0.1:1"], &[&["[::1]:1", "127.0.0.1:1"]]),
            (
                &["10.0.0.1:1", "[fd00::1]:1", "10.0.0.2:1"],
                &[&["10.0.0.1:1", "[fd00::1]:1"], &["10.0.0.2:1"]],
            ),
        ] {
            let expected: Vec<Vec<_>> = servers.iter().map(|own| parse(own)).collect();
            assert_eq!(group_by_server(parse(found)), expected);
        }
    }
}
