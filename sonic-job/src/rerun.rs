//! Lets the thread that opens the output run single events, on the thread that has the producer.

use serde::de::DeserializeOwned;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinError, spawn_blocking};

use crate::read::{self, Decoded, Sequence};
use crate::workers::{Answer, Answered};
use sonic_client::Cores;
use sonic_client::with_sources;

/// Runs the next event, if there is one. An error is not that event's fault.
pub(crate) type Rerun<'a> = dyn FnMut(&mut Sequence) -> Result<Option<Redone>, String> + 'a;

pub(crate) struct Redone {
    pub(crate) place: String,
    /// With the product as it would be written, or why it is a bad event.
    pub(crate) answer: Result<Answered, String>,
}

/// Runs `work` on a thread that may block, and meanwhile answers the events that it asks for.
pub(crate) async fn beside<Event: DeserializeOwned + Send + 'static, T: Send + 'static>(
    process: impl AsyncFn(Event) -> Answer,
    cores: Cores,
    work: impl FnOnce(&mut Rerun<'_>) -> T + Send + 'static,
) -> Result<T, JoinError> {
    let (sender, mut requests) = mpsc::unbounded_channel::<(Event, oneshot::Sender<Answer>)>();
    let working = spawn_blocking(move || {
        work(&mut |events| {
            let Some(Decoded { event, origin }) = read::decode_next(events, &cores)? else {
                return Ok(None);
            };
            let place = origin.place(&events.inputs()[origin.input]);
            let answer = match event {
                Ok(event) => {
                    let (reply, answer) = oneshot::channel();
                    _ = sender.send((event, reply));
                    answer
                        .blocking_recv()
                        .map_err(|_| "the job was interrupted")?
                }
                Err(error) => Err(error),
            };
            let answer = match answer {
                Ok(Answered {
                    product,
                    had_entries,
                }) => product
                    .map(|product| origin.kept.beside(events.keep(), product))
                    .transpose()
                    .map(|product| Answered {
                        product,
                        had_entries,
                    }),
                Err(error) if error.is_event_specific() => Err(with_sources(&error)),
                Err(error) => return Err(format!("{place}: {}", with_sources(&error))),
            };
            Ok(Some(Redone { place, answer }))
        })
    });
    while let Some((event, reply)) = requests.recv().await {
        _ = reply.send(process(event).await);
    }
    working.await
}
