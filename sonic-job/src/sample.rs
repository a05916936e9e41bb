//! Runs the job's sample, to learn the types that the real results do not show.
//!
//! A part of the input may have no events, or no jets. Its results must still have the columns of
//! the other parts, or readers that join them would lose or refuse some.

use std::pin::pin;

use futures_util::stream::{self, StreamExt};
use serde::de::DeserializeOwned;

use crate::datum::Datum;
use crate::event::Field;
use crate::read::{self, Input, Location, Sequence, Wanted};
use crate::workers::Answer;
use sonic_client::Cores;

/// An event that fails is left out, since the sample must never fail the real job.
pub(crate) async fn products<Event: DeserializeOwned + Send + 'static>(
    sample: Option<&'static [u8]>,
    process: impl AsyncFn(Event) -> Answer,
    cores: &Cores,
) -> Vec<Datum> {
    let wanted = Wanted::unbound(Field::of::<Event>());
    let inputs = sample.map(|sample| Input::whole(Location::Sample(sample)));
    let events = Sequence::new(inputs.into_iter().collect(), wanted);
    let chunks = stream::iter(read::decode_ahead(events, false, cores)).flatten();
    let (mut events, mut products) = (pin!(chunks.flat_map(stream::iter)), Vec::new());
    while let Some(Ok(decoded)) = events.next().await {
        let Ok(event) = decoded.event else { continue };
        match process(event).await {
            Ok(answered) => products.extend(answered.product),
            Err(error) if error.is_event_specific() => {}
            Err(_) => break,
        }
    }
    products
}
