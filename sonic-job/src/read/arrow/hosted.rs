//! Events that the host's language reads: its arrays, and ROOT files.

use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Field, FieldRef, Fields};
use flate2::Crc;
use sonic_client::BoxError;

use super::{Batches, RowCursor};
use crate::event::Problem;
use crate::read::{EventReader, FormatError, Piece, Result, Wanted};

/// Columns on their way to or from a host.
pub type BatchReader = Box<dyn RecordBatchReader + Send>;

/// Columns that can be read from any row on, as those of a tree in a ROOT file.
pub trait Tree: Send + Sync {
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

    /// Fails if the tree is joined from files that have different events.
    ///
    /// # Errors
    ///
    /// Also if their numbers cannot be read.
    fn check_friends(&self) -> Result<(), BoxError> {
        Ok(())
    }
}

/// The columns of which some are `typed`. The others are there for messages, and have no type.
pub(crate) fn host_columns(names: &[String], typed: &Fields) -> Fields {
    let others = names.iter().filter(|name| typed.find(name).is_none());
    let others = others.map(|name| Arc::new(Field::new(name, DataType::Null, true)));
    typed.iter().cloned().chain(others).collect()
}

impl Batches {
    /// `read` is told the names of the columns that are needed, and may give others too.
    pub(crate) fn of_host(
        format: &'static str,
        columns: &Fields,
        wanted: &Wanted,
        read: impl FnOnce(&[String]) -> Result<BatchReader, BoxError>,
    ) -> Result<Self> {
        Self::new(format, columns, wanted, |needed| {
            let names: Vec<_> = needed
                .iter()
                .map(|&own| columns[own].name().clone())
                .collect();
            let mut reader = read(&names).map_err(FormatError::Host)?;
            let given = reader.schema();
            let projection = names.iter().map(|name| given.index_of(name));
            let projection: Vec<_> = projection
                .collect::<Result<_, _>>()
                .map_err(Problem::from)?;
            Ok(Box::new(move |_| {
                let batch = reader.next().map(|batch| batch?.project(&projection));
                Ok(batch.transpose()?.map(|batch| (batch, 0)))
            }))
        })
    }
}

pub(crate) struct TreeFile {
    tree: Box<dyn Tree>,
    columns: Fields,
    wanted: Arc<Wanted>,
    cursor: RowCursor,
    /// The steps of the tree from some row on. They are asked for anew after a skip.
    steps: Batches,
}

impl TreeFile {
    pub(crate) fn new(tree: Box<dyn Tree>, size: u64, wanted: &Arc<Wanted>) -> Result<Self> {
        let (rows, typed) = (tree.rows(), types(&*tree, wanted));
        let columns = host_columns(tree.names(), &typed.map_err(FormatError::Host)?);
        Ok(Self {
            // Starting at the end reads no event, and finds a missing column.
            steps: steps(&*tree, &columns, rows, wanted)?,
            cursor: RowCursor { row: 0, rows, size },
            wanted: Arc::clone(wanted),
            columns,
            tree,
        })
    }
}

/// The types of the columns that may be needed.
fn types(tree: &dyn Tree, wanted: &Wanted) -> Result<Fields, BoxError> {
    let of = |names: &[String]| Ok(tree.read(names, tree.rows())?.schema().fields().clone());
    let names = wanted.candidates(tree.names());
    match of(&names) {
        // A branch that cannot be read gets no type, and matters only if it is chosen.
        Err(_) if wanted.event.chooser().is_some() => {
            let readable = names.chunks(1).flat_map(of);
            Ok(readable.flat_map(|one| one.to_vec()).collect())
        }
        all => all,
    }
}

fn steps(tree: &dyn Tree, columns: &Fields, first_row: u64, wanted: &Wanted) -> Result<Batches> {
    let read = |names: &_| tree.read(names, first_row);
    let mut steps = Batches::of_host("ROOT file", columns, wanted, read)?;
    steps.row = first_row;
    Ok(steps)
}

impl EventReader for TreeFile {
    fn next(&mut self, most: u64, text: &mut Vec<u8>, piped: &mut Crc) -> Result<Option<Piece>> {
        if self.steps.row != self.cursor.row {
            self.steps = steps(&*self.tree, &self.columns, self.cursor.row, &self.wanted)?;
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

    fn check_friends(&self) -> Result<()> {
        self.tree.check_friends().map_err(FormatError::Host)
    }

    fn kept_types(&self) -> &[FieldRef] {
        self.steps.kept_types()
    }

    fn position(&self) -> u64 {
        self.cursor.position()
    }
}
