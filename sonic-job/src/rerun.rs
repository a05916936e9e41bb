//! Lets the thread that opens the output run single events, on the thread that has the producer.

use sonic_client::{BoxError, Cores};
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, spawn_blocking};

use crate::error::JobError;
use crate::read::{self, Divide, Events};
use crate::stage::{Answered, Answers, Stage, StageError};
use crate::workers::{self, Worker};

pub(crate) struct Rerun {
    worker: Worker,
    divide: Divide,
    pub(crate) cores: Cores,
}

pub(crate) struct Redone {
    pub(crate) place: String,
    /// The product as it would be written, or why the event is a bad one.
    pub(crate) answer: Result<Answered, BoxError>,
}

/// Runs `work` on a thread that may block, and meanwhile answers the events that it asks for.
pub(crate) async fn beside<T: Send + 'static>(
    stage: &dyn Stage,
    cores: &Cores,
    work: impl FnOnce(&Rerun) -> T + Send + 'static,
) -> Result<T, JoinError> {
    let (worker, requests) = mpsc::unbounded_channel();
    let rerun = Rerun {
        worker,
        divide: stage.divide(),
        cores: cores.clone(),
    };
    let working = spawn_blocking(move || work(&rerun));
    workers::serve(stage, requests).await;
    working.await
}

impl Rerun {
    /// Whether the stage answers several events at once.
    pub(crate) fn merges_events(&self) -> bool {
        self.divide.events_per_task > 1
    }

    /// Runs the next event, if there is one. An error is not that event's fault.
    pub(crate) fn next(&self, events: &mut Events) -> Result<Option<Redone>, JobError> {
        let Some(task) = read::next_task(events, &self.divide, &self.cores)? else {
            return Ok(None);
        };
        let (reply, answers) = oneshot::channel();
        _ = self.worker.send((task.work, None, reply));
        let answer = answers
            .blocking_recv()
            .into_iter()
            .flat_map(Answers::into_each)
            .next();
        let envelope = &task.envelopes.into_each()[0];
        let place = envelope.spot.within(&events.inputs());
        let as_written = |mut answered: Answered| {
            if let Some(product) = answered.product {
                answered.product = Some(envelope.kept.beside(events.keep(), product)?);
            }
            Ok(answered)
        };
        let answer = match answer.ok_or(JobError::Interrupted)? {
            Ok(answered) => as_written(answered),
            Err(StageError::BadEvent(error, _)) => Err((*error).into()),
            Err(error) => return Err(JobError::At(place, error.into())),
        };
        Ok(Some(Redone { place, answer }))
    }
}
