//! How much memory the rows of a Parquet row group will take, told before they are decoded.
//!
//! The footer gives only an average, and a few large events among many empty ones defeat that. A
//! list's repetition levels show where its values lie. The library decodes them only along with the
//! values, so they are walked here: for one list of each large collection, the cheapest to unpack.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use parquet::basic::Type;
use parquet::column::page::PageReader;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::guard::guarded;
use super::pages::parts;
use super::parquet::FORMAT;
use super::runs::Runs;
use super::size;
use crate::read::head::MAX_EVENT_BYTES;
use crate::read::{FormatError, Result};

/// A collection that has less in a row group cannot make a piece too large.
const LARGE_BYTES: usize = 8 << 20;

/// Sizes are known to within this.
const GRAIN_BYTES: usize = 128 << 10;

/// A step may have this many times the bytes of a usual piece.
const SLACK: usize = 4;

pub(super) struct RowSizes {
    /// The mean of the rows' sizes.
    pub(super) mean: usize,
    /// What each row has beside the values that `sums` counts.
    base: usize,
    /// Some rows in order, each with the bytes of large collections up to its end.
    sums: Vec<(usize, usize)>,
}

/// Lists with equally many values, which are taken to have the same lengths.
struct Collection<'a> {
    cheapest: &'a ColumnChunkMetaData,
    bytes: usize,
}

impl RowSizes {
    /// `rows` are those of the group within the file, and `chunks` what is read of them.
    pub(super) fn of<'a>(
        path: &Path,
        rows: &Range<u64>,
        chunks: impl Iterator<Item = &'a ColumnChunkMetaData>,
    ) -> Result<Self> {
        let count = size(rows.end - rows.start).max(1);
        let (mut all, mut collections) = (0_usize, BTreeMap::new());
        for chunk in chunks {
            all = all.saturating_add(decoded_bytes(chunk));
            if chunk.column_descr().max_rep_level() > 0 {
                let new = Collection {
                    cheapest: chunk,
                    bytes: 0,
                };
                let collection = collections.entry(chunk.num_values()).or_insert(new);
                collection.bytes = collection.bytes.saturating_add(decoded_bytes(chunk));
                if chunk.uncompressed_size() < collection.cheapest.uncompressed_size() {
                    collection.cheapest = chunk;
                }
            }
        }
        let mut grains = Vec::new();
        for collection in collections.values().filter(|own| own.bytes > LARGE_BYTES) {
            let name = collection
                .cheapest
                .column_path()
                .parts()
                .first()
                .cloned()
                .unwrap_or_default();
            let too_large = guarded(FORMAT, || collection.weigh(path, count, &mut grains));
            let too_large =
                too_large.map_err(|error| FormatError::InColumn(name.clone(), error.into()))?;
            if let Some(row) = too_large {
                return Err(FormatError::LargeRow(rows.start + row as u64 + 1, name));
            }
        }
        grains.sort_unstable();
        let mut sum = 0_usize;
        for (_, bytes) in &mut grains {
            sum = sum.saturating_add(*bytes);
            *bytes = sum;
        }
        Ok(Self {
            mean: all / count,
            base: all.saturating_sub(sum) / count,
            sums: grains,
        })
    }

    /// About how many bytes these rows of the group have.
    pub(super) fn bytes(&self, rows: Range<usize>) -> usize {
        let before = |row| {
            let grains = self.sums.partition_point(|&(own, _)| own < row);
            grains.checked_sub(1).map_or(0, |last| self.sums[last].1)
        };
        (self.base.saturating_mul(rows.len())).saturating_add(before(rows.end) - before(rows.start))
    }

    /// The most rows that can be decoded at once anywhere in the group, for pieces of this size.
    pub(super) fn step(&self, piece_bytes: usize) -> usize {
        let (mut step, mut before) = (usize::MAX, 0_usize);
        for &(row, sum) in &self.sums {
            let most = before.saturating_add(SLACK * piece_bytes);
            let past = self.sums.partition_point(|&(_, sum)| sum <= most);
            if let Some((too_far, _)) = self.sums.get(past) {
                step = step.min(too_far - row);
            }
            before = sum;
        }
        step.max(1)
    }
}

/// A dictionary makes numbers small in the file, so they count by their width, and at least 4.
fn decoded_bytes(chunk: &ColumnChunkMetaData) -> usize {
    let is_wide = matches!(chunk.column_type(), Type::INT64 | Type::DOUBLE);
    let least = chunk
        .num_values()
        .saturating_mul(if is_wide { 8 } else { 4 });
    size(chunk.uncompressed_size().max(least).unsigned_abs())
}

impl Collection<'_> {
    /// Adds a row with some bytes to `grains` whenever enough have gathered. Gives the first row
    /// that is too large, if one is.
    fn weigh(
        &self,
        path: &Path,
        rows: usize,
        grains: &mut Vec<(usize, usize)>,
    ) -> Result<Option<usize>, ParquetError> {
        let chunk = self.cheapest;
        let value_bytes = self.bytes / size(chunk.num_values().unsigned_abs()).max(1);
        let bits = i16::BITS - chunk.column_descr().max_rep_level().leading_zeros();
        let mut pages = SerializedPageReader::new(Arc::new(File::open(path)?), chunk, rows, None)?;
        let (mut begun, mut in_row, mut gathered, mut too_large) = (0_usize, 0_usize, 0, None);
        while too_large.is_none()
            && let Some(page) = pages.get_next_page()?
        {
            // The oldest encoding of levels is not walked.
            let levels = parts(&page).and_then(|[repetition, ..]| Runs::new(repetition, bits));
            let Some(mut levels) = levels else { continue };
            let mut left = page.num_values() as usize;
            while left > 0
                && let Some((level, count)) = levels.next_equal(left)
            {
                left -= count;
                if level > 0 {
                    in_row = in_row.saturating_add(count.saturating_mul(value_bytes));
                    if in_row > MAX_EVENT_BYTES {
                        too_large = too_large.or(begun.checked_sub(1));
                    }
                    continue;
                }
                gathered = std::mem::take(&mut in_row).saturating_add(gathered);
                if gathered >= GRAIN_BYTES {
                    grains.push((begun.saturating_sub(1), std::mem::take(&mut gathered)));
                }
                begun += count;
            }
        }
        grains.push((begun.saturating_sub(1), gathered.saturating_add(in_row)));
        Ok(too_large)
    }
}
