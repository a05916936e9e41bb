//! Where results go, in whatever format.

use crate::error::FileError;
use crate::outcome::{Lack, Row, Stop};
use crate::product::Datum;
use crate::resume::{Fingerprint, State};

pub(super) trait Sink: Send {
    /// Takes all of the rows, or after an error none.
    fn write(&mut self, rows: Vec<Row>) -> Result<(), Stop>;

    /// The same for rows that are in columns.
    #[cfg(feature = "host")]
    fn write_block(&mut self, block: crate::tabulate::Block) -> Result<(), Stop> {
        let row = |(row, product)| Row {
            kept: crate::keep::Kept::Row(block.kept.clone(), row),
            product,
            is_blank: false,
        };
        let products = crate::tabulate::each_product(&block.products);
        self.write(block.rows.clone().zip(products).map(row).collect())
    }

    /// Puts all rows so far on disk, and tells from where a later run goes on.
    fn commit(&mut self) -> Result<Fingerprint, FileError>;

    /// Whether the file would have types that no product has shown. Rows may be yet to commit.
    fn lacks_types(&mut self) -> bool {
        false
    }

    /// What a part of a job must learn from the whole job's first rows, whatever its own rows are.
    fn lacks_as_a_part(&self) -> Option<Lack> {
        None
    }

    /// Makes room in the file's columns for rows that it does not get.
    fn learn_rows(&mut self, _rows: Vec<Row>) {}

    /// Takes the types that the file lacks from other products.
    fn learn_types(&mut self, _products: Vec<Datum>) {}

    /// Delivers the output that was asked for, after the last commit. A pipe has no `state`.
    fn complete(&mut self, state: Option<&mut State>) -> Result<(), FileError>;
}
