//! The servers' own queue and compute times, for the `verbose` setting.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use sonic_proto::inference::{InferStatistics, ModelStatisticsRequest, StatisticDuration};

use super::{Peer, Session};
use crate::executor::Executor;

/// The servers' times are a nicety, and may not hold up a job.
const PATIENCE: Duration = Duration::from_secs(2);

/// The statistics at the start, by server and model. `None` is for a server that gives none.
#[derive(Default)]
pub(super) struct ServerTimes(Mutex<BTreeMap<(String, String), Option<Watched>>>);

/// A server, how to ask it for a model's statistics, and what they were at the start.
type Watched = (Arc<Peer>, ModelStatisticsRequest, InferStatistics);

impl ServerTimes {
    pub(super) async fn watch(&self, session: &Session, executor: &Executor) {
        let peer = Arc::clone(&session.peer);
        let request = ModelStatisticsRequest {
            name: session.plan.model.clone(),
            version: session.plan.version.clone(),
        };
        let key = (peer.label.clone(), request.name.clone());
        match fetch(&peer, &request, executor).await {
            Ok(before) => _ = self.0.lock().insert(key, Some((peer, request, before))),
            Err(reason) => {
                if !matches!(self.0.lock().insert(key, None), Some(None)) {
                    tracing::info!("{} gives no queue and compute times: {reason}", peer.label);
                }
            }
        }
    }

    pub(super) async fn log(&self, executor: &Executor) {
        let all = std::mem::take(&mut *self.0.lock());
        for (peer, request, before) in all.into_values().flatten() {
            let Ok(after) = fetch(&peer, &request, executor).await else {
                continue;
            };
            let (server, model) = (&peer.label, &request.name);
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

/// The growth in count, and in nanoseconds.
fn difference(before: Option<StatisticDuration>, after: Option<StatisticDuration>) -> (u64, u64) {
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let count = after.count.saturating_sub(before.count);
    (count, after.ns.saturating_sub(before.ns))
}

async fn fetch(
    peer: &Peer,
    request: &ModelStatisticsRequest,
    executor: &Executor,
) -> Result<InferStatistics, String> {
    let reply = executor.within(PATIENCE, peer.call(request)).await;
    let reply = reply.ok_or("it does not answer")?;
    let model = reply.map_err(|failure| failure.message)?.model_stats.pop();
    let model = model.ok_or("it lists none")?;
    Ok(model.inference_stats.unwrap_or_default())
}
