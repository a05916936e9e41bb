//! Has a server unregister the regions that are no longer used.

use std::time::Duration;

use futures_util::future::join_all;
use sonic_proto::inference::{
    SystemSharedMemoryStatusRequest, SystemSharedMemoryStatusResponse,
    SystemSharedMemoryUnregisterRequest, SystemSharedMemoryUnregisterResponse,
};

use super::Regions;
use crate::executor::Executor;
use crate::failure::{Failure, RegionTrouble};
use crate::region::segment;
use crate::transport::Connection;

/// Behind a balancer, each call reaches one of several servers. So many lists in a row have to be
/// free of our regions: the second number once there has been a sign of a balancer.
const CLEAN_LISTS: usize = 8;
const CLEAN_LISTS_BEHIND_A_BALANCER: usize = 64;

/// The most calls that are made at once for one region, in the hope that one finds its server.
const MOST_REPEATS: usize = 16;

const PAUSE: Duration = Duration::from_millis(20);

impl Regions {
    /// Unregisters all that is not in use. The caller sets the deadline.
    pub(crate) async fn release(&self, connection: &Connection, executor: &Executor) {
        self.clear();
        let _only_one = self.unregistering.lock().await;
        // The names stay until the end, so that another release knows that there is work left.
        let retired = self.retired();
        let mut strays = retired.clone();
        let mut repeats = 1;
        while !strays.is_empty() {
            let calls = strays
                .iter()
                .flat_map(|name| std::iter::repeat_n(name, repeats));
            let replies = join_all(calls.map(|name| unregister(connection, name))).await;
            let mut failures = replies.iter().filter_map(|reply| reply.as_ref().err());
            if failures.clone().any(Failure::is_the_connections) {
                return;
            }
            // Triton can find a region in use for a moment after its reply.
            if failures.any(is_in_use) {
                executor.sleep(PAUSE).await;
                continue;
            }
            if replies.iter().all(Result::is_err) {
                break;
            }
            let is_balanced = self.are_behind_a_balancer() || repeats > 1;
            strays = self.find_strays(connection, is_balanced).await;
            if repeats == MOST_REPEATS {
                executor.sleep(PAUSE).await;
            }
            repeats = MOST_REPEATS.min(2 * repeats);
        }
        let mut ledger = self.ledger.lock();
        ledger.retired.retain(|name, _| !retired.contains(name));
    }

    /// Regions of ours that a server lists although we are done with them.
    async fn find_strays(&self, connection: &Connection, is_balanced: bool) -> Vec<String> {
        let lists = if is_balanced {
            CLEAN_LISTS_BEHIND_A_BALANCER
        } else {
            CLEAN_LISTS
        };
        let lists = join_all((0..lists).map(|_| registered(connection))).await;
        let ledger = self.ledger.lock();
        let mut strays = lists.concat();
        strays.retain(|name| segment::is_of(self.owner, name) && !ledger.is_live(name));
        strays.sort_unstable();
        strays.dedup();
        strays
    }

    /// A killed client's regions would hold memory for as long as the server runs.
    pub(super) async fn retire_orphans(&self, connection: &Connection) {
        segment::remove_orphan_files();
        let names = registered(connection).await.into_iter();
        let orphans = names.filter(|name| segment::is_orphan(name));
        self.ledger
            .lock()
            .retired
            .extend(orphans.map(|name| (name, 0)));
    }

    pub(super) async fn unregister_retired(&self, connection: &Connection) {
        let calls = self.retired().into_iter().map(|name| async move {
            match unregister(connection, &name).await {
                Err(failure) if failure.is_the_connections() || is_in_use(&failure) => {}
                _ => _ = self.ledger.lock().retired.remove(&name),
            }
        });
        join_all(calls).await;
    }

    fn retired(&self) -> Vec<String> {
        self.ledger.lock().retired.keys().cloned().collect()
    }
}

fn is_in_use(failure: &Failure) -> bool {
    failure.region == Some(RegionTrouble::InUse)
}

/// The names of every client's regions, or none if the server does not say.
async fn registered(connection: &Connection) -> Vec<String> {
    let request = SystemSharedMemoryStatusRequest::default();
    let reply = connection.call("SystemSharedMemoryStatus", &request).await;
    let status: SystemSharedMemoryStatusResponse = reply.unwrap_or_default();
    status.regions.into_keys().collect()
}

async fn unregister(
    connection: &Connection,
    name: &str,
) -> Result<SystemSharedMemoryUnregisterResponse, Failure> {
    let request = SystemSharedMemoryUnregisterRequest {
        name: name.to_owned(),
    };
    connection
        .call("SystemSharedMemoryUnregister", &request)
        .await
}
