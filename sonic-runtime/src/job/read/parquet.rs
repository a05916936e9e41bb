//! Parquet, one row an event. A row becomes JSON, so that both formats follow the same rules.

use std::fs::File;
use std::io::{self, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};

use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::reader::{ReaderIter, TreeBuilder};
use parquet::record::{Field, Row};
use serde::Serialize;

use super::{Format, Record, Spot};
use crate::job::data::Text;

pub(super) struct Rows {
    file: SerializedFileReader<File>,
    size: u64,
    next_group: usize,
    /// The rest of the current row group.
    unread: Option<ReaderIter>,
    /// The number of rows that have been read, and that number at the end of the current group.
    row: u64,
    group_end: u64,
}

impl Rows {
    pub(super) fn new(file: File, size: u64) -> Result<Self, String> {
        Ok(Self {
            file: guarded(|| SerializedFileReader::new(file))?,
            size,
            next_group: 0,
            unread: None,
            row: 0,
            group_end: 0,
        })
    }

    /// Makes the next row group the current one, if there is one, and leaves it unopened.
    fn enter_group(&mut self) -> bool {
        let Some(group) = self.file.metadata().row_groups().get(self.next_group) else {
            return false;
        };
        let rows = u64::try_from(group.num_rows()).unwrap_or(0);
        self.group_end = self.group_end.saturating_add(rows);
        self.next_group += 1;
        self.unread = None;
        true
    }

    fn next_row(&mut self) -> Result<Option<Row>, ParquetError> {
        while self.row == self.group_end {
            if !self.enter_group() {
                return Ok(None);
            }
        }
        let rows = match &mut self.unread {
            Some(rows) => rows,
            unopened => {
                let schema = self.file.metadata().file_metadata().schema_descr_ptr();
                let group = self.file.get_row_group(self.next_group - 1)?;
                unopened.insert(TreeBuilder::new().as_iter(schema, &*group)?)
            }
        };
        self.row += 1;
        rows.next().transpose()
    }
}

impl Format for Rows {
    fn next(&mut self, text: &mut Vec<u8>) -> Result<Option<Record>, String> {
        let number = self.row + 1;
        let row = guarded(|| self.next_row()).map_err(|error| format!("row {number}: {error}"))?;
        let Some(row) = row else {
            return Ok(None);
        };
        write_row(text, &row).map_err(|error| error.to_string())?;
        Ok(Some(Record {
            spot: Spot::Row(number),
            too_long: false,
        }))
    }

    /// Only to the end of a row group, since rows can be found only by decoding them.
    fn jump(&mut self, events: u64) -> u64 {
        let start = self.row;
        while self.group_end - start <= events {
            self.row = self.group_end;
            if !self.enter_group() {
                break;
            }
        }
        self.row - start
    }

    fn has_arrived(&self) -> bool {
        true
    }

    fn position(&self) -> u64 {
        let rows = self.file.metadata().file_metadata().num_rows();
        let done = u128::from(self.size) * u128::from(self.row);
        u64::try_from(done / u128::from(rows.unsigned_abs().max(1))).unwrap_or(self.size)
    }
}

/// The library asserts on some damaged files and unusual schemas.
fn guarded<T>(read: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, String> {
    let unreadable = "the Parquet file is damaged, or in a form that cannot be read";
    catch_unwind(AssertUnwindSafe(read))
        .map_err(|_| unreadable.to_owned())?
        .map_err(|error| format!("{unreadable}: {error}"))
}

fn write_row(text: &mut Vec<u8>, row: &Row) -> io::Result<()> {
    write_all(
        text,
        *b"{}",
        row.get_column_iter(),
        |text, (name, field)| write_member(text, name, field),
    )
}

fn write_member(text: &mut Vec<u8>, name: &str, field: &Field) -> io::Result<()> {
    write_value(text, name)?;
    text.push(b':');
    write_field(text, field)
}

fn write_field(text: &mut Vec<u8>, field: &Field) -> io::Result<()> {
    match field {
        Field::Null => text.write_all(b"null"),
        Field::Bool(on) => write_value(text, on),
        Field::Byte(number) => write_value(text, number),
        Field::Short(number) => write_value(text, number),
        Field::Int(number) | Field::Date(number) | Field::TimeMillis(number) => {
            write_value(text, number)
        }
        Field::Long(number)
        | Field::TimeMicros(number)
        | Field::TimestampMillis(number)
        | Field::TimestampMicros(number) => write_value(text, number),
        Field::UByte(number) => write_value(text, number),
        Field::UShort(number) => write_value(text, number),
        Field::UInt(number) => write_value(text, number),
        Field::ULong(number) => write_value(text, number),
        Field::Float16(number) => write_float(text, number.to_f64()),
        Field::Float(number) => write_float(text, (*number).into()),
        Field::Double(number) => write_float(text, *number),
        Field::Decimal(_) => write!(text, "{}", field.to_string().trim_end_matches('.')),
        Field::Str(string) => write_value(text, string),
        Field::Bytes(bytes) => write_value(text, &Text(bytes.data().to_vec())),
        Field::Group(row) => write_row(text, row),
        Field::ListInternal(list) => write_all(text, *b"[]", list.elements(), write_field),
        Field::MapInternal(map) => {
            write_all(text, *b"{}", map.entries(), |text, entry| match entry {
                (Field::Str(key), field) => write_member(text, key, field),
                (key, field) => write_member(text, &key.to_string(), field),
            })
        }
    }
}

fn write_all<T>(
    text: &mut Vec<u8>,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    write: impl Fn(&mut Vec<u8>, T) -> io::Result<()>,
) -> io::Result<()> {
    text.push(open);
    for (index, item) in items.into_iter().enumerate() {
        if index > 0 {
            text.push(b',');
        }
        write(text, item)?;
    }
    text.push(close);
    Ok(())
}

fn write_float(text: &mut Vec<u8>, number: f64) -> io::Result<()> {
    match number {
        f64::INFINITY => text.write_all(b"Infinity"),
        f64::NEG_INFINITY => text.write_all(b"-Infinity"),
        _ if number.is_nan() => text.write_all(b"NaN"),
        _ => write_value(text, &number),
    }
}

fn write_value(text: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) -> io::Result<()> {
    Ok(serde_json::to_writer(text, value)?)
}
