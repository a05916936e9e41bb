//! Lets the thread that opens the output run single events, on the thread that has the producer.

use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, spawn_blocking};

use crate::error::JobError;
use crate::read::{self, Events, Task, Work};
use crate::stage::{Answer, Answered, Stage, StageError};
use crate::workers;
use sonic_client::{BoxError, Cores};

/// Runs the next event, if there is one. An error is not that event's fault.
pub(crate) type Rerun<'a> = dyn FnMut(&mut Events) -> Result<Option<Redone>, JobError> + 'a;

pub(crate) struct Redone {
    pub(crate) place: String,
    /// The product as it would be written, or why the event is a bad one.
    pub(crate) answer: Result<Answered, BoxError>,
}

/// Runs `work` on a thread that may block, and meanwhile answers the events that it asks for.
pub(crate) async fn beside<T: Send + 'static>(
    stage: &dyn Stage,
    cores: Cores,
    work: impl FnOnce(&mut Rerun<'_>) -> T + Send + 'static,
) -> Result<T, JoinError> {
    let (sender, mut requests) = mpsc::unbounded_channel::<(Work, oneshot::Sender<Vec<Answer>>)>();
    let divide = stage.divide();
    let working = spawn_blocking(move || {
        work(&mut |events| {
            let task = read::next_task(events, &divide, &cores);
            let Some(Task { envelopes, work }) = task? else {
                return Ok(None);
            };
            let (reply, answers) = oneshot::channel();
            _ = sender.send((work, reply));
            let mut answers = answers.blocking_recv().into_iter().flatten();
            let (envelope, answer) =
                (envelopes.first().zip(answers.next())).ok_or(JobError::Interrupted)?;
            let place = envelope.spot.within(&events.inputs());
            let answer = match answer {
                Ok(answered) => (answered.product)
                    .map(|product| envelope.kept.beside(events.keep(), product))
                    .transpose()
                    .map_err(BoxError::from)
                    .map(|product| Answered {
                        product,
                        ..answered
                    }),
                Err(StageError::BadEvent(error)) => Err(error.into()),
                Err(error) => {
                    let source = error.into();
                    return Err(JobError::At { place, source });
                }
            };
            Ok(Some(Redone { place, answer }))
        })
    });
    while let Some((work, reply)) = requests.recv().await {
        _ = reply.send(workers::answer(stage, work, None).await);
    }
    working.await
}
