//! Gathers results until there are enough for a batch.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, DictionaryArray, Int32Array, RecordBatch};
use arrow_schema::{DataType, Schema};

use super::build::{column, columns, conform};
use super::unify::unify;
use crate::columnar::Column;
use crate::event::Result;
use crate::keep::{Keep, Kept};
use crate::product::Datum;

/// Rows become a batch once they take this much memory. It is little, because they are many small
/// allocations among the readers' large ones, and fragment the heap while they wait.
const PENDING_BYTES: usize = 64 << 10;

/// Results that are not yet columns.
pub(crate) struct PendingRows {
    keep: Vec<Keep>,
    kept: Vec<Kept>,
    products: Vec<Datum>,
    bytes: usize,
}

impl PendingRows {
    pub(crate) fn new(keep: &[Keep]) -> Self {
        Self {
            keep: keep.to_vec(),
            kept: Vec::new(),
            products: Vec::new(),
            bytes: 0,
        }
    }

    pub(crate) fn push(&mut self, kept: Kept, product: Datum) {
        // One row holds on to its whole columns.
        let held = |column: &Column| column.array.get_array_memory_size();
        self.bytes += product.bytes();
        self.bytes += match (&kept, self.kept.last()) {
            (Kept::Values(values), _) => values.iter().map(Datum::bytes).sum(),
            (Kept::Cells(cells), _) => cells
                .iter()
                .map(|cell| size_of_val(cell) + cell.len())
                .sum(),
            (Kept::Row(own, _), Some(Kept::Row(last, _))) if Arc::ptr_eq(own, last) => 0,
            (Kept::Row(columns, _), _) => columns.iter().map(held).sum(),
        };
        self.kept.push(kept);
        self.products.push(Datum::Record(product.into_members()));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes >= PENDING_BYTES
    }

    pub(crate) fn clear(&mut self) {
        self.kept.clear();
        self.products.clear();
        self.bytes = 0;
    }

    pub(crate) fn to_batch(&self) -> Result<Option<RecordBatch>> {
        if self.products.is_empty() {
            return Ok(None);
        }
        let mut all = Vec::new();
        for (index, Keep { name, .. }) in self.keep.iter().enumerate() {
            if let Some(column) = super::cells::column(name, &self.kept, index) {
                all.push(column);
                continue;
            }
            let array = self.kept_column(index);
            let array = array.map_err(|problem| problem.in_field(name))?;
            all.push((super::field(name, &array), array));
        }
        all.extend(columns(&self.products)?);
        let (fields, arrays): (Vec<_>, _) = all.into_iter().unzip();
        super::batch(Arc::new(Schema::new(fields)), arrays, self.products.len()).map(Some)
    }

    fn kept_column(&self, index: usize) -> Result<ArrayRef> {
        let (mut parts, mut kind) = (Vec::new(), DataType::Null);
        let follows = |a: &Kept, b: &Kept| match (a, b) {
            (Kept::Row(a, first), Kept::Row(b, next)) => Arc::ptr_eq(a, b) && first + 1 == *next,
            (Kept::Values(_) | Kept::Cells(_), Kept::Values(_) | Kept::Cells(_)) => true,
            _ => false,
        };
        for run in self.kept.chunk_by(follows) {
            let part = if let Kept::Row(columns, first) = &run[0] {
                compact(columns[index].array.slice(*first, run.len()))?
            } else {
                let values = run.iter().map(|kept| kept.value(index));
                let values: Vec<_> = values.collect::<Result<_, _>>()?;
                column(&Vec::from_iter(&values))?
            };
            kind = unify(&kind, part.data_type())?;
            parts.push(part);
        }
        for part in &mut parts {
            *part = conform(part, &kind)?;
        }
        let parts: Vec<&dyn Array> = parts.iter().map(AsRef::as_ref).collect();
        Ok(arrow_select::concat::concat(&parts)?)
    }
}

/// Frees a slice from the text of its whole batch, and gives a dictionary room for other batches'.
pub(super) fn compact(slice: ArrayRef) -> Result<ArrayRef> {
    Ok(match slice.data_type() {
        DataType::Utf8View => Arc::new(slice.as_string_view().gc()),
        DataType::BinaryView => Arc::new(slice.as_binary_view().gc()),
        DataType::Dictionary(..) => {
            let dictionary = slice.as_any_dictionary();
            let keys = if dictionary.values().is_empty() {
                vec![0; slice.len()]
            } else {
                dictionary.normalized_keys()
            };
            let keys = keys.iter().map(|&key| key.try_into().unwrap_or(i32::MAX));
            let keys = Int32Array::new(keys.collect(), slice.nulls().cloned());
            let wide = DictionaryArray::try_new(keys, Arc::clone(dictionary.values()))?;
            Arc::new(arrow_select::dictionary::garbage_collect_dictionary(&wide)?)
        }
        _ => slice,
    })
}
