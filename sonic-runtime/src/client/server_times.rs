//! The servers' own queue and compute times, for the `verbose` setting.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sonic_proto::inference::{InferStatistics, ModelStatisticsRequest, StatisticDuration};

use crate::executor::Executor;
use crate::pool::{Peer, Session};

/// These figures are a nicety, and may not hold up a job.
const PATIENCE: Duration = Duration::from_secs(2);

/// By server and model.
#[derive(Default)]
pub(super) struct ServerTimes(Mutex<BTreeMap<(String, String), Watched>>);

struct Watched {
    peer: Arc<Peer>,
    request: ModelStatisticsRequest,
    before: InferStatistics,
}

impl ServerTimes {
    pub(super) async fn watch(&self, session: &Session, executor: &Executor) {
        let peer = Arc::clone(&session.peer);
        let request = ModelStatisticsRequest {
            name: session.plan.model.clone(),
            version: session.plan.version.clone(),
        };
        if let Some(before) = fetch(&peer, request.clone(), executor).await {
            let key = (peer.label().to_owned(), request.name.clone());
            self.0.lock().insert(
                key,
                Watched {
                    peer,
                    request,
                    before,
                },
            );
        }
    }

    pub(super) async fn log(&self, executor: &Executor) {
        let watched = std::mem::take(&mut *self.0.lock());
        for (
            (server, model),
            Watched {
                peer,
                request,
                before,
            },
        ) in watched
        {
            let Some(after) = fetch(&peer, request, executor).await else {
                continue;
            };
            let (requests, _) = difference(before.success, after.success);
            let mean =
                |before, after| Duration::from_nanos(difference(before, after).1 / requests.max(1));
            tracing::info!(
                "{server} answered {requests} requests for model `{model}` from all its clients: \
                 on average {:.1?} in its queue and {:.1?} computing",
                mean(before.queue, after.queue),
                mean(before.compute_infer, after.compute_infer),
            );
        }
    }
}

/// In count, and in nanoseconds.
fn difference(before: Option<StatisticDuration>, after: Option<StatisticDuration>) -> (u64, u64) {
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    (
        after.count.saturating_sub(before.count),
        after.ns.saturating_sub(before.ns),
    )
}

async fn fetch(
    peer: &Peer,
    request: ModelStatisticsRequest,
    executor: &Executor,
) -> Option<InferStatistics> {
    let mut stubs = peer.open_connection()?.stubs();
    let reply = executor
        .within(PATIENCE, stubs.model_statistics(request))
        .await?
        .ok()?;
    Some(
        reply
            .into_inner()
            .model_stats
            .pop()?
            .inference_stats
            .unwrap_or_default(),
    )
}
