//! The formats that give Arrow's columns, one row an event.

mod batches;
mod file_trees;
mod guard;
mod hosted;
mod ipc;
mod joined;
mod lists;
mod pages;
mod parquet;
mod row_sizes;
mod runs;

use std::ops::Range;
use std::sync::Arc;

use sonic_client::Cores;

pub(crate) use self::batches::Batches;
pub(super) use self::file_trees::FileTree;
pub(crate) use self::guard::unwinding;
pub(super) use self::hosted::TreeFile;
#[cfg(feature = "host")]
pub(crate) use self::hosted::host_columns;
pub use self::hosted::{BatchReader, Tree};
pub(super) use self::joined::{Joined, Member};
pub(super) use self::parquet::ParquetFile;
use super::{Result, Wanted};
use crate::columnar::{Selection, Table};

/// A piece whose events are rows.
pub(crate) struct Rows {
    /// How many of the input's rows come before the piece.
    pub(super) before: u64,
    /// Where the rows are in the table.
    pub(super) range: Range<usize>,
    /// About how much memory the rows take.
    pub(super) bytes: usize,
    #[expect(clippy::type_complexity, reason = "an alias would only hide it")]
    pub(super) table: Box<dyn FnOnce(&Cores) -> Result<Arc<Table>> + Send>,
}

/// About how large a piece is. A small one stays in a core's cache. But a recipe pays for each
/// column of each piece, and makes a request for each shape of entries in it.
fn piece_bytes(wanted: &Wanted) -> usize {
    match wanted.event.chooser() {
        Some(_) => 4 << 20,
        None => 1 << 20,
    }
}

fn rows_per_piece(piece_bytes: usize, row_bytes: usize, most: u64) -> usize {
    (piece_bytes / row_bytes.max(1)).clamp(1, size(most).max(1))
}

fn size(count: u64) -> usize {
    usize::try_from(count).unwrap_or(usize::MAX)
}

fn select(columns: &arrow_schema::Fields, wanted: &Wanted) -> Result<Selection> {
    let keep = wanted.keep.iter().map(|keep| keep.column.as_str());
    Ok(Selection::new(columns, &wanted.event, keep)?)
}

/// How far the reading of a file has come, if any of its rows can be read next.
pub(crate) struct RowCursor {
    pub(crate) row: u64,
    pub(crate) rows: u64,
    /// The size of the file in bytes.
    pub(crate) size: u64,
}

impl RowCursor {
    pub(crate) fn skip(&mut self, rows: u64) -> u64 {
        let skipped = rows.min(self.rows - self.row);
        self.row += skipped;
        skipped
    }

    /// About how many bytes the rows so far have.
    pub(crate) fn position(&self) -> u64 {
        let done = u128::from(self.size) * u128::from(self.row) / u128::from(self.rows.max(1));
        done.try_into().unwrap_or(self.size)
    }
}
