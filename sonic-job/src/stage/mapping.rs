//! What a stage with no producer needs to know: how events become entries, and outputs results.

use std::ops::Range;

use arrow_array::StructArray;
use sonic_client::Result;
use sonic_client::untyped::{InputBatch, Model, OutputBatch};

use crate::event::{Field, Seed};
use crate::product::Datum;
use crate::read::Decoded;

/// Works on all the events of a task at once. An event has any number of consecutive entries.
pub(crate) trait Mapping: Sized + Send + Sync + 'static {
    /// One event of a format that has no columns.
    type Event: Send + 'static;
    /// The events of one task.
    type Events: Send + 'static;
    /// What [`fill`](Self::fill) leaves for [`results`](Self::results).
    type State;

    /// The fields that are read from an event, and what checks a file's columns against them.
    fn fields(&self) -> Field;

    /// Finds the mistakes that are left once the files have been checked, before any server is asked.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The mapping for a model that has been connected, whose settings may leave outputs out.
    fn connected_to(&self, model: &Model) -> Result<Self>;

    fn seed(&self) -> impl Seed<Self::Event>;

    /// Runs on a reader's thread.
    fn gather(&self, decoded: Decoded<Self::Event>) -> Self::Events;

    /// Appends the entries of all events to `inputs`, which is empty. It tells how many each event
    /// has, or why it is a bad one and has none. A second call must do the same.
    fn fill(
        &self,
        events: &Self::Events,
        inputs: &mut InputBatch,
    ) -> (Self::State, Vec<Result<usize>>);

    /// The product of each event of a `run`, or `None` to drop it. What it gives for an event that
    /// `fill` has refused is not used.
    fn results(
        &self,
        events: &Self::Events,
        state: &Self::State,
        run: Run<'_>,
        outputs: &OutputBatch,
    ) -> Vec<Result<Option<Datum>>>;

    /// The same products as columns, for a whole task of good events. `None` if they have to be
    /// made one by one.
    fn columns(&self, _: &Self::Events, _: Run<'_>, _: &OutputBatch) -> Option<StructArray> {
        None
    }

    /// What keeps the lists of an aligned output in line, in place of a bad event's product.
    fn blank(&self, _: &Self::Events, _event: usize) -> Option<Datum> {
        None
    }

    /// Made-up products, which show the results' types where the real ones do not.
    fn examples(&self) -> Vec<Datum>;
}

/// Consecutive events of a task, which have shared a call. That is the whole task unless a server
/// has refused it.
#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    /// The place of the first event in its task.
    pub(super) first: usize,
    /// Where each event's entries start among those of the task, and where the last one's end.
    pub(super) bounds: &'a [usize],
}

impl<'a> Run<'a> {
    /// All the events of a task, whose entries have these `bounds`.
    pub(crate) fn whole(bounds: &'a [usize]) -> Self {
        Self { first: 0, bounds }
    }

    /// The places of the events in their task.
    pub(crate) fn events(self) -> Range<usize> {
        self.first..self.first + self.bounds.len() - 1
    }

    /// The places of the run's entries among those of the task. The outputs have only these.
    pub(crate) fn entries(self) -> Range<usize> {
        self.bounds[0]..self.bounds[self.bounds.len() - 1]
    }

    /// Where an event's entries start in the outputs. The event may be the one after the last.
    pub(crate) fn first_entry(self, event: usize) -> usize {
        self.bounds[event - self.first] - self.bounds[0]
    }

    /// Each event's place in the task, with the places of its entries in the outputs.
    pub(crate) fn each(self) -> impl Iterator<Item = (usize, Range<usize>)> {
        let in_outputs = move |own: &[usize]| own[0] - self.bounds[0]..own[1] - self.bounds[0];
        self.events().zip(self.bounds.windows(2).map(in_outputs))
    }
}
