//! Events from Arrow's columns, and columns from results.
//!
//! `serde_arrow` is not used. Its numbers follow other rules than JSON's, it cannot gather parallel
//! lists, and it writes an array as a record and an enum as a union, which Parquet lacks.

mod build;
mod cell;
mod node;
mod results;
mod selection;
mod unify;

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::ArrowError;
use serde::Deserialize;

use self::cell::Cell;
use self::node::Node;
pub(crate) use self::results::{Columns, PendingRows};
pub(crate) use self::selection::{Selection, leaves_of};
use crate::datum::Datum;
use crate::event::{Problem, Seed};

impl From<ArrowError> for Problem {
    fn from(error: ArrowError) -> Self {
        Self::new(error.to_string())
    }
}

/// Consecutive events, as columns.
pub(crate) struct Table {
    /// The columns that the event needs, as the file has them.
    columns: Node,
    /// The same values under the names of the event's fields.
    events: Node,
    pub(crate) kept: Arc<KeptColumns>,
}

pub(crate) struct KeptColumns {
    arrays: Vec<ArrayRef>,
    nodes: Vec<Node>,
}

impl Table {
    /// A column may come several times, each with some of its records' members.
    pub(crate) fn new<'a>(
        selection: &Selection,
        columns: impl IntoIterator<Item = (&'a String, &'a ArrayRef)>,
        kept: Vec<ArrayRef>,
    ) -> Result<Self, String> {
        let columns = Node::record(columns)?;
        let nodes = kept.iter().map(Node::new).collect();
        Ok(Self {
            events: columns
                .select(&selection.event)
                .ok_or("a column is not as the schema says")?,
            columns,
            kept: Arc::new(KeptColumns {
                arrays: kept,
                nodes,
            }),
        })
    }

    pub(crate) fn event<E>(&self, row: usize, seed: impl Seed<E>) -> Result<E, Problem> {
        seed.deserialize(Cell::new(&self.events, row))
    }

    /// What the rejects file shows of an event.
    pub(crate) fn original(&self, row: usize) -> Result<Datum, Problem> {
        Datum::deserialize(Cell::new(&self.columns, row))
    }
}

/// The rows of a batch of results, without its first `kept` columns.
pub(crate) fn products(batch: &RecordBatch, kept: usize) -> Result<Vec<Datum>, Problem> {
    let names = batch.schema_ref().fields().iter().map(|field| field.name());
    let rows = Node::record(names.zip(batch.columns()).skip(kept)).map_err(Problem::new)?;
    (0..batch.num_rows())
        .map(|row| Datum::deserialize(Cell::new(&rows, row)))
        .collect()
}

impl KeptColumns {
    pub(crate) fn value(&self, index: usize, row: usize) -> Result<Datum, Problem> {
        Datum::deserialize(Cell::new(&self.nodes[index], row))
    }

    /// The memory that holding on to them takes, which may be that of a whole batch.
    fn bytes(&self) -> usize {
        self.arrays.iter().map(Array::get_array_memory_size).sum()
    }
}
