//! Parquet, one row an event.
//!
//! A column can only be decoded in order, and a whole file is often one row group. So each column
//! has a reader of its own, which is handed from piece to piece: while one thread decodes a piece's
//! second column, another can start on the next piece's first.

use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampNanosecondType};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use flate2::Crc;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use super::guard::{damaged, guarded};
use super::{Piece, Rows, Source, Wanted, rows_per_piece};
use crate::columnar::{Selection, Table, leaves_of};
use sonic_client::Cores;

const FORMAT: &str = "Parquet file";

pub(super) struct ParquetFile {
    plan: Arc<Plan>,
    size: u64,
    /// The number of rows before each row group, and after the last.
    bounds: Vec<u64>,
    row: u64,
    /// From the last piece, if the next continues its row group.
    handed_on: Option<Vec<mpsc::Receiver<ParquetRecordBatchReader>>>,
}

/// What to read from the file.
struct Plan {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    selection: Selection,
    /// The leaves of each reader: first for the event, and then for each column to keep.
    readers: Vec<Range<usize>>,
}

/// Where a piece is in the file.
#[derive(Clone, Copy)]
struct Place {
    group: usize,
    /// How many of the group's rows come before it.
    offset: usize,
    rows: usize,
}

impl ParquetFile {
    pub(super) fn open(path: &Path, size: u64, wanted: &Wanted) -> Result<Self, String> {
        let metadata = guarded(FORMAT, || footer(path))?;
        let (mut bounds, mut rows) = (vec![0], 0_u64);
        for group in metadata.metadata().row_groups() {
            rows = rows.saturating_add(group.num_rows().cast_unsigned());
            bounds.push(rows);
        }
        let stated = metadata.metadata().file_metadata().num_rows();
        if u64::try_from(stated) != Ok(rows) {
            return Err(damaged(
                FORMAT,
                format_args!("its footer counts {stated} rows, and its row groups {rows}"),
            ));
        }

        let columns = metadata.schema().fields();
        let selection = Selection::new(columns, &wanted.event, &wanted.keep)?;
        let needed = selection.needed.iter().map(|(_, leaves)| leaves.clone());
        let kept = selection
            .kept
            .iter()
            .map(|&position| leaves_of(columns, position));
        let readers = needed.chain(kept).collect();
        Ok(Self {
            plan: Arc::new(Plan {
                path: path.to_owned(),
                metadata,
                selection,
                readers,
            }),
            size,
            bounds,
            row: 0,
            handed_on: None,
        })
    }

    fn rows(&self) -> u64 {
        self.bounds.last().copied().unwrap_or(0)
    }
}

fn footer(path: &Path) -> Result<ArrowReaderMetadata, ParquetError> {
    // Statistics are most of the footer of a wide file.
    let options = ArrowReaderOptions::new()
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_encoding_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let reader = ParquetMetaDataReader::new().with_arrow_reader_options(Some(&options));
    let footer = Arc::new(reader.parse_and_finish(&File::open(path)?)?);
    // The writer's own Arrow schema only refines types, and may have one that is unknown here.
    ArrowReaderMetadata::try_new(Arc::clone(&footer), options.clone())
        .or_else(|_| ArrowReaderMetadata::try_new(footer, options.with_skip_arrow_metadata(true)))
}

impl Source for ParquetFile {
    fn next(&mut self, most: u64, _: &mut Vec<u8>, _: &mut Crc) -> Result<Option<Piece>, String> {
        let before = self.row;
        let group = self.bounds.partition_point(|&bound| bound <= before) - 1;
        let (start, Some(&end)) = (self.bounds[group], self.bounds.get(group + 1)) else {
            return Ok(None);
        };
        let size = |count: u64| usize::try_from(count).unwrap_or(usize::MAX);
        let row_bytes = size(self.plan.decoded_bytes(group) / (end - start));
        let rows = rows_per_piece(row_bytes).min(size(end - before));
        let place = Place {
            group,
            offset: size(before - start),
            rows,
        };
        let taken = rows.min(size(most));
        self.row += taken as u64;

        let (hand_on, handed_on): (Vec<_>, _) = self
            .plan
            .readers
            .iter()
            .map(|_| mpsc::sync_channel(1))
            .unzip();
        // The readers decode a whole piece, also if less of it is taken.
        let is_continued = taken == rows && self.row < end;
        let earlier = std::mem::replace(&mut self.handed_on, is_continued.then_some(handed_on));
        let plan = Arc::clone(&self.plan);
        Ok(Some(Piece::Rows(Rows {
            before,
            range: 0..taken,
            bytes: rows.saturating_mul(row_bytes),
            table: Box::new(move |cores| plan.decode(place, earlier.as_deref(), &hand_on, cores)),
        })))
    }

    fn skip(&mut self, events: u64, _: &mut Crc) -> Result<u64, String> {
        let skipped = events.min(self.rows() - self.row);
        self.row += skipped;
        self.handed_on = None;
        Ok(skipped)
    }

    fn kept_types(&self) -> &[DataType] {
        &self.plan.selection.kept_types
    }

    fn position(&self) -> u64 {
        super::position_of(self.row, self.rows(), self.size)
    }

    fn bytes_of(&self, events: &Range<u64>) -> Option<Vec<Range<u64>>> {
        let groups = self.bounds.windows(2).enumerate();
        let own = groups.filter(|(_, group)| group[0].max(events.start) < group[1].min(events.end));
        let bytes = |chunk: &ColumnChunkMetaData| {
            let start = chunk
                .dictionary_page_offset()
                .unwrap_or(chunk.data_page_offset())
                .cast_unsigned();
            start..start.saturating_add(chunk.compressed_size().cast_unsigned())
        };
        Some(
            own.flat_map(|(group, _)| self.plan.chunks(group))
                .map(bytes)
                .collect(),
        )
    }
}

impl Plan {
    /// The parts of a row group that are read.
    fn chunks(&self, group: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let chunks = self.metadata.metadata().row_group(group).columns();
        (self.readers.iter().cloned().flatten()).filter_map(|leaf| chunks.get(leaf))
    }

    /// A dictionary makes numbers small in the file, so they count as four bytes at least.
    fn decoded_bytes(&self, group: usize) -> u64 {
        let bytes = |chunk: &ColumnChunkMetaData| {
            chunk
                .uncompressed_size()
                .max(chunk.num_values().saturating_mul(4))
        };
        self.chunks(group)
            .map(|chunk| bytes(chunk).unsigned_abs())
            .fold(0, u64::saturating_add)
    }

    fn decode(
        &self,
        place: Place,
        earlier: Option<&[mpsc::Receiver<ParquetRecordBatchReader>]>,
        hand_on: &[mpsc::SyncSender<ParquetRecordBatchReader>],
        cores: &Cores,
    ) -> Result<Arc<Table>, String> {
        let mut columns = Vec::new();
        for (index, leaves) in self.readers.iter().enumerate() {
            let handed = earlier.map(|readers| readers[index].recv()).transpose();
            let handed = handed.map_err(|_| "the rows before them could not be read")?;
            let _core = cores.take();
            let read = || {
                let mut reader = handed.map_or_else(|| self.reader(leaves, place), Ok)?;
                let batch = reader.next().transpose()?;
                // The last piece of a row group has nobody to hand it to.
                _ = hand_on[index].send(reader);
                batch
                    .filter(|batch| batch.num_rows() == place.rows && batch.num_columns() == 1)
                    .ok_or_else(|| {
                        ParquetError::General("it has fewer rows than the footer counts".to_owned())
                    })
            };
            let leaf = || self.metadata.parquet_schema().columns().get(leaves.start);
            columns.push(guarded(FORMAT, read).map_err(|problem| match leaf() {
                Some(leaf) => format!("column `{}`: {problem}", leaf.path().string()),
                None => problem,
            })?);
        }
        let (needed, kept) = columns.split_at(self.selection.needed.len());
        let arrays = needed
            .iter()
            .zip(&self.readers)
            .map(|(batch, leaves)| self.for_event(batch.column(0), leaves));
        let arrays: Vec<_> = arrays.collect();
        let needed = needed
            .iter()
            .map(|batch| batch.schema_ref().field(0).name())
            .zip(&arrays);
        let kept = kept
            .iter()
            .map(|batch: &RecordBatch| Arc::clone(batch.column(0)));
        guarded(FORMAT, || {
            Table::new(&self.selection, needed, kept.collect())
        })
        .map(Arc::new)
    }

    /// Spark's INT96 timestamps have no unit of their own, and reach an event in milliseconds.
    fn for_event(&self, column: &ArrayRef, leaves: &Range<usize>) -> ArrayRef {
        let leaf = self.metadata.parquet_schema().column(leaves.start);
        match column.as_primitive_opt::<TimestampNanosecondType>() {
            Some(times) if leaf.physical_type() == Type::INT96 => {
                Arc::new(times.unary::<_, Int64Type>(|time| time.div_euclid(1_000_000)))
            }
            _ => Arc::clone(column),
        }
    }

    fn reader(
        &self,
        leaves: &Range<usize>,
        place: Place,
    ) -> Result<ParquetRecordBatchReader, ParquetError> {
        // Clones of one open file would share their position.
        let file = File::open(&self.path)?;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_projection(ProjectionMask::leaves(
                    self.metadata.parquet_schema(),
                    leaves.clone(),
                ))
                .with_row_groups(vec![place.group])
                .with_batch_size(place.rows);
        match place.offset {
            0 => builder.build(),
            offset => builder.with_offset(offset).build(),
        }
    }
}
