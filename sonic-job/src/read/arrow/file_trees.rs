//! Parquet and Arrow files as trees, so that they can be joined with others.

use std::fs::File;
use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_ipc::reader::FileReader;
use arrow_schema::{ArrowError, Schema};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use sonic_client::BoxError;

use super::guard::guarded;
use super::row_sizes::RowSizes;
use super::{BatchReader, Tree, ipc, parquet as own_parquet, rows_per_piece, size};
use crate::read::Result;

const BATCH_BYTES: usize = 2 << 20;
const TOO_FEW_ROWS: &str = "it has fewer rows than it counts";

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

pub(crate) struct FileTree {
    path: PathBuf,
    schema: Schema,
    names: Vec<String>,
    /// The number of rows before each row group or batch, and after the last.
    bounds: Vec<u64>,
    /// `None` for an Arrow file.
    parquet: Option<ArrowReaderMetadata>,
}

impl FileTree {
    pub(crate) fn of_parquet(path: &Path) -> Result<Self> {
        let (metadata, bounds) = own_parquet::footer(path)?;
        Ok(Self::new(
            path,
            &metadata.schema().clone(),
            bounds,
            Some(metadata),
        ))
    }

    pub(crate) fn of_arrow(path: &Path) -> Result<Self> {
        let open = |projection| FileReader::try_new_buffered(File::open(path)?, projection);
        guarded(ipc::FORMAT, || {
            let mut bounds = vec![0];
            for batch in open(Some(Vec::new()))? {
                bounds.push(bounds[bounds.len() - 1] + batch?.num_rows() as u64);
            }
            Ok::<_, ArrowError>(Self::new(path, &open(None)?.schema(), bounds, None))
        })
    }

    fn new(
        path: &Path,
        schema: &Schema,
        bounds: Vec<u64>,
        parquet: Option<ArrowReaderMetadata>,
    ) -> Self {
        Self {
            path: path.into(),
            names: schema
                .fields()
                .iter()
                .map(|own| own.name().clone())
                .collect(),
            schema: schema.clone(),
            bounds,
            parquet,
        }
    }

    /// The batches of the row groups from `first` on.
    fn parquet_batches(
        &self,
        metadata: &ArrowReaderMetadata,
        columns: &[usize],
        first: usize,
    ) -> Batches {
        let mask = ProjectionMask::roots(metadata.parquet_schema(), columns.iter().copied());
        let (path, metadata, bounds) = (self.path.clone(), metadata.clone(), self.bounds.clone());
        let groups = first..bounds.len() - 1;
        let open = move |group: usize| -> Result<Batches, BoxError> {
            let chunks = metadata
                .metadata()
                .row_group(group)
                .columns()
                .iter()
                .enumerate();
            let chunks = chunks.filter(|(leaf, _)| mask.leaf_included(*leaf));
            let rows = bounds[group]..bounds[group + 1];
            let sizes = RowSizes::of(&path, &rows, chunks.map(|(_, chunk)| chunk))?;
            let usual = rows_per_piece(BATCH_BYTES, sizes.mean, u64::MAX);
            let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(
                File::open(&path)?,
                metadata.clone(),
            )
            .with_projection(mask.clone())
            .with_row_groups(vec![group])
            .with_batch_size(usual.min(sizes.step(BATCH_BYTES)));
            Ok(Box::new(builder.build()?))
        };
        let failed =
            |error| Box::new([Err(ArrowError::ExternalError(error))].into_iter()) as Batches;
        Box::new(groups.flat_map(move |group| open(group).unwrap_or_else(failed)))
    }
}

impl Tree for FileTree {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn rows(&self) -> u64 {
        self.bounds[self.bounds.len() - 1]
    }

    /// Batches end at the same rows from wherever they start.
    fn read(&self, columns: &[String], first_row: u64) -> Result<BatchReader, BoxError> {
        let positions = (0..self.names.len()).filter(|&own| columns.contains(&self.names[own]));
        let positions: Vec<_> = positions.collect();
        if positions.len() > columns.len() {
            return Err("two of its columns have one name".into());
        }
        let first = self.bounds.partition_point(|&bound| bound <= first_row) - 1;
        let batches: Batches = match &self.parquet {
            _ if first_row >= self.rows() => Box::new([].into_iter()),
            Some(metadata) => self.parquet_batches(metadata, &positions, first),
            None => {
                let file = File::open(&self.path)?;
                let mut reader = FileReader::try_new_buffered(file, Some(positions.clone()))?;
                reader.set_index(first)?;
                Box::new(reader)
            }
        };
        let mut unwanted = size(first_row - self.bounds[first]);
        let batches = batches.map(move |batch| {
            let batch = batch?;
            let cut = unwanted.min(batch.num_rows());
            unwanted -= cut;
            Ok(batch.slice(cut, batch.num_rows() - cut))
        });
        let schema = self.schema.project(&positions)?.into();
        Ok(Box::new(RecordBatchIterator::new(batches, schema)))
    }

    fn problem(&self) -> BoxError {
        TOO_FEW_ROWS.into()
    }
}
