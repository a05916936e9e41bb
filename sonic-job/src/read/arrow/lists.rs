//! Decodes a Parquet column of lists of numbers, which is what most of an event is.
//!
//! Parquet gives each item two *levels*, which say whether it begins a list and whether it is there.
//! The library's Arrow reader goes through them one by one, which takes longer than decoding the
//! numbers. Here they are read in runs, and only each list's first ones are looked at.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, GenericListArray, OffsetSizeTrait, PrimitiveArray, UInt64Array,
    downcast_primitive,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, FieldRef};
use parquet::basic::Type;
use parquet::column::page::PageReader;
use parquet::errors::Result;
use parquet::schema::types::ColumnDescPtr;

use super::pages::{Bits, Lists, Pages, damaged};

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

    fn with_offsets<O: OffsetSizeTrait>(self, item: &FieldRef) -> Option<Result<ColumnReader>> {
        use DataType as Arrow;

        let of_value = u8::try_from(self.leaf.max_def_level()).ok()?;
        let items = Items {
            field: Arc::clone(item),
            of_item: of_value - u8::from(self.leaf.self_type().is_optional()),
            of_value,
        };
        Some(match (self.leaf.physical_type(), item.data_type()) {
            (Type::BOOLEAN, Arrow::Boolean) | (Type::INT32, Arrow::Int8 | Arrow::UInt8) => {
                self.reader::<O, u8>(items)
            }
            (Type::INT32, Arrow::Int16 | Arrow::UInt16) => self.reader::<O, u16>(items),
            (Type::FLOAT, Arrow::Float32) | (Type::INT32, Arrow::Int32 | Arrow::UInt32) => {
                self.reader::<O, u32>(items)
            }
            (Type::DOUBLE, Arrow::Float64) | (Type::INT64, Arrow::Int64 | Arrow::UInt64) => {
                self.reader::<O, u64>(items)
            }
            _ => return None,
        })
    }

    fn reader<O: OffsetSizeTrait, T: Bits + ArrowNativeType>(
        self,
        items: Items,
    ) -> Result<ColumnReader> {
        let mut pages = Pages::<T>::new(&self.leaf, self.pages);
        for passed in (0..self.offset).step_by(self.rows) {
            pages.read(self.rows.min(self.offset - passed))?;
        }
        let mut next = move || {
            let lists = pages.read(self.rows)?;
            let has_any = !lists.definition.is_empty();
            has_any.then(|| items.in_lists::<O, T>(lists)).transpose()
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// What a column's lists hold.
struct Items {
    field: FieldRef,
    /// The least definition that an item has. An empty list has one less, and a null list still less.
    of_item: u8,
    /// The definition of an item that is not null.
    of_value: u8,
}

impl Items {
    fn in_lists<O: OffsetSizeTrait, T: ArrowNativeType>(
        &self,
        lists: Lists<T>,
    ) -> Result<ArrayRef> {
        let Lists {
            definition,
            mut starts,
            values,
        } = lists;
        if starts.first() != Some(&0) || O::from_usize(definition.len()).is_none() {
            return Err(damaged());
        }
        let (count, mut total, mut least) = (starts.len(), 0, u8::MAX);
        starts.push(definition.len());
        let mut offsets = vec![O::zero(); starts.len()];
        for (offset, &[start, end]) in offsets[1..].iter_mut().zip(starts.array_windows()) {
            least = least.min(definition[start]);
            total += end - start - usize::from(definition[start] < self.of_item);
            *offset = O::usize_as(total);
        }
        let mut items = self.array(Buffer::from_vec(values));
        if items.len() != total {
            items = arrow_select::take::take(&items, &self.places_of_values(&definition), None)?;
        }
        if items.len() != total {
            return Err(damaged());
        }
        let is_given = |level: u8| level + 1 >= self.of_item;
        let nulls = (!is_given(least)).then(|| {
            let given = |list: usize| is_given(definition[starts[list]]);
            NullBuffer::new(BooleanBuffer::collect_bool(count, given))
        });
        let (field, offsets) = (Arc::clone(&self.field), OffsetBuffer::new(offsets.into()));
        Ok(Arc::new(GenericListArray::try_new(
            field, offsets, items, nulls,
        )?))
    }

    /// Booleans come as a byte each.
    fn array(&self, values: Buffer) -> ArrayRef {
        macro_rules! numbers {
            ($kind:ty) => {
                Arc::new(PrimitiveArray::<$kind>::new(values.into(), None))
            };
        }
        downcast_primitive! {
            self.field.data_type() => (numbers),
            _ => {
                let bits = BooleanBuffer::collect_bool(values.len(), |place| values[place] != 0);
                Arc::new(BooleanArray::new(bits, None))
            }
        }
    }

    /// For each item, its place among those that are not null.
    fn places_of_values(&self, definition: &[u8]) -> UInt64Array {
        let mut places = 0..;
        let place = |&level: &u8| (level == self.of_value).then(|| places.next())?;
        let items = definition.iter().filter(|&&level| level >= self.of_item);
        items.map(place).collect()
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{
        Array, Float32Array, Float64Array, Int8Array, Int16Array, Int32Array, Int64Array,
        LargeListArray, ListArray, RecordBatch, UInt8Array, UInt16Array, UInt32Array,
    };
    use arrow_schema::Field;
    use parquet::arrow::ArrowWriter;
    use parquet::basic::Encoding;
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

    fn written(
        array: &ArrayRef,
        format: (WriterVersion, bool),
        offset: usize,
        rows: usize,
    ) -> Chunk {
        let batch = RecordBatch::try_from_iter([("x", Arc::clone(array))]).unwrap();
        let properties = WriterProperties::builder()
            .set_writer_version(format.0)
            .set_dictionary_enabled(format.1)
            .set_encoding(Encoding::PLAIN)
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
            for (version, has_dictionary, offset, rows) in [
                (WriterVersion::PARQUET_1_0, true, 0, 3),
                (WriterVersion::PARQUET_1_0, false, 21, 100),
                (WriterVersion::PARQUET_2_0, true, 19, 7),
                (WriterVersion::PARQUET_2_0, false, 5, 11),
            ] {
                let chunk = written(&array, (version, has_dictionary), offset, rows);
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
        let items = Items {
            field: Arc::new(Field::new("item", DataType::Int32, false)),
            of_item: 1,
            of_value: 1,
        };
        for (start, definition, values) in [(1, [1, 1], 2), (0, [1, 0], 1), (0, [0, 0], 0)] {
            let lists = Lists {
                definition: definition.into(),
                starts: vec![start],
                values: vec![7_u32; values],
            };
            assert!(items.in_lists::<i32, _>(lists).is_err());
        }
    }
}
