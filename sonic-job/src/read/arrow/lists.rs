//! Decodes a Parquet column of lists of numbers, which is what most of an event is.
//!
//! Parquet gives each item two *levels*, which say whether it begins a list and whether it is there.
//! The library's Arrow reader goes through them one by one, which takes longer than decoding the
//! numbers. Here only each list's first levels are looked at.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, GenericListArray, Int8Array, Int16Array,
    Int32Array, Int64Array, OffsetSizeTrait, UInt8Array, UInt16Array, UInt32Array, UInt64Array,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef};
use parquet::basic::Type;
use parquet::column::page::PageReader;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{self, BoolType, DoubleType, FloatType, Int32Type, Int64Type};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescPtr;

/// Decodes a column, some rows at a time.
pub(super) type ColumnReader = Box<dyn Iterator<Item = Result<ArrayRef>> + Send>;

/// One column of one row group.
pub(super) struct Chunk {
    pub(super) leaf: ColumnDescPtr,
    pub(super) pages: Box<dyn PageReader>,
    /// How many rows are passed over first.
    pub(super) offset: usize,
    /// How many rows are decoded at a time.
    pub(super) rows: usize,
}

impl Chunk {
    /// Gives `None` unless the column is lists of numbers or booleans.
    pub(super) fn into_lists(self, kind: &DataType) -> Option<Result<ColumnReader>> {
        match kind {
            _ if self.leaf.max_rep_level() != 1 => None,
            DataType::List(item) => self.with_offsets::<i32>(item),
            DataType::LargeList(item) => self.with_offsets::<i64>(item),
            _ => None,
        }
    }

    #[allow(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "Parquet keeps each integer's bits in a signed one of 32 or 64"
    )]
    fn with_offsets<O: OffsetSizeTrait>(self, item: &FieldRef) -> Option<Result<ColumnReader>> {
        macro_rules! read {
            ($stored:ty => $array:ty $(, $number:ty)?) => {
                self.reader::<O, $stored>(Arc::clone(item), |values| {
                    $(let values = Vec::from_iter(values.into_iter().map(|own| own as $number));)?
                    Arc::new(<$array>::from(values))
                })
            };
        }
        Some(match (self.leaf.physical_type(), item.data_type()) {
            (Type::BOOLEAN, DataType::Boolean) => read!(BoolType => BooleanArray),
            (Type::FLOAT, DataType::Float32) => read!(FloatType => Float32Array),
            (Type::DOUBLE, DataType::Float64) => read!(DoubleType => Float64Array),
            (Type::INT32, DataType::Int8) => read!(Int32Type => Int8Array, i8),
            (Type::INT32, DataType::Int16) => read!(Int32Type => Int16Array, i16),
            (Type::INT32, DataType::Int32) => read!(Int32Type => Int32Array),
            (Type::INT64, DataType::Int64) => read!(Int64Type => Int64Array),
            (Type::INT32, DataType::UInt8) => read!(Int32Type => UInt8Array, u8),
            (Type::INT32, DataType::UInt16) => read!(Int32Type => UInt16Array, u16),
            (Type::INT32, DataType::UInt32) => read!(Int32Type => UInt32Array, u32),
            (Type::INT64, DataType::UInt64) => read!(Int64Type => UInt64Array, u64),
            _ => return None,
        })
    }

    fn reader<O: OffsetSizeTrait, T: data_type::DataType>(
        self,
        item: FieldRef,
        into_array: fn(Vec<T::T>) -> ArrayRef,
    ) -> Result<ColumnReader> {
        let of_value = self.leaf.max_def_level();
        let of_item = of_value - i16::from(self.leaf.self_type().is_optional());
        let (mut column, mut room) = (ColumnReaderImpl::<T>::new(self.leaf, self.pages), 0);
        column.skip_records(self.offset)?;
        let mut next = move || {
            let [mut repetition, mut definition] = [room; 2].map(Vec::with_capacity);
            let mut values = Vec::with_capacity(room);
            let (lists, _, len) = column.read_records(
                self.rows,
                Some(&mut definition),
                Some(&mut repetition),
                &mut values,
            )?;
            room = len + len / 8;
            let levels = Levels {
                repetition,
                definition,
                of_item,
                of_value,
            };
            let array = || levels.into_array::<O>(lists, &item, into_array(values));
            (lists > 0).then(array).transpose()
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// A pair of levels for each item, and for each list that has none.
struct Levels {
    /// 0 where a list begins.
    repetition: Vec<i16>,
    definition: Vec<i16>,
    /// The least definition that an item has. An empty list has one less, and a null list still less.
    of_item: i16,
    /// The definition of an item that is not null.
    of_value: i16,
}

impl Levels {
    fn into_array<O: OffsetSizeTrait>(
        self,
        lists: usize,
        item: &FieldRef,
        values: ArrayRef,
    ) -> Result<ArrayRef> {
        let damaged = || ParquetError::General("its lists do not fit their items".to_owned());
        let starts = self.starts(lists).ok_or_else(damaged)?;
        let first = |list: usize| self.definition[starts[list]];
        let len = |list| starts[list + 1] - starts[list] - usize::from(first(list) < self.of_item);
        let offsets = OffsetBuffer::<O>::from_lengths((0..lists).map(len));
        let total = offsets[lists].as_usize();
        let items = if values.len() == total {
            values
        } else {
            arrow_select::take::take(&values, &self.places_of_values(), None)?
        };
        if items.len() != total {
            return Err(damaged());
        }
        let are_given = BooleanBuffer::collect_bool(lists, |list| first(list) >= self.of_item - 1);
        let nulls = Some(NullBuffer::new(are_given)).filter(|own| own.null_count() > 0);
        let array = GenericListArray::try_new(Arc::clone(item), offsets, items, nulls)?;
        Ok(Arc::new(array))
    }

    /// Where the levels of each of so many lists begin, and where the last one's end.
    fn starts(&self, lists: usize) -> Option<Vec<usize>> {
        const STRIDE: usize = 64;
        let (mut starts, mut found) = (vec![0; lists + 1], 0);
        // Neither inner loop branches on a level, so both long and short lists are quick.
        for (run, levels) in self.repetition.chunks(STRIDE).enumerate() {
            if levels.iter().copied().fold(1, i16::min) == 0 {
                for (place, &level) in levels.iter().enumerate() {
                    *starts.get_mut(found)? = run * STRIDE + place;
                    found += usize::from(level == 0);
                }
            }
        }
        starts[lists] = self.repetition.len();
        (found == lists && starts[0] == 0).then_some(starts)
    }

    /// For each item, its place among those that are not null.
    fn places_of_values(&self) -> UInt64Array {
        let (items, mut places) = (self.definition.iter(), 0..);
        let place = |&level: &i16| (level == self.of_value).then(|| places.next())?;
        let items = items.filter(|&&level| level >= self.of_item);
        items.map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{Array, LargeListArray, ListArray, RecordBatch};
    use arrow_schema::Field;
    use parquet::arrow::ArrowWriter;
    use parquet::file::metadata::ParquetMetaDataReader;
    use parquet::file::properties::{WriterProperties, WriterVersion};
    use parquet::file::serialized_reader::SerializedPageReader;

    use super::*;

    const ROWS: usize = 60;

    /// Empty, short and long lists of these three values, with all kinds of nulls or with none.
    fn lists(values: &ArrayRef, has_nulls: bool) -> [ArrayRef; 2] {
        let is_given = |row: usize| !has_nulls || row % 7 != 3;
        let len = |row| [0, 1, 200, 0, 3][row % 5] * usize::from(is_given(row));
        let total = (0..ROWS).map(len).sum::<usize>() as u64;
        // The first lists have nothing but nulls.
        let place =
            |own: u64| (!has_nulls || (own > 300 && !own.is_multiple_of(5))).then_some(own % 3);
        let places: UInt64Array = (0..total).map(place).collect();
        let items = arrow_select::take::take(values, &places, None).unwrap();
        let item = Arc::new(Field::new("item", values.data_type().clone(), has_nulls));
        let nulls = has_nulls.then(|| (0..ROWS).map(is_given).collect::<NullBuffer>());
        let small = OffsetBuffer::from_lengths((0..ROWS).map(len));
        let large = OffsetBuffer::from_lengths((0..ROWS).map(len));
        let small = ListArray::new(item.clone(), small, items.clone(), nulls.clone());
        let large = LargeListArray::new(item, large, items, nulls);
        [Arc::new(small), Arc::new(large)]
    }

    fn written(array: &ArrayRef, version: WriterVersion, offset: usize, rows: usize) -> Chunk {
        let batch = RecordBatch::try_from_iter([("x", Arc::clone(array))]).unwrap();
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_write_batch_size(8)
            .set_data_page_row_count_limit(8);
        let file = tempfile::tempfile().unwrap();
        let mut writer =
            ArrowWriter::try_new(&file, batch.schema(), Some(properties.build())).unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        let footer = ParquetMetaDataReader::new()
            .parse_and_finish(&file)
            .unwrap();
        let column = footer.row_group(0).column(0);
        Chunk {
            leaf: column.column_descr_ptr(),
            pages: Box::new(SerializedPageReader::new(Arc::new(file), column, ROWS, None).unwrap()),
            offset,
            rows,
        }
    }

    #[test]
    fn lists_of_every_type_are_read_as_they_were_written() {
        macro_rules! extremes {
            ($($array:ty: $number:ty),*) => {
                vec![$(Arc::new(<$array>::from(vec![<$number>::MIN, 1_u8.try_into().unwrap(), <$number>::MAX])) as ArrayRef),*]
            };
        }
        let mut all = extremes!(Int8Array: i8, Int16Array: i16, Int32Array: i32, Int64Array: i64,
            UInt8Array: u8, UInt16Array: u16, UInt32Array: u32, UInt64Array: u64,
            Float32Array: f32, Float64Array: f64);
        all.push(Arc::new(BooleanArray::from(vec![true, false, false])));
        for array in (all.iter()).flat_map(|own| [lists(own, false), lists(own, true)].concat()) {
            for (version, offset, rows) in [
                (WriterVersion::PARQUET_1_0, 0, 3),
                (WriterVersion::PARQUET_1_0, 21, 100),
                (WriterVersion::PARQUET_2_0, 9, 17),
            ] {
                let chunk = written(&array, version, offset, rows);
                let mut read = chunk.into_lists(array.data_type()).unwrap().unwrap();
                for start in (offset..ROWS).step_by(rows) {
                    let expected = array.slice(start, rows.min(ROWS - start));
                    assert_eq!(read.next().unwrap().unwrap().to_data(), expected.to_data());
                }
                assert!(read.next().is_none());
            }
        }
    }

    #[test]
    fn levels_that_do_not_fit_their_values_are_refused() {
        let item = Arc::new(Field::new("item", DataType::Int32, false));
        for (repetition, definition, lists, values) in [
            ([1, 0], [1, 1], 1, 2),
            ([0, 0], [1, 1], 1, 2),
            ([0, 1], [1, 1], 2, 2),
            ([0, 1], [1, 0], 1, 1),
        ] {
            let levels = Levels {
                repetition: repetition.into(),
                definition: definition.into(),
                of_item: 1,
                of_value: 1,
            };
            let values = Arc::new(Int32Array::from(vec![7; values]));
            assert!(levels.into_array::<i32>(lists, &item, values).is_err());
        }
    }
}
