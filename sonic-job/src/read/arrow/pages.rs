//! Takes the levels and values of lists out of a Parquet column's pages.

use bytes::Bytes;
use parquet::basic::{Encoding, Type};
use parquet::column::page::{Page, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::schema::types::ColumnDescriptor;

use super::runs::Runs;

/// What writers use by default. A column with another encoding is left to the library.
pub(super) const ENCODINGS: [Encoding; 4] = [
    Encoding::PLAIN,
    Encoding::PLAIN_DICTIONARY,
    Encoding::RLE,
    Encoding::RLE_DICTIONARY,
];

/// The bits of a value, whatever they mean.
pub(super) trait Bits: Copy + Default + From<bool> + Send + 'static {
    /// Adds the values in these bytes, which give even the narrowest integer four.
    fn extend(values: &mut Vec<Self>, bytes: &[u8]);

    const STORED: usize;
}

macro_rules! bits {
    ($($own:ty: $stored:ty),*) => {$(
        impl Bits for $own {
            #[allow(clippy::cast_possible_truncation, reason = "the rest is padding")]
            fn extend(values: &mut Vec<Self>, bytes: &[u8]) {
                let stored = bytes.as_chunks().0.iter();
                values.extend(stored.map(|&own| <$stored>::from_le_bytes(own) as Self));
            }

            const STORED: usize = size_of::<$stored>();
        }
    )*};
}
bits!(u8: u32, u16: u32, u32: u32, u64: u64);

/// Some whole lists.
pub(super) struct Lists<T> {
    /// A level for each item, and for each list that has none, which says how much of it is there.
    pub(super) definition: Vec<u8>,
    /// The place of each list's first level.
    pub(super) starts: Vec<usize>,
    /// The items that are not null.
    pub(super) values: Vec<T>,
}

pub(super) struct Pages<T> {
    reader: Box<dyn PageReader>,
    is_boolean: bool,
    /// Every definition level in order. The last is that of a value.
    levels: Vec<u8>,
    dictionary: Vec<T>,
    page: Option<DataPage>,
    /// How many levels the next lists are expected to have.
    room: usize,
}

struct DataPage {
    /// How many levels have not been read.
    left: usize,
    repetition: Runs,
    definition: Runs,
    values: Values,
}

enum Values {
    Plain(Bytes),
    Booleans(Runs),
    InDictionary(Runs),
}

pub(super) fn damaged() -> ParquetError {
    ParquetError::General("its lists do not fit their items".to_owned())
}

impl<T: Bits> Pages<T> {
    /// The column has one level of repetition.
    pub(super) fn new(leaf: &ColumnDescriptor, reader: Box<dyn PageReader>) -> Self {
        Self {
            reader,
            is_boolean: leaf.physical_type() == Type::BOOLEAN,
            levels: (0..=u8::try_from(leaf.max_def_level()).unwrap_or(u8::MAX)).collect(),
            dictionary: Vec::new(),
            page: None,
            room: 0,
        }
    }

    /// The next `count` lists, or as many as are left. A list may go on in the next page.
    pub(super) fn read(&mut self, count: usize) -> Result<Lists<T>> {
        let mut lists = Lists {
            definition: Vec::with_capacity(self.room),
            starts: Vec::with_capacity(count.min(self.room) + 1),
            values: Vec::with_capacity(self.room),
        };
        while let Some(mut page) = self.next_page()? {
            let added = self.add(&mut page, count, &mut lists);
            added.ok_or_else(damaged)?;
            if page.left > 0 {
                self.page = Some(page);
                break;
            }
        }
        self.room = lists.definition.len() + lists.definition.len() / 8;
        Ok(lists)
    }

    fn add(&self, page: &mut DataPage, enough: usize, lists: &mut Lists<T>) -> Option<()> {
        let first = lists.definition.len();
        let len = (page.repetition).find_zeros(page.left, first, &mut lists.starts, enough)?;
        page.left -= len;
        (page.definition).look_up(len, &self.levels, &mut lists.definition)?;
        let count = count_of(*self.levels.last()?, &lists.definition[first..]);
        let values = &mut lists.values;
        match &mut page.values {
            Values::Plain(bytes) => {
                let own = bytes.get(..count * T::STORED)?.len();
                T::extend(values, &bytes.split_to(own));
                Some(())
            }
            Values::Booleans(runs) => runs.look_up(count, &[false, true].map(T::from), values),
            Values::InDictionary(runs) => runs.look_up(count, &self.dictionary, values),
        }
    }

    /// The page that has been begun, or else the next.
    fn next_page(&mut self) -> Result<Option<DataPage>> {
        if self.page.is_some() {
            return Ok(self.page.take());
        }
        while let Some(page) = self.reader.get_next_page()? {
            if page.is_data_page() {
                return self.open(&page).map(Some).ok_or_else(damaged);
            }
            let bytes = page.buffer().get(..page.num_values() as usize * T::STORED);
            self.dictionary.clear();
            T::extend(&mut self.dictionary, bytes.ok_or_else(damaged)?);
        }
        Ok(None)
    }

    fn open(&self, page: &Page) -> Option<DataPage> {
        let [repetition, definition, mut values] = parts(page)?;
        let values = match page.encoding() {
            // A page of empty lists may have nothing here, whatever its encoding.
            _ if values.is_empty() => Values::Plain(values),
            Encoding::PLAIN if self.is_boolean => Values::Booleans(Runs::of_bits(values)),
            Encoding::RLE if self.is_boolean => {
                Values::Booleans(Runs::new(split_counted(&mut values)?, 1)?)
            }
            _ if self.is_boolean => return None,
            Encoding::PLAIN => Values::Plain(values),
            Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY => {
                Values::InDictionary(Runs::new(values.slice(1..), values[0].into())?)
            }
            _ => return None,
        };
        Some(DataPage {
            left: page.num_values() as usize,
            repetition: Runs::new(repetition, 1)?,
            definition: Runs::new(definition, self.levels.last()?.checked_ilog2()? + 1)?,
            values,
        })
    }
}

fn count_of(level: u8, levels: &[u8]) -> usize {
    // Counting in bytes lets one instruction compare many levels.
    let count = |own: &[u8]| own.iter().map(|&own| u8::from(own == level)).sum::<u8>();
    levels.chunks(128).map(count).map(usize::from).sum()
}

/// The repetition levels, definition levels and values in a data page of lists.
pub(super) fn parts(page: &Page) -> Option<[Bytes; 3]> {
    let mut rest = page.buffer().clone();
    match *page {
        Page::DataPage {
            rep_level_encoding: Encoding::RLE,
            def_level_encoding: Encoding::RLE,
            ..
        } => Some([split_counted(&mut rest)?, split_counted(&mut rest)?, rest]),
        Page::DataPageV2 {
            rep_levels_byte_len: repetition,
            def_levels_byte_len: definition,
            ..
        } => Some([
            split(&mut rest, repetition)?,
            split(&mut rest, definition)?,
            rest,
        ]),
        _ => None,
    }
}

fn split(bytes: &mut Bytes, len: u32) -> Option<Bytes> {
    (len as usize <= bytes.len()).then(|| bytes.split_to(len as usize))
}

/// Splits off bytes that follow their count.
fn split_counted(bytes: &mut Bytes) -> Option<Bytes> {
    let len = bytes::Buf::try_get_u32_le(bytes).ok()?;
    split(bytes, len)
}
