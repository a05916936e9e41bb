//! Results as batches of Arrow's columns.
//!
//! `serde_arrow` is not used. It writes an array as a record, and an enum as a union, which
//! Parquet lacks.

#[cfg(feature = "host")]
mod block;
mod build;
mod cells;
mod collections;
mod pending;
mod unify;

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, StructArray, new_null_array};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields, Schema, SchemaRef};

#[cfg(feature = "host")]
pub(crate) use self::block::Block;
#[cfg(feature = "recipe")]
pub(crate) use self::build::build;
pub(crate) use self::collections::Collections;
pub(crate) use self::pending::PendingRows;
use self::unify::unify_members;
use crate::columnar::{Column, innermost};
use crate::event::{Problem, Result};
use crate::keep::Keep;
use crate::product::{Datum, RESULT};

impl From<ArrowError> for Problem {
    fn from(error: ArrowError) -> Self {
        Self::new(error)
    }
}

/// Columns that hold every batch so far.
pub(crate) struct Columns {
    fields: Fields,
    /// How many of the columns, at the start, are kept from the input.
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

    pub(crate) fn include(&mut self, batch: &RecordBatch) -> Result<()> {
        let mut own = self.fields.to_vec();
        let mut added = batch.schema_ref().fields().to_vec();
        for ((own, added), array) in own.iter_mut().zip(&mut added).zip(batch.columns()) {
            if cells::are_in(added) {
                let kind = cells::common_type(array, own.data_type());
                *added = Arc::new(Field::new(own.name(), kind, true));
                *own = Arc::clone(added);
            }
        }
        self.fields = unify_members(&own.into(), &added)?;
        Ok(())
    }

    /// Includes the types that an input has for the columns to keep.
    pub(crate) fn include_kept(&mut self, types: &[FieldRef]) -> Result<()> {
        let mut kept = Vec::new();
        for (own, stored) in self.fields.iter().zip(types) {
            let copy = pending::compact(new_null_array(stored.data_type(), 0))?;
            let mut extension = stored.metadata().clone();
            extension.retain(|key, _| key.starts_with("ARROW:extension:"));
            let kind = copy.data_type().clone();
            kept.push(
                Field::new(own.name(), kind, true)
                    .with_metadata(extension)
                    .into(),
            );
        }
        self.fields = unify_members(&self.fields, &kept)?;
        Ok(())
    }

    /// Fills in unknown types from the products of other events.
    pub(crate) fn learn(&mut self, products: Vec<Datum>) {
        let has_none = self.fields.len() == self.kept;
        let record = |product: Datum| Datum::Record(product.into_members());
        let records: Vec<_> = products.into_iter().map(record).collect();
        for (other, _) in build::columns(&records).unwrap_or_default() {
            let own = self.fields.find(other.name());
            if own.map_or(has_none, |(position, _)| position >= self.kept)
                && let Ok(both) = unify_members(&self.fields, &[other])
            {
                self.fields = both;
            }
        }
    }

    /// Whether there has been no product, or a place in them has had only nulls and empty lists.
    pub(crate) fn has_unknown_types(&self) -> bool {
        fn is_unknown(column: &FieldRef) -> bool {
            match innermost(column.data_type()) {
                DataType::Struct(members) => members.iter().any(is_unknown),
                other => other.is_null(),
            }
        }
        let products = &self.fields[self.kept..];
        products.is_empty() || products.iter().any(is_unknown)
    }

    /// The schema has at least one column, without which a file cannot count its rows.
    pub(crate) fn schema(&self) -> Schema {
        if self.fields.is_empty() {
            return Schema::new(vec![Field::new(RESULT, DataType::Null, true)]);
        }
        Schema::new(self.fields.clone())
    }

    /// One of the batches that `schema` was made to hold, in that schema.
    pub(crate) fn conform(rows: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
        let column = |field: &FieldRef| {
            let kind = field.data_type();
            let array = match rows.schema_ref().column_with_name(field.name()) {
                Some((at, own)) if cells::are_in(own) => cells::conform(rows.column(at), kind),
                Some((at, _)) => build::conform(rows.column(at), kind),
                None => Ok(new_null_array(kind, rows.num_rows())),
            };
            array.map_err(|problem| problem.in_field(field.name()))
        };
        let arrays: Result<_, _> = schema.fields().iter().map(column).collect();
        batch(Arc::clone(schema), arrays?, rows.num_rows())
    }
}

/// The rows of a batch of results, without its first `kept` columns.
pub(crate) fn products(batch: &RecordBatch, kept: usize) -> Result<Vec<Datum>> {
    let own: Vec<_> = (kept..batch.num_columns()).collect();
    Column::new(Arc::new(StructArray::from(batch.project(&own)?))).values()
}

/// The rows of columns that a stage has made.
#[cfg(feature = "host")]
pub(crate) fn each_product(products: &StructArray) -> impl Iterator<Item = Datum> + use<> {
    let (rows, all) = (
        0..arrow_array::Array::len(products),
        Column::new(Arc::new(products.clone())),
    );
    rows.map(move |row| all.value(row).expect("a stage's own types can be read"))
}

pub(crate) fn field(name: &str, array: &ArrayRef) -> FieldRef {
    Arc::new(Field::new(name, array.data_type().clone(), true))
}

fn batch(schema: SchemaRef, arrays: Vec<ArrayRef>, rows: usize) -> Result<RecordBatch> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    Ok(RecordBatch::try_new_with_options(schema, arrays, &options)?)
}
