//! Results as batches of columns.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int32Array, RecordBatch, RecordBatchOptions, new_null_array,
};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};

use super::build::{column, columns, conform};
use super::unify::{unify, unify_members};
use crate::datum::Datum;
use crate::event::Problem;
use crate::keep::{Keep, Kept, RESULT, members};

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
        self.bytes += product.bytes();
        self.bytes += match &kept {
            Kept::Values(values) => values.iter().map(Datum::bytes).sum(),
            Kept::Row(..)
                if self
                    .kept
                    .last()
                    .is_some_and(|last| same_source(last, &kept)) =>
            {
                0
            }
            Kept::Row(columns, _) => columns.bytes(),
        };
        self.kept.push(kept);
        self.products.push(Datum::Record(members(product)));
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes >= PENDING_BYTES
    }

    pub(crate) fn clear(&mut self) {
        self.kept.clear();
        self.products.clear();
        self.bytes = 0;
    }

    pub(crate) fn to_batch(&self) -> Result<Option<RecordBatch>, Problem> {
        if self.products.is_empty() {
            return Ok(None);
        }
        let mut all = Vec::new();
        for (index, Keep { name, .. }) in self.keep.iter().enumerate() {
            all.push((
                name.clone(),
                self.kept_column(index)
                    .map_err(|problem| problem.in_field(name))?,
            ));
        }
        all.extend(columns(&self.products.iter().collect::<Vec<_>>())?);
        let field = |(name, array): (String, ArrayRef)| {
            (Field::new(name, array.data_type().clone(), true), array)
        };
        let (fields, arrays): (Vec<_>, _) = all.into_iter().map(field).unzip();
        batch(Arc::new(Schema::new(fields)), arrays, self.products.len()).map(Some)
    }

    fn kept_column(&self, index: usize) -> Result<ArrayRef, Problem> {
        let (mut parts, mut kind) = (Vec::new(), DataType::Null);
        let follows = |a: &Kept, b: &Kept| match (a, b) {
            (Kept::Row(_, first), Kept::Row(_, second)) => {
                same_source(a, b) && first + 1 == *second
            }
            _ => same_source(a, b),
        };
        for run in self.kept.chunk_by(follows) {
            let part = if let Kept::Row(columns, first) = &run[0] {
                compact(columns.arrays[index].slice(*first, run.len()))?
            } else {
                let values: Vec<_> = run
                    .iter()
                    .map(|kept| kept.value(index))
                    .collect::<Result<_, _>>()?;
                column(&values.iter().collect::<Vec<_>>())?
            };
            kind = unify(&kind, part.data_type())?;
            parts.push(part);
        }
        let parts: Vec<_> = parts
            .iter()
            .map(|part| conform(part, &kind))
            .collect::<Result<_, _>>()?;
        let parts: Vec<&dyn Array> = parts.iter().map(AsRef::as_ref).collect();
        Ok(arrow_select::concat::concat(&parts)?)
    }
}

/// Frees a slice from the text of its whole batch, and gives a dictionary room for other batches'.
fn compact(slice: ArrayRef) -> Result<ArrayRef, Problem> {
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
            let keys = keys
                .into_iter()
                .map(|key| i32::try_from(key).unwrap_or(i32::MAX));
            let keys = Int32Array::new(keys.collect(), slice.nulls().cloned());
            let wide = DictionaryArray::try_new(keys, Arc::clone(dictionary.values()))?;
            Arc::new(arrow_select::dictionary::garbage_collect_dictionary(&wide)?)
        }
        _ => slice,
    })
}

fn same_source(a: &Kept, b: &Kept) -> bool {
    match (a, b) {
        (Kept::Row(a, _), Kept::Row(b, _)) => Arc::ptr_eq(a, b),
        (Kept::Values(_), Kept::Values(_)) => true,
        _ => false,
    }
}

fn batch(schema: SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch, Problem> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}

/// Columns that hold every batch so far.
pub(crate) struct Columns {
    fields: Fields,
    /// How many of them, at the start, are kept from the input.
    kept: usize,
}

impl Columns {
    pub(crate) fn new(keep: &[Keep]) -> Self {
        let unknown = |keep: &Keep| Field::new(&keep.name, DataType::Null, true);
        Self {
            fields: keep.iter().map(unknown).collect(),
            kept: keep.len(),
        }
    }

    pub(crate) fn include(&mut self, batch: &RecordBatch) -> Result<(), Problem> {
        self.fields = unify_members(&self.fields, batch.schema_ref().fields())?;
        Ok(())
    }

    /// Includes the types that an input has for the columns to keep.
    pub(crate) fn include_kept(&mut self, types: &[DataType]) -> Result<(), Problem> {
        let field = |(own, kind): (&Arc<Field>, _)| {
            Ok(Field::new(
                own.name(),
                compact(new_null_array(kind, 0))?.data_type().clone(),
                true,
            ))
        };
        let fields: Fields = self
            .fields
            .iter()
            .zip(types)
            .map(field)
            .collect::<Result<_, Problem>>()?;
        self.fields = unify_members(&self.fields, &fields)?;
        Ok(())
    }

    /// Fills in unknown types from the products of other events.
    pub(crate) fn learn(&mut self, products: Vec<Datum>) {
        let has_none = self.fields.len() == self.kept;
        let records: Vec<_> = products
            .into_iter()
            .map(|product| Datum::Record(members(product)))
            .collect();
        for (name, array) in columns(&records.iter().collect::<Vec<_>>()).unwrap_or_default() {
            let other = vec![Field::new(&name, array.data_type().clone(), true)].into();
            if self
                .fields
                .find(&name)
                .map_or(has_none, |(position, _)| position >= self.kept)
                && let Ok(both) = unify_members(&self.fields, &other)
            {
                self.fields = both;
            }
        }
    }

    /// Whether there has been no product, or a place in them has had only nulls and empty lists.
    pub(crate) fn has_unknown_types(&self) -> bool {
        fn is_unknown(kind: &DataType) -> bool {
            match super::selection::innermost(kind) {
                DataType::Struct(members) => {
                    members.iter().any(|member| is_unknown(member.data_type()))
                }
                other => other.is_null(),
            }
        }
        let products = &self.fields[self.kept..];
        products.is_empty() || products.iter().any(|field| is_unknown(field.data_type()))
    }

    /// It has at least one column, without which a file cannot count its rows.
    pub(crate) fn schema(&self) -> Schema {
        if self.fields.is_empty() {
            return Schema::new(vec![Field::new(RESULT, DataType::Null, true)]);
        }
        Schema::new(self.fields.clone())
    }

    /// One of the batches that `schema` was made to hold, in that schema.
    pub(crate) fn conform(rows: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch, Problem> {
        let column = |field: &Arc<Field>| match rows.column_by_name(field.name()) {
            Some(array) => {
                conform(array, field.data_type()).map_err(|problem| problem.in_field(field.name()))
            }
            None => Ok(new_null_array(field.data_type(), rows.num_rows())),
        };
        let arrays = schema
            .fields()
            .iter()
            .map(column)
            .collect::<Result<_, _>>()?;
        batch(Arc::clone(schema), arrays, rows.num_rows())
    }
}
