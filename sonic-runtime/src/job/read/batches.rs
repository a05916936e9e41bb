//! Events from any sequence of Arrow batches, one row an event.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{ArrowError, DataType, Schema};
use flate2::Crc;

use super::guard::guarded;
use super::{Piece, Rows, Source, Wanted, rows_per_piece};
use crate::job::columnar::{Selection, Table};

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
            .map(|position| Arc::clone(batch.column(place(position))));
        Table::new(&self.selection, needed, kept.collect())
    }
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
