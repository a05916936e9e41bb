//! The state of a finished Parquet output, which is in that file's footer.
//!
//! polars refuses a folder that has any other file with something in it, whatever its name.

use std::fs::File;
use std::path::Path;

use parquet::file::metadata::{KeyValue, ParquetMetaDataReader};

use crate::read::arrow::unwinding;

const KEY: &str = "sonic.resume";

/// What the footer of a finished output holds.
pub(crate) fn entry(state: &super::State) -> serde_json::Result<KeyValue> {
    let text = serde_json::to_string(&state.without_names())?;
    Ok(KeyValue::new(KEY.to_owned(), text))
}

pub(super) fn read(out: &Path) -> Option<Vec<u8>> {
    let file = File::open(Some(out).filter(|out| out.is_file())?).ok()?;
    let footer = unwinding(|| ParquetMetaDataReader::new().parse_and_finish(&file))?.ok()?;
    let mut entries = footer.file_metadata().key_value_metadata()?.iter();
    Some(
        entries
            .find(|entry| entry.key == KEY)?
            .value
            .clone()?
            .into(),
    )
}
