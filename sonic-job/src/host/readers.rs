//! Events that the host's language reads: its arrays, and ROOT files.

use std::sync::Arc;

use arrow_array::RecordBatchReader;
use arrow_schema::{DataType, Field, Fields};
use flate2::Crc;

use super::{ArrowStream, Tree};
use crate::read::arrow::{Batches, RowCursor};
use crate::read::{EventReader, FormatError, Piece, Wanted};

/// `names` are those of all columns, for messages. The stream has the ones that may be needed.
pub(super) fn batches(
    format: &'static str,
    names: &[String],
    stream: ArrowStream,
    wanted: &Wanted,
) -> Result<Batches, FormatError> {
    let mut reader = stream.into_reader().map_err(host)?;
    let given = reader.schema().fields().clone();
    let others = names.iter().filter(|name| given.find(name).is_none());
    let others = others.map(|name| Arc::new(Field::new(name, DataType::Null, true)));
    let columns: Fields = given.iter().cloned().chain(others).collect();
    Batches::new(format, &columns, wanted, |projection| {
        Ok(Box::new(move |_| {
            let batch = reader.next().map(|batch| batch?.project(&projection));
            Ok(batch.transpose()?.map(|batch| (batch, 0)))
        }))
    })
}

fn host(error: impl Into<sonic_client::BoxError>) -> FormatError {
    FormatError::Host(error.into())
}

pub(super) struct RootFile {
    tree: Box<dyn Tree>,
    wanted: Arc<Wanted>,
    cursor: RowCursor,
    /// The steps of the tree from some row on. They are asked for anew after a skip.
    steps: Batches,
}

impl RootFile {
    pub(super) fn new(
        tree: Box<dyn Tree>,
        size: u64,
        wanted: &Arc<Wanted>,
    ) -> Result<Self, FormatError> {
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

fn steps(tree: &dyn Tree, first_row: u64, wanted: &Wanted) -> Result<Batches, FormatError> {
    let stream = tree.read(&wanted.candidates(tree.names()), first_row);
    let mut steps = batches("ROOT file", tree.names(), stream.map_err(host)?, wanted)?;
    steps.row = first_row;
    Ok(steps)
}

impl EventReader for RootFile {
    fn next(
        &mut self,
        most: u64,
        text: &mut Vec<u8>,
        piped: &mut Crc,
    ) -> Result<Option<Piece>, FormatError> {
        if self.steps.row != self.cursor.row {
            self.steps = steps(&*self.tree, self.cursor.row, &self.wanted)?;
        }
        let piece = self.steps.next(most, text, piped)?;
        self.cursor.row = self.steps.row;
        if piece.is_none() && self.cursor.row != self.cursor.rows {
            return Err(host(self.tree.problem()));
        }
        Ok(piece)
    }

    fn skip(&mut self, events: u64, _: &mut Crc) -> Result<u64, FormatError> {
        Ok(self.cursor.skip(events))
    }

    fn kept_types(&self) -> &[DataType] {
        self.steps.kept_types()
    }

    fn position(&self) -> u64 {
        self.cursor.position()
    }
}
