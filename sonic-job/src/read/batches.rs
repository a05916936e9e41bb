//! Events from any sequence of Arrow batches, one row an event.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::{ArrowError, DataType, Schema};
use flate2::Crc;

use super::guard::guarded;
use super::{Piece, Rows, Source, Wanted, rows_per_piece};
use crate::columnar::{Selection, Table};

/// Gives the next batch, adds it to the checksum if it is piped, and tells the file's position.
pub(super) type ReadBatch =
    Box<dyn FnMut(&mut Crc) -> Result<Option<(RecordBatch, u64)>, ArrowError> + Send>;

pub(super) struct Batches {
    /// For messages.
    format: &'static str,
    read: ReadBatch,
    selection: Selection,
    /// The positions in the file of the columns that a batch has.
    projection: Vec<usize>,
    /// The batch in use, its rows that are left, and about how many bytes each has.
    current: Option<(Arc<Table>, Range<usize>, usize)>,
    /// How many of the input's rows come before the next.
    pub(super) row: u64,
    position: u64,
}

impl Batches {
    /// `open` is told the positions of the columns that each batch must have.
    pub(super) fn new(
        format: &'static str,
        schema: &Schema,
        wanted: &Wanted,
        open: impl FnOnce(Vec<usize>) -> Result<ReadBatch, String>,
    ) -> Result<Self, String> {
        let selection = Selection::new(schema.fields(), &wanted.event, &wanted.keep)?;
        let needed = selection.needed.iter().map(|(position, _)| *position);
        let mut projection: Vec<_> = needed.chain(selection.kept.iter().copied()).collect();
        projection.sort_unstable();
        projection.dedup();
        Ok(Self {
            format,
            read: open(projection.clone())?,
            selection,
            projection,
            current: None,
            row: 0,
            position: 0,
        })
    }

    /// Up to `most` rows of one batch, which is read if the last is used up.
    fn take(
        &mut self,
        most: impl Fn(usize) -> u64,
        piped: &mut Crc,
    ) -> Result<Option<Rows>, String> {
        loop {
            if let Some((table, left, row_bytes)) = &mut self.current
                && !Range::is_empty(left)
            {
                let len = usize::try_from(most(*row_bytes))
                    .map_or(left.len(), |most| most.min(left.len()));
                let (table, before, range) =
                    (Arc::clone(table), self.row, left.start..left.start + len);
                left.start += len;
                self.row += len as u64;
                let (bytes, table) = (len * *row_bytes, Box::new(|_: &_| Ok(table)));
                return Ok(Some(Rows {
                    before,
                    range,
                    bytes,
                    table,
                }));
            }
            self.current = None;
            let Some((batch, position)) = guarded(self.format, || (self.read)(piped))? else {
                return Ok(None);
            };
            self.position = position;
            let row_bytes = used_bytes(&batch) / batch.num_rows().max(1);
            let table = guarded(self.format, || self.table(&batch))?;
            self.current = Some((Arc::new(table), 0..batch.num_rows(), row_bytes));
        }
    }

    fn table(&self, batch: &RecordBatch) -> Result<Table, String> {
        let place = |position: &usize| self.projection.partition_point(|own| own < position);
        let mut needed: Vec<_> = self
            .selection
            .needed
            .iter()
            .map(|(position, _)| place(position))
            .collect();
        needed.dedup();
        let needed = needed
            .into_iter()
            .map(|place| (batch.schema_ref().field(place).name(), batch.column(place)));
        let kept = self
            .selection
            .kept
            .iter()
            .map(|position| copy(batch.column(place(position))));
        let kept = kept
            .collect::<Result<_, _>>()
            .map_err(|error| error.to_string())?;
        Table::new(&self.selection, needed, kept)
    }
}

/// A batch's columns are freed together. A kept one outlasts the events, until their results are
/// written, and would hold the others that long.
fn copy(column: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let rows = UInt64Array::from_iter_values(0..column.len() as u64);
    arrow_select::take::take(column, &rows, None)
}

fn used_bytes(batch: &RecordBatch) -> usize {
    let sizes = batch
        .columns()
        .iter()
        .map(|column| column.to_data().get_slice_memory_size());
    sizes.flatten().sum()
}

impl Source for Batches {
    fn next(
        &mut self,
        most: u64,
        _: &mut Vec<u8>,
        piped: &mut Crc,
    ) -> Result<Option<Piece>, String> {
        let rows = self.take(
            |row_bytes| most.min(rows_per_piece(row_bytes) as u64),
            piped,
        )?;
        Ok(rows.map(Piece::Rows))
    }

    fn skip(&mut self, events: u64, piped: &mut Crc) -> Result<u64, String> {
        let mut left = events;
        while left > 0
            && let Some(taken) = self.take(|_| left, piped)?
        {
            left -= taken.range.len() as u64;
        }
        Ok(events - left)
    }

    fn kept_types(&self) -> &[DataType] {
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
    use sonic_client::settings_file::JobSettings;

    #[test]
    fn a_kept_column_does_not_hold_its_batch() {
        let memory = Buffer::from_vec(vec![7_i32, 8]);
        let column = Int32Array::new(ScalarBuffer::new(memory.clone(), 0, 2), None);
        let batch = RecordBatch::try_from_iter([("run", Arc::new(column) as ArrayRef)]).unwrap();
        let mut settings = JobSettings::default();
        settings.keep.push("run".to_owned());
        let event = Field::of::<serde_json::Value>();
        let wanted = Wanted::new(event, &settings, Err(String::new())).unwrap();
        let batches = Batches::new("test", &batch.schema(), &wanted, |_| {
            Ok(Box::new(|_| Ok(None)))
        });

        let kept = batches.unwrap().table(&batch).unwrap().kept;
        drop(batch);
        assert_eq!(memory.strong_count(), 1);
        assert_eq!(
            serde_json::to_string(&kept.value(0, 1).unwrap()).unwrap(),
            "8"
        );
    }
}
