//! Runs the job's sample, to learn the types that the real results do not show.
//!
//! A part of the input may have no events, or no jets. Its results must still have the columns of
//! the other parts, or readers that join them would lose or refuse some.

use std::pin::pin;

use futures_util::stream::{self, StreamExt};
use sonic_client::Cores;

use crate::product::Datum;
use crate::read::{self, Events, InputFile, Location, Wanted};
use crate::stage::{Stage, StageError};
use crate::workers;

/// The sample's products. An event that fails is left out, so that it cannot fail the real job.
pub(crate) async fn products(
    sample: Option<&'static [u8]>,
    stage: &dyn Stage,
    cores: &Cores,
) -> Vec<Datum> {
    if let Some(examples) = stage.examples() {
        return examples;
    }
    let inputs = sample.map(|sample| InputFile::whole(Location::Sample(sample)));
    let wanted = Wanted::unbound(stage.fields());
    let events = Events::new(inputs.into_iter().collect(), wanted);
    let tasks = read::tasks_ahead(events, stage.divide(), false, cores);
    let mut tasks = pin!(stream::iter(tasks).flatten());
    let mut products = Vec::new();
    while let Some(Ok(task)) = tasks.next().await {
        for answer in workers::answer(stage, task.work, None).await {
            match answer {
                Ok(answered) => products.extend(answered.product),
                Err(StageError::BadEvent(..)) => {}
                Err(_) => return products,
            }
        }
    }
    products
}
