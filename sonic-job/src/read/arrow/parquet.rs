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
use arrow_schema::FieldRef;
use arrow_select::concat::concat;
use flate2::Crc;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder as ReaderBuilder,
};
use parquet::basic::Type;
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaDataReader, ParquetStatisticsPolicy,
};
use parquet::file::serialized_reader::SerializedPageReader;
use sonic_client::Cores;

use super::guard::guarded;
use super::lists::{Chunk, ColumnReader};
use super::pages::ENCODINGS;
use super::row_sizes::RowSizes;
use super::{RowCursor, Rows, rows_per_piece, size};
use crate::columnar::{Leaves, Selection, Table};
use crate::read::{EventReader, FormatError, Piece, Result, Wanted};

pub(super) const FORMAT: &str = "Parquet file";
const TOO_FEW_ROWS: &str = "it has fewer rows than the footer counts";

pub(crate) struct ParquetFile {
    columns: Arc<SelectedColumns>,
    /// The number of rows before each row group, and after the last.
    bounds: Vec<u64>,
    cursor: RowCursor,
    piece_bytes: usize,
    /// The latest row group, with the sizes of its rows and the most that one step may decode.
    weighed: Option<(usize, RowSizes, usize)>,
    /// Brings the readers of the last piece, if the next continues its row group. They always
    /// decode this number of rows.
    handed_on: Option<(usize, Vec<mpsc::Receiver<ColumnReader>>)>,
}

/// The columns of the file that the job reads, from which any piece can be decoded.
struct SelectedColumns {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
    selection: Selection,
}

/// The rows of a piece.
#[derive(Clone, Copy)]
struct Stretch {
    group: usize,
    /// How many of the group's rows come before the piece.
    offset: usize,
    rows: usize,
    /// How many of them a reader decodes at once.
    step: usize,
}

impl ParquetFile {
    pub(crate) fn open(path: &Path, size: u64, wanted: &Wanted) -> Result<Self> {
        let (metadata, bounds) = footer(path)?;
        let rows = bounds[bounds.len() - 1];
        Ok(Self {
            columns: Arc::new(SelectedColumns {
                path: path.to_owned(),
                selection: super::select(metadata.schema().fields(), wanted)?,
                metadata,
            }),
            bounds,
            cursor: RowCursor { row: 0, rows, size },
            piece_bytes: super::piece_bytes(wanted),
            weighed: None,
            handed_on: None,
        })
    }
}

/// The footer, and the number of rows before each row group and after the last.
pub(super) fn footer(path: &Path) -> Result<(ArrowReaderMetadata, Vec<u64>)> {
    let metadata = guarded(FORMAT, || parse_footer(path))?;
    let (mut bounds, mut rows) = (vec![0], 0_u64);
    for group in metadata.metadata().row_groups() {
        rows = rows.saturating_add(group.num_rows().cast_unsigned());
        bounds.push(rows);
    }
    let stated = metadata.metadata().file_metadata().num_rows();
    if u64::try_from(stated) != Ok(rows) {
        let cause = format!("its footer counts {stated} rows, and its row groups {rows}");
        return Err(FormatError::Damaged(FORMAT, cause.into()));
    }
    Ok((metadata, bounds))
}

fn parse_footer(path: &Path) -> Result<ArrowReaderMetadata, ParquetError> {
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

impl EventReader for ParquetFile {
    fn next(&mut self, most: u64, _: &mut Vec<u8>, _: &mut Crc) -> Result<Option<Piece>> {
        let before = self.cursor.row;
        let group = self.bounds.partition_point(|&bound| bound <= before) - 1;
        let (start, Some(&end)) = (self.bounds[group], self.bounds.get(group + 1)) else {
            return Ok(None);
        };
        let (_, sizes, step) = match &mut self.weighed {
            Some(weighed) if weighed.0 == group => weighed,
            other => {
                let chunks = self.columns.chunks(group);
                let sizes = RowSizes::of(&self.columns.path, &(start..end), chunks)?;
                let step = sizes.step(self.piece_bytes);
                other.insert((group, sizes, step))
            }
        };
        let usual = rows_per_piece(self.piece_bytes, sizes.mean, most);
        let (offset, step) = (size(before - start), usual.min(*step));
        // Among large rows the steps are short, and a piece takes as many as it has room for.
        let fits = |rows: &usize| sizes.bytes(offset..offset + rows) <= self.piece_bytes;
        let longer = (2 * step..=usual).step_by(step).take_while(fits).last();
        let rows = longer.unwrap_or(step).min(size(end - before));
        let bytes = sizes.bytes(offset..offset + rows);
        let stretch = Stretch {
            group,
            offset,
            rows,
            step,
        };
        self.cursor.row += rows as u64;

        let columns = Arc::clone(&self.columns);
        let channels = columns.selection.leaves().map(|_| mpsc::sync_channel(1));
        let (hand_on, handed_on): (Vec<_>, _) = channels.unzip();
        let handed_on = (self.cursor.row < end).then_some((step, handed_on));
        let earlier = std::mem::replace(&mut self.handed_on, handed_on);
        let earlier = earlier.and_then(|(batch, readers)| (batch == step).then_some(readers));
        let decode = move |cores: &_| columns.decode(stretch, earlier.as_deref(), &hand_on, cores);
        Ok(Some(Piece::Rows(Rows {
            before,
            range: 0..rows,
            bytes,
            table: Box::new(decode),
        })))
    }

    fn skip(&mut self, events: u64, _: &mut Crc) -> Result<u64> {
        self.handed_on = None;
        Ok(self.cursor.skip(events))
    }

    fn kept_types(&self) -> &[FieldRef] {
        &self.columns.selection.kept_types
    }

    fn position(&self) -> u64 {
        self.cursor.position()
    }

    fn bytes_of(&self, events: &Range<u64>) -> Option<Vec<Range<u64>>> {
        let groups = self.bounds.windows(2).enumerate();
        let own = groups.filter(|(_, group)| group[0].max(events.start) < group[1].min(events.end));
        let bytes = |chunk: &ColumnChunkMetaData| {
            let dictionary = chunk.dictionary_page_offset();
            let start = (dictionary.unwrap_or(chunk.data_page_offset())).cast_unsigned();
            start..start.saturating_add(chunk.compressed_size().cast_unsigned())
        };
        let chunks = own.flat_map(|(group, _)| self.columns.chunks(group));
        Some(chunks.map(bytes).collect())
    }
}

impl SelectedColumns {
    /// The parts of a row group that are read.
    fn chunks(&self, group: usize) -> impl Iterator<Item = &ColumnChunkMetaData> {
        let chunks = self.metadata.metadata().row_group(group).columns();
        let leaves = self.selection.leaves().flat_map(|own| own.range.clone());
        leaves.filter_map(|leaf| chunks.get(leaf))
    }

    fn decode(
        &self,
        stretch: Stretch,
        earlier: Option<&[mpsc::Receiver<ColumnReader>]>,
        hand_on: &[mpsc::SyncSender<ColumnReader>],
        cores: &Cores,
    ) -> Result<Arc<Table>> {
        let (mut needed, mut kept) = (Vec::new(), Vec::new());
        for (index, Leaves { column, range }) in self.selection.leaves().enumerate() {
            let handed = earlier.map(|readers| readers[index].recv()).transpose();
            let handed = handed.map_err(|_| FormatError::EarlierRows)?;
            let _core = cores.take();
            let read = || {
                let mut reader = handed.map_or_else(|| self.reader(*column, range, stretch), Ok)?;
                let steps = reader.by_ref().take(stretch.rows.div_ceil(stretch.step));
                let steps = steps.collect::<Result<Vec<_>, _>>()?;
                // The last piece of a row group has nobody to hand it to.
                _ = hand_on[index].send(reader);
                let steps: Vec<_> = steps.iter().map(AsRef::as_ref).collect();
                match concat(&steps) {
                    Ok(array) if array.len() == stretch.rows => Ok(array),
                    _ => Err(ParquetError::General(TOO_FEW_ROWS.to_owned())),
                }
            };
            let leaf = self.metadata.parquet_schema().columns().get(range.start);
            let array = guarded(FORMAT, read).map_err(|error| match leaf {
                Some(leaf) => FormatError::InColumn(leaf.path().string(), error.into()),
                None => error,
            })?;
            if index < self.selection.needed.len() {
                let is_int96 = leaf.is_some_and(|leaf| leaf.physical_type() == Type::INT96);
                let name = self.metadata.schema().field(*column).name();
                needed.push((name, if is_int96 { in_millis(array) } else { array }));
            } else {
                kept.push(array);
            }
        }
        guarded(FORMAT, || Table::new(&self.selection, needed, kept)).map(Arc::new)
    }

    fn reader(
        &self,
        column: usize,
        leaves: &Range<usize>,
        piece: Stretch,
    ) -> Result<ColumnReader, ParquetError> {
        // Clones of one open file would share their position.
        let file = File::open(&self.path)?;
        let group = self.metadata.metadata().row_group(piece.group);
        if let Some([only]) = group.columns().get(leaves.clone())
            && only.encodings().all(|own| ENCODINGS.contains(&own))
        {
            let (file, rows) = (file.try_clone()?, size(group.num_rows().cast_unsigned()));
            let chunk = Chunk {
                leaf: only.column_descr_ptr(),
                pages: Box::new(SerializedPageReader::new(file.into(), only, rows, None)?),
                offset: piece.offset,
                rows: piece.step,
            };
            if let Some(lists) = chunk.into_lists(self.metadata.schema().field(column).data_type())
            {
                return lists;
            }
        }
        let mask = ProjectionMask::leaves(self.metadata.parquet_schema(), leaves.clone());
        let builder = ReaderBuilder::new_with_metadata(file, self.metadata.clone())
            .with_projection(mask)
            .with_row_groups(vec![piece.group])
            .with_batch_size(piece.step);
        let batches = match piece.offset {
            0 => builder.build()?,
            offset => builder.with_offset(offset).build()?,
        };
        let only_column = |batch: RecordBatch| Arc::clone(batch.column(0));
        Ok(Box::new(batches.map(move |own| Ok(only_column(own?)))))
    }
}

/// Spark's INT96 timestamps have no unit of their own, and reach an event in milliseconds.
fn in_millis(column: ArrayRef) -> ArrayRef {
    match column.as_primitive_opt::<TimestampNanosecondType>() {
        Some(times) => Arc::new(times.unary::<_, Int64Type>(|time| time.div_euclid(1_000_000))),
        None => column,
    }
}
