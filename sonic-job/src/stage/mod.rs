//! The middle of a job, which takes a piece of events and gives a result or an error for each.

#[cfg(feature = "host")]
mod entries;
#[cfg(feature = "host")]
mod mapping;
#[cfg(feature = "host")]
mod merged;
#[cfg(feature = "host")]
mod rehearsal;
mod typed;

use futures_util::future::LocalBoxFuture;
use sonic_client::untyped::InputBatch;

pub(crate) use self::typed::Typed;
#[cfg(feature = "host")]
pub(crate) use self::{
    entries::Entries,
    mapping::{Mapping, Run},
    merged::Merged,
    rehearsal::rehearse,
};
use crate::event::Field;
use crate::product::Datum;
use crate::read::{Divide, Work};

/// Why the work that a `Decoder` has made is of the type that its stage expects.
const OWN_TASKS: &str = "a stage gets only its own tasks";

/// Turns pieces of events into results, in two steps that run on different threads.
pub(crate) trait Stage {
    /// The fields that the stage reads from an event.
    fn fields(&self) -> Field;

    /// What the readers' threads do with each piece. The stage chooses where to cut it.
    fn divide(&self) -> Divide;

    /// Answers each event of a task that [`divide`](Self::divide) has made, in order.
    fn answer(&self, work: Work) -> LocalBoxFuture<'_, Answers>;

    /// The entries that [`answer`](Self::answer) would send, and how many each event has or why it
    /// is a bad one. A producer makes its calls itself, and so gives `None`.
    fn entries(&self, _: Work) -> Option<(InputBatch, Vec<sonic_client::Result<usize>>)> {
        None
    }

    /// Made-up products that show the results' types, if the stage needs no sample for that.
    fn examples(&self) -> Option<Vec<Datum>> {
        None
    }
}

/// A stage, and whether threads can share it.
pub(crate) enum AnyStage<'a> {
    Local(Box<dyn Stage + 'a>),
    Shared(Box<dyn Stage + Sync + 'a>),
}

impl<'a> AnyStage<'a> {
    pub(crate) fn get(&self) -> &(dyn Stage + 'a) {
        match self {
            Self::Local(stage) => &**stage,
            Self::Shared(stage) => &**stage,
        }
    }

    pub(crate) fn shared(&self) -> Option<&(dyn Stage + Sync + 'a)> {
        match self {
            Self::Local(_) => None,
            Self::Shared(stage) => Some(&**stage),
        }
    }
}

/// What a stage gives for the events of a task.
pub(crate) enum Answers {
    Each(Vec<Answer>),
    /// Every event's product, with only finite numbers, and whether a model had a part in it.
    #[cfg(feature = "host")]
    Columns(arrow_array::StructArray, Vec<bool>),
}

impl Answers {
    pub(crate) fn into_each(self) -> Vec<Answer> {
        match self {
            Self::Each(all) => all,
            #[cfg(feature = "host")]
            Self::Columns(products, had_entries) => {
                let answered = |(product, had_entries)| Answered {
                    product: Some(product),
                    had_entries,
                };
                let products = crate::tabulate::each_product(&products);
                products.zip(had_entries).map(answered).map(Ok).collect()
            }
        }
    }
}

pub(crate) type Answer = Result<Answered, StageError>;

pub(crate) struct Answered {
    /// `None` for an event that is dropped.
    pub(crate) product: Option<Datum>,
    /// Whether a model had any part in the product.
    pub(crate) had_entries: bool,
}

/// Why an event has no result. The errors are boxed, so that each good event's answer stays small.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StageError {
    /// The event is at fault, so that others may well succeed. An aligned output has the datum in
    /// its place, if there is one.
    #[error("{}", sonic_client::with_sources(.0))]
    BadEvent(Box<sonic_client::Error>, Option<Box<Datum>>),
    #[error(transparent)]
    Call(Box<sonic_client::Error>),
    #[error("the producer panicked")]
    Panicked,
    #[error("the event got no answer, which is a bug in sonic-job")]
    Unanswered,
}

impl From<sonic_client::Error> for StageError {
    fn from(error: sonic_client::Error) -> Self {
        if error.is_event_specific() {
            Self::BadEvent(error.into(), None)
        } else {
            Self::Call(error.into())
        }
    }
}
