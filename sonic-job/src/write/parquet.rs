//! Makes a Parquet file of a job's results.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Time32MillisecondType, Time32SecondType, TimestampMillisecondType, TimestampSecondType,
};
use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, Field, Schema, TimeUnit};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use sonic_client::BoxError;

use crate::columnar::Retype;

/// The writer holds a row group in memory.
const ROW_GROUP_BYTES: usize = 8 << 20;

/// Parquet has no unit of seconds, and the library would write such a time as a bare integer.
const IN_MILLISECONDS: Retype = Retype {
    applies: |field| {
        use {DataType as T, TimeUnit::Second};
        matches!(
            field.data_type(),
            T::Timestamp(Second, _) | T::Time32(Second)
        )
    },
    change: in_milliseconds,
};

fn in_milliseconds(field: &Field, times: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let overflow = || ArrowError::ArithmeticOverflow(format!("`{}` in milliseconds", field.name()));
    if let Some(times) = times.as_primitive_opt::<TimestampSecondType>() {
        let scale = |time: i64| time.checked_mul(1000).ok_or_else(overflow);
        let scaled = times.try_unary::<_, TimestampMillisecondType, _>(scale)?;
        return Ok(Arc::new(scaled.with_timezone_opt(times.timezone())));
    }
    let scale = |time: i32| time.checked_mul(1000).ok_or_else(overflow);
    let times = times.as_primitive::<Time32SecondType>();
    Ok(Arc::new(
        times.try_unary::<_, Time32MillisecondType, _>(scale)?,
    ))
}

/// Fails if Parquet has no form for one of the columns.
pub(super) fn check(schema: &Schema) -> Result<(), BoxError> {
    // The library panics on a union.
    let converted = crate::read::arrow::unwinding(|| ArrowSchemaConverter::new().convert(schema));
    converted.ok_or("Parquet cannot hold their types")??;
    Ok(())
}

/// `state` goes into the footer alone, so that it is no part of the schema.
pub(super) fn write(
    path: &Path,
    results: impl RecordBatchReader,
    state: KeyValue,
) -> Result<(), BoxError> {
    let given = results.schema();
    let fields = IN_MILLISECONDS.fields(given.fields())?;
    let schema = Arc::new(Schema::new_with_metadata(fields, given.metadata().clone()));
    // Readers that ignore the Arrow schema show only the file's own metadata.
    let metadata = schema.metadata().iter();
    let metadata = metadata.map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        // Results rarely repeat, and each column's dictionary would take megabytes to find that out.
        .set_dictionary_enabled(false)
        .set_coerce_types(true)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .set_key_value_metadata(Some(metadata.chain([state]).collect()));
    let mut writer = ArrowWriter::try_new(
        File::create(path)?,
        Arc::clone(&schema),
        Some(properties.build()),
    )?;
    for batch in results {
        let batch = batch?;
        let columns = given.fields().iter().zip(batch.columns());
        let columns = columns.map(|(field, array)| IN_MILLISECONDS.array(field, array));
        let columns = columns.collect::<Result<_, _>>()?;
        writer.write(&RecordBatch::try_new(Arc::clone(&schema), columns)?)?;
    }
    writer.close()?;
    Ok(())
}
