//! Results as Parquet.
//!
//! A Parquet file has its index at its end, so it cannot be continued, and its types are not known
//! until every product has been seen. So rows go to a spool of Arrow streams, each with the types
//! that its own rows show, and the file is made from the spool when the job has finished.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;

use super::Stop;
use super::files::Files;
use super::sink::{Row, Sink};
use super::state::Prefix;
use super::target::Target;
use crate::job::columnar::{Columns, PendingRows};
use crate::job::keep::Keep;
use crate::{BoxError, Cores};

/// The key under which the file's metadata says what made it.
const METADATA_KEY: &str = "sonic";

/// The writer holds a row group in memory.
const ROW_GROUP_BYTES: usize = 16 << 20;

pub(super) struct Parquet {
    out: PathBuf,
    draft: PathBuf,
    spool: Target,
    /// Those of all rows in the spool.
    columns: Columns,
    pending: PendingRows,
    is_published: bool,
    cores: Cores,
}

impl Parquet {
    pub(super) fn new(
        files: &Files,
        spool: Target,
        keep: &[Keep],
        is_published: bool,
        cores: &Cores,
    ) -> Result<Self, String> {
        let mut columns = Columns::new(keep);
        let note = |batch: RecordBatch| Ok(columns.include(&batch)?);
        read_spool(&spool.path, note)
            .map_err(|error| format!("cannot read {}: {error}", spool.path.display()))?;
        Ok(Self {
            out: files.real_out(),
            draft: files.parquet_draft(),
            spool,
            columns,
            pending: PendingRows::new(keep),
            is_published,
            cores: cores.clone(),
        })
    }

    fn spool_pending(&mut self) -> Result<(), BoxError> {
        let core = self.cores.take();
        let Some(batch) = self.pending.to_batch()? else {
            return Ok(());
        };
        self.columns.include(&batch)?;
        let mut stream = StreamWriter::try_new(Vec::new(), batch.schema_ref())?;
        stream.write(&batch)?;
        drop(core);
        self.spool.append(&stream.into_inner()?)?;
        self.pending.clear();
        Ok(())
    }

    fn write_draft(&self, provenance: &str) -> Result<Prefix, BoxError> {
        let metadata = KeyValue::new(METADATA_KEY.to_owned(), provenance.to_owned());
        // Readers that follow the Arrow schema show only the metadata that is in it.
        let schema = self
            .columns
            .schema()
            .with_metadata([(METADATA_KEY, provenance)]);
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
            .set_key_value_metadata(Some(vec![metadata]));
        let (file, schema) = (File::create(&self.draft)?, Arc::new(schema));
        let mut writer = ArrowWriter::try_new(file, Arc::clone(&schema), Some(properties.build()))?;
        read_spool(&self.spool.path, |batch| {
            Ok(writer.write(&Columns::conform(&batch, &schema)?)?)
        })?;
        writer.into_inner()?.sync_data()?;
        Ok(Prefix::of_file(&self.draft)?)
    }

    fn failure(&self, error: &BoxError) -> String {
        format!("cannot write {}: {error}", self.out.display())
    }
}

fn read_spool(
    path: &Path,
    mut take: impl FnMut(RecordBatch) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let mut file = BufReader::new(File::open(path)?);
    while !file.fill_buf()?.is_empty() {
        for batch in StreamReader::try_new(&mut file, None)? {
            take(batch?)?;
        }
    }
    Ok(())
}

impl Sink for Parquet {
    fn write(&mut self, rows: Vec<Row>) -> Result<(), Stop> {
        if self.is_published {
            let why = "it is complete, and the input now has more events";
            return Err(Stop::Failed(super::state::State::refusal(&self.out, why)));
        }
        if self.pending.is_full() {
            self.spool_pending()
                .map_err(|error| Stop::Failed(self.failure(&error)))?;
        }
        for Row { kept, product } in rows {
            self.pending.push(kept, product);
        }
        Ok(())
    }

    fn commit(&mut self) -> Result<Prefix, String> {
        self.spool_pending().map_err(|error| self.failure(&error))?;
        self.spool.commit()
    }

    fn publish(
        &mut self,
        provenance: &str,
        record: &mut dyn FnMut(Prefix) -> Result<(), String>,
    ) -> Result<(), String> {
        if !self.is_published {
            let mut publish = || {
                record(self.write_draft(provenance)?)?;
                Ok(fs::rename(&self.draft, &self.out)?)
            };
            publish().map_err(|error| {
                _ = fs::remove_file(&self.draft);
                self.failure(&error)
            })?;
        }
        // It has served its purpose, and a later run would remove it.
        _ = fs::remove_file(&self.spool.path);
        Ok(())
    }
}
