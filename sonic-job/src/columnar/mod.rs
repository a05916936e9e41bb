//! Events from Arrow's columns.
//!
//! `serde_arrow` is not used. Its numbers follow other rules than JSON's, and it cannot gather
//! parallel lists.

mod cell;
mod flat;
mod node;
mod retype;
mod selection;
mod tensors;

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_schema::DataType;
use serde::Deserialize;

use self::cell::Cell;
use self::node::Node;
pub(crate) use self::retype::Retype;
pub(crate) use self::selection::{Leaves, Selection, innermost, items};
pub(crate) use self::tensors::SHAPED;
use crate::event::{Fit, Problem, Result, Seed};
use crate::product::Datum;

/// Consecutive events, as columns.
pub(crate) struct Table {
    /// The columns that the event needs, as the file has them.
    columns: Node,
    /// The same values under the names of the event's fields.
    events: Node,
    pub(crate) kept: Arc<[Column]>,
    /// The arrays that `columns` was made of.
    arrays: Vec<(String, ArrayRef)>,
    /// `None` unless the event has chosen its columns.
    pub(crate) fit: Option<Fit>,
}

impl Table {
    /// A column may come several times, each with some of its records' members.
    pub(crate) fn new<'a>(
        selection: &Selection,
        needed: impl IntoIterator<Item = (&'a String, ArrayRef)>,
        kept: impl IntoIterator<Item = ArrayRef>,
    ) -> Result<Self> {
        let shaped = |(name, array): (&String, _)| match selection.tensors.find(name) {
            Some((_, field)) => Ok((name.clone(), SHAPED.array(field, &array)?)),
            None => Ok((name.clone(), array)),
        };
        let arrays: Vec<_> = needed.into_iter().map(shaped).collect::<Result<_>>()?;
        let columns = Node::record(arrays.iter().map(|(name, own)| (name, Arc::clone(own))))?;
        let misfit = || Problem::new("a column is not as the schema says");
        Ok(Self {
            events: selection.event.take(&columns).ok_or_else(misfit)?,
            columns,
            kept: kept.into_iter().map(Column::new).collect(),
            arrays,
            fit: selection.fit.clone(),
        })
    }

    /// The column at the start of `path`, with at least the members that are on that path.
    pub(crate) fn array(&self, path: &[String]) -> Option<&ArrayRef> {
        fn has(kind: &DataType, path: &[String]) -> bool {
            let (DataType::Struct(members), [name, rest @ ..]) = (innermost(kind), path) else {
                return path.is_empty();
            };
            (members.find(name)).is_some_and(|(_, member)| has(member.data_type(), rest))
        }
        let named = self.arrays.iter().filter(|(name, _)| *name == path[0]);
        (named.map(|(_, array)| array)).find(|array| has(array.data_type(), &path[1..]))
    }

    pub(crate) fn event<E>(&self, row: usize, seed: impl Seed<E>) -> Result<E> {
        seed.deserialize(Cell::new(&self.events, row))
    }

    /// What the rejects file shows of an event.
    pub(crate) fn json(&self, row: usize) -> Option<String> {
        serde_json::to_string(&Datum::deserialize(Cell::new(&self.columns, row)).ok()?).ok()
    }
}

/// An array whose values can be read one at a time.
pub(crate) struct Column {
    pub(crate) array: ArrayRef,
    node: Node,
}

impl Column {
    pub(crate) fn new(array: ArrayRef) -> Self {
        let node = Node::new(&array);
        Self { array, node }
    }

    pub(crate) fn value(&self, row: usize) -> Result<Datum> {
        Datum::deserialize(Cell::new(&self.node, row))
    }

    pub(crate) fn values(&self) -> Result<Vec<Datum>> {
        (0..self.array.len()).map(|row| self.value(row)).collect()
    }
}
