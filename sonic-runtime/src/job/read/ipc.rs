//! Arrow IPC, as a file (Feather) or as a stream, one row an event.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::{ArrowError, Schema};
use flate2::Crc;

use super::guard::guarded;
use super::open::{Reader, Stream};
use super::{Piece, Rows, Source, Wanted, rows_per_piece};
use crate::job::columnar::{Selection, Table};

const FORMAT: &str = "Arrow data";

/// Gives the next batch, adds it to the checksum if it is piped, and tells the file's position.
type ReadBatch = Box<dyn FnMut(&mut Crc) -> Result<Option<(RecordBatch, u64)>, ArrowError> + Send>;

pub(super) struct Batches {
    read: ReadBatch,
    selection: Selection,
    /// The positions in the file of the columns that a batch has.
    projection: Vec<usize>,
    /// The batch in use, its rows that are left, and about how many bytes each has.
    current: Option<(Arc<Table>, Range<usize>, usize)>,
    row: u64,
    position: u64,
}

impl Batches {
    pub(super) fn of_file(path: &Path, size: u64, wanted: &Wanted) -> Result<Self, String> {
        let open = |projection| {
            guarded(FORMAT, || {
                FileReader::try_new_buffered(File::open(path)?, projection)
            })
        };
        Self::new(&open(None)?.schema(), wanted, |projection| {
            let (mut reader, mut done) = (open(Some(projection))?, 0);
            Ok(Box::new(move |_| {
                done += 1;
                let position = size / reader.num_batches().max(1) as u64 * done;
                Ok(reader.next().transpose()?.map(|batch| (batch, position)))
            }))
        })
    }

    pub(super) fn of_stream(stream: Stream, wanted: &Wanted) -> Result<Self, String> {
        let Stream {
            reader,
            bytes_read,
            is_piped,
        } = stream;
        // The library takes the projection before it gives the schema, so that is read twice.
        let mut first = Watched::new(BufReader::new(reader), Some(Vec::new()));
        let schema = guarded(FORMAT, || {
            StreamReader::try_new(&mut first, None).map(|reader| reader.schema())
        })?;
        Self::new(&schema, wanted, |projection| {
            let again: Reader =
                Box::new(Cursor::new(first.copy.unwrap_or_default()).chain(first.reader));
            let mut reader = guarded(FORMAT, || {
                StreamReader::try_new(Watched::new(again, None), Some(projection))
            })?;
            Ok(Box::new(move |piped| {
                let Some(batch) = reader.next().transpose()? else {
                    return reader.get_mut().check_end().map(|()| None);
                };
                if is_piped {
                    piped.update(&reader.get_ref().crc.sum().to_le_bytes());
                }
                Ok(Some((batch, bytes_read.load(Ordering::Relaxed))))
            }))
        })
    }

    fn new(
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
            let Some((batch, position)) = guarded(FORMAT, || (self.read)(piped))? else {
                return Ok(None);
            };
            self.position = position;
            let row_bytes = used_bytes(&batch) / batch.num_rows().max(1);
            let table = guarded(FORMAT, || self.table(&batch))?;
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

    fn position(&self) -> u64 {
        self.position
    }
}

/// Notes what the library reads from a stream.
struct Watched<R> {
    reader: R,
    copy: Option<Vec<u8>>,
    crc: Crc,
    has_ended: bool,
}

impl<R: Read> Watched<R> {
    fn new(reader: R, copy: Option<Vec<u8>>) -> Self {
        Self {
            reader,
            copy,
            crc: Crc::new(),
            has_ended: false,
        }
    }

    /// The library takes the end of the file for that of the stream, and ignores what follows that.
    fn check_end(&mut self) -> Result<(), ArrowError> {
        let problem = if self.has_ended {
            "the stream has no end marker, so its writer may have died"
        } else if self.read(&mut [0])? > 0 {
            "more follows the end of the stream; name each stream as a file of its own"
        } else {
            return Ok(());
        };
        Err(ArrowError::IpcError(problem.to_owned()))
    }
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.reader.read(buffer)?;
        self.has_ended |= len == 0 && !buffer.is_empty();
        self.crc.update(&buffer[..len]);
        if let Some(copy) = &mut self.copy {
            copy.extend_from_slice(&buffer[..len]);
        }
        Ok(len)
    }
}
