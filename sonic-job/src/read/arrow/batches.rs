//! Events from any sequence of Arrow batches, one row an event.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::{ArrowError, FieldRef, Fields};
use flate2::Crc;
use sonic_client::BoxError;

use super::guard::guarded;
use super::{Rows, rows_per_piece};
use crate::columnar::{Leaves, Selection, Table};
use crate::read::{EventReader, Piece, Result, Wanted};

/// Gives the next batch, adds it to the checksum if it is piped, and tells the file's position.
pub(crate) type ReadBatch =
    Box<dyn FnMut(&mut Crc) -> Result<Option<(RecordBatch, u64)>, ArrowError> + Send>;

pub(crate) struct Batches {
    /// The format's name, for messages.
    format: &'static str,
    read: ReadBatch,
    selection: Selection,
    piece_bytes: usize,
    /// The positions in the file of the columns that a batch has.
    projection: Vec<usize>,
    /// The batch in use, its rows that are left, and about how many bytes each has.
    current: Option<(Arc<Table>, Range<usize>, usize)>,
    /// How many of the input's rows come before the next.
    pub(crate) row: u64,
    position: u64,
}

impl Batches {
    /// `open` is told the positions of the columns that each batch must have.
    pub(crate) fn new(
        format: &'static str,
        columns: &Fields,
        wanted: &Wanted,
        open: impl FnOnce(Vec<usize>) -> Result<ReadBatch>,
    ) -> Result<Self> {
        let selection = super::select(columns, wanted)?;
        let projection: BTreeSet<_> = selection.leaves().map(|leaves| leaves.column).collect();
        let projection = Vec::from_iter(projection);
        Ok(Self {
            format,
            read: open(projection.clone())?,
            selection,
            piece_bytes: super::piece_bytes(wanted),
            projection,
            current: None,
            row: 0,
            position: 0,
        })
    }

    fn table(&self, batch: &RecordBatch) -> Result<Table, BoxError> {
        let index = |leaves: &Leaves| self.projection.partition_point(|&own| own < leaves.column);
        let mut needed: Vec<_> = self.selection.needed.iter().map(index).collect();
        needed.dedup();
        let name = |index| batch.schema_ref().field(index).name();
        let named = |index| (name(index), Arc::clone(batch.column(index)));
        let needed = needed.into_iter().map(named);
        let kept = self.selection.kept.iter().map(index);
        let kept: Result<Vec<_>, _> = kept.map(|index| copy(batch.column(index))).collect();
        Ok(Table::new(&self.selection, needed, kept?)?)
    }
}

/// A batch's columns are freed together. A kept one outlasts the events, until their results are
/// written, and would hold the others that long.
fn copy(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let rows = UInt64Array::from_iter_values(0..column.len() as u64);
    arrow_select::take::take(column, &rows, None)
}

fn used_bytes(batch: &RecordBatch) -> usize {
    let bytes = |column: &ArrayRef| column.to_data().get_slice_memory_size();
    batch.columns().iter().flat_map(bytes).sum()
}

impl EventReader for Batches {
    fn next(&mut self, most: u64, _: &mut Vec<u8>, piped: &mut Crc) -> Result<Option<Piece>> {
        let (table, left, row_bytes) = loop {
            if let Some(current) = self.current.take().filter(|(_, left, _)| !left.is_empty()) {
                break current;
            }
            let Some((batch, position)) = guarded(self.format, || (self.read)(piped))? else {
                return Ok(None);
            };
            self.position = position;
            let row_bytes = used_bytes(&batch) / batch.num_rows().max(1);
            let table = guarded(self.format, || self.table(&batch))?;
            self.current = Some((Arc::new(table), 0..batch.num_rows(), row_bytes));
        };
        let rows = rows_per_piece(self.piece_bytes, row_bytes, most).min(left.len());
        let (before, end) = (self.row, left.start + rows);
        self.row += rows as u64;
        self.current = Some((Arc::clone(&table), end..left.end, row_bytes));
        Ok(Some(Piece::Rows(Rows {
            before,
            range: left.start..end,
            bytes: rows * row_bytes,
            table: Box::new(|_| Ok(table)),
        })))
    }

    fn step_back(&mut self, events: usize) -> bool {
        let Some((_, left, _)) = self
            .current
            .as_mut()
            .filter(|(_, left, _)| left.start >= events)
        else {
            return false;
        };
        left.start -= events;
        self.row -= events as u64;
        true
    }

    fn kept_types(&self) -> &[FieldRef] {
        &self.selection.kept_types
    }

    fn position(&self) -> u64 {
        self.position
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::Int32Array;
    use arrow_buffer::{Buffer, ScalarBuffer};

    use super::*;
    use crate::event::Field;
    use crate::read::RootAccess;
    use crate::settings::JobSettings;

    #[test]
    fn a_kept_column_does_not_hold_its_batch() {
        let memory = Buffer::from_vec(vec![7_i32, 8]);
        let column = Int32Array::new(ScalarBuffer::new(memory.clone(), 0, 2), None);
        let batch = RecordBatch::try_from_iter([("run", Arc::new(column) as ArrayRef)]).unwrap();
        let mut settings = JobSettings::default();
        settings.keep.push("run".to_owned());
        let event = Field::of::<serde_json::Value>();
        let wanted = Wanted::new(event, &settings, RootAccess::Unneeded).unwrap();
        let batches = Batches::new("test", batch.schema().fields(), &wanted, |_| {
            Ok(Box::new(|_| Ok(None)))
        });

        let kept = batches.unwrap().table(&batch).unwrap().kept;
        drop(batch);
        assert_eq!(memory.strong_count(), 1);
        assert_eq!(
            serde_json::to_string(&kept[0].value(1).unwrap()).unwrap(),
            "8"
        );
    }
}
