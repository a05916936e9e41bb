//! Where results go, in whatever format.

use super::Stop;
use super::state::Prefix;
use crate::keep::Kept;
use crate::product::Datum;

/// One event's result.
pub(crate) struct Row {
    pub(crate) kept: Kept,
    /// Null for an event that has none. If columns are kept, it is a record without their names.
    pub(crate) product: Datum,
}

pub(super) trait Sink: Send {
    /// Takes all of the rows, or after an error none.
    fn write(&mut self, rows: Vec<Row>) -> Result<(), Stop>;

    /// Puts all rows so far on disk, and tells from where a later run goes on.
    fn commit(&mut self) -> Result<Prefix, String>;

    /// Fails if rows that were written to a pipe will never be read.
    fn check_delivery(&self) -> Result<(), String> {
        Ok(())
    }

    /// Whether the file would have types that no product has shown. Rows may be yet to commit.
    fn lacks_types(&mut self) -> bool {
        false
    }

    /// Takes such types from other products.
    fn learn_types(&mut self, _products: Vec<Datum>) {}

    /// Makes the file that was asked for, after the last commit. `provenance` is JSON for its
    /// metadata, and `record` must be told of the file before it gets its name.
    fn publish(
        &mut self,
        provenance: &str,
        record: &mut dyn FnMut(Prefix) -> Result<(), String>,
    ) -> Result<(), String> {
        _ = (provenance, record);
        Ok(())
    }
}
