//! Makes a Parquet file of a job's results.

use std::fs::File;
use std::path::Path;

use arrow_array::RecordBatchReader;
use arrow_schema::Schema;
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use sonic_client::BoxError;

/// The writer holds a row group in memory.
const ROW_GROUP_BYTES: usize = 8 << 20;

/// Fails if Parquet has no form for one of the columns.
pub(super) fn check(schema: &Schema) -> Result<(), BoxError> {
    // The library panics on a union.
    let converted = crate::read::arrow::unwinding(|| ArrowSchemaConverter::new().convert(schema));
    converted.ok_or("Parquet cannot hold their types")??;
    Ok(())
}

pub(super) fn write(path: &Path, results: impl RecordBatchReader) -> Result<(), BoxError> {
    let schema = results.schema();
    // Readers that ignore the Arrow schema show only the file's own metadata.
    let metadata = schema.metadata().iter();
    let metadata = metadata.map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        // Results rarely repeat, and each column's dictionary would take megabytes to find that out.
        .set_dictionary_enabled(false)
        .set_coerce_types(true)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_key_value_metadata(Some(metadata.collect()));
    let mut writer = ArrowWriter::try_new(File::create(path)?, schema, Some(properties.build()))?;
    for batch in results {
        writer.write(&batch?)?;
    }
    writer.close()?;
    Ok(())
}
