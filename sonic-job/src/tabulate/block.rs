//! The results of consecutive rows, which a stage has made as columns.
//!
//! For a small model, taking each event's result apart and putting it into columns again would
//! cost more than all the rest of the job.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{RecordBatch, StructArray};
use arrow_schema::Schema;

use super::pending::compact;
use crate::columnar::Column;
use crate::event::Result;
use crate::keep::Keep;

pub(crate) struct Block {
    pub(crate) kept: Arc<[Column]>,
    /// Where the events are in the kept columns.
    pub(crate) rows: Range<usize>,
    /// No member has the name of a kept column.
    pub(crate) products: StructArray,
}

impl Block {
    /// The kept columns, and then the products'.
    pub(crate) fn to_batch(&self, keep: &[Keep]) -> Result<RecordBatch> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (Keep { name, .. }, column) in keep.iter().zip(&*self.kept) {
            let array = compact(column.array.slice(self.rows.start, self.rows.len()));
            let array = array.map_err(|problem| problem.in_field(name))?;
            fields.push(super::field(name, &array));
            arrays.push(array);
        }
        fields.extend(self.products.fields().iter().cloned());
        arrays.extend_from_slice(self.products.columns());
        super::batch(Arc::new(Schema::new(fields)), arrays, self.rows.len())
    }
}
