//! The stage of a producer, or of any function from an event's type to a line's.

use std::marker::PhantomData;

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sonic_client::untyped::noting_entries;
use sonic_client::{Error, Result};

use super::{Answer, Answered, Answers, OWN_TASKS, Stage};
use crate::event::Field;
use crate::product::Datum;
use crate::read::{Divide, Work};

/// Each event is a task of its own, since the function is free to call any models for it.
pub(crate) struct Typed<Event, Line, Process> {
    process: Process,
    types: PhantomData<fn(Event) -> Line>,
}

impl<Event: 'static, Line: Serialize, Process> Typed<Event, Line, Process>
where
    Process: AsyncFn(&Event) -> Result<Option<Line>>,
{
    pub(crate) fn new(process: Process) -> Self {
        let types = PhantomData;
        Self { process, types }
    }

    async fn answer_one(&self, work: Work) -> Answer {
        // The event may be large, so it stays in its box.
        let event = work.downcast::<Result<Event>>().expect(OWN_TASKS);
        let (line, had_entries) = match *event {
            Ok(ref event) => noting_entries((self.process)(event)).await,
            Err(unreadable) => return Err(unreadable.into()),
        };
        let product = line?.map(|line| Datum::of(&line).map_err(Error::event));
        Ok(Answered {
            product: product.transpose()?,
            had_entries,
        })
    }
}

impl<Event, Line, Process> Stage for Typed<Event, Line, Process>
where
    Event: DeserializeOwned + Send + 'static,
    Line: Serialize,
    Process: AsyncFn(&Event) -> Result<Option<Line>>,
{
    fn fields(&self) -> Field {
        Field::of::<Event>()
    }

    fn divide(&self) -> Divide {
        Divide::new(1, |piece, decoder| {
            decoder.each(piece, PhantomData::<Event>)
        })
    }

    fn answer(&self, work: Work) -> LocalBoxFuture<'_, Answers> {
        Box::pin(async { Answers::Each(vec![self.answer_one(work).await]) })
    }
}
