//! Events that the host's language reads: its arrays, and ROOT files.

use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Field, Fields};
use flate2::Crc;
use sonic_client::BoxError;

use super::{Batches, RowCursor};
use crate::read::{EventReader, FormatError, Piece, Result, Wanted};

/// Columns on their way to or from a host.
pub type BatchReader = Box<dyn RecordBatchReader + Send>;

/// An open tree of a ROOT file.
pub trait Tree: Send {
    /// The names of the tree's columns.
    fn names(&self) -> &[String];

    /// How many events the tree has.
    fn rows(&self) -> u64;

    /// Reads `columns` from `first_row` on, a step for each batch that is asked for.
    ///
    /// # Errors
    ///
    /// If a column cannot be read.
    fn read(&self, columns: &[String], first_row: u64) -> Result<BatchReader, BoxError>;

    /// Why the batches of a read ended before the last row.
    fn problem(&self) -> BoxError;
}

impl Batches {
    /// `names` are those of all columns, for messages. `reader` has the ones that may be needed.
    pub(crate) fn of_host(
        format: &'static str,
        names: &[String],
        mut reader: BatchReader,
        wanted: &Wanted,
    ) -> Result<Self> {
        let given = reader.schema().fields().clone();
        let others = names.iter().filter(|name| given.find(name).is_none());
        let others = others.map(|name| Arc::new(Field::new(name, DataType::Null, true)));
        let columns: Fields = given.iter().cloned().chain(others).collect();
        Self::new(format, &columns, wanted, |projection| {
            Ok(Box::new(move |_| {
                let batch = reader.next().map(|batch| batch?.project(&projection));
                Ok(batch.transpose()?.map(|batch| (batch, 0)))
            }))
        })
    }
}

pub(crate) struct RootFile {
    tree: Box<dyn Tree>,
    wanted: Arc<Wanted>,
    cursor: RowCursor,
    /// The steps of the tree from some row on. They are asked for anew after a skip.
    steps: Batches,
}

impl RootFile {
    pub(crate) fn new(tree: Box<dyn Tree>, size: u64, wanted: &Arc<Wanted>) -> Result<Self> {
        let rows = tree.rows();
        Ok(Self {
            // Starting at the end reads no event, and finds a missing column.
            steps: steps(&*tree, rows, wanted)?,
            cursor: RowCursor { row: 0, rows, size },
            wanted: Arc::clone(wanted),
            tree,
        })
    }
}

fn steps(tree: &dyn Tree, first_row: u64, wanted: &Wanted) -> Result<Batches> {
    let reader = tree.read(&wanted.candidates(tree.names()), first_row);
    let reader = reader.map_err(FormatError::Host)?;
    let mut steps = Batches::of_host("ROOT file", tree.names(), reader, wanted)?;
    steps.row = first_row;
    Ok(steps)
}

impl EventReader for RootFile {
    fn next(&mut self, most: u64, text: &mut Vec<u8>, piped: &mut Crc) -> Result<Option<Piece>> {
        if self.steps.row != self.cursor.row {
            self.steps = steps(&*self.tree, self.cursor.row, &self.wanted)?;
        }
        let piece = self.steps.next(most, text, piped)?;
        self.cursor.row = self.steps.row;
        if piece.is_none() && self.cursor.row != self.cursor.rows {
            return Err(FormatError::Host(self.tree.problem()));
        }
        Ok(piece)
    }

    fn skip(&mut self, events: u64, _: &mut Crc) -> Result<u64> {
        Ok(self.cursor.skip(events))
    }

    fn kept_types(&self) -> &[DataType] {
        self.steps.kept_types()
    }

    fn position(&self) -> u64 {
        self.cursor.position()
    }
}
