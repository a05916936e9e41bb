//! Finds the results' types with no server, for a lazy array or one that does not show them.

use std::sync::{Arc, OnceLock};

use arrow_array::{
    Array, ArrayRef, RecordBatch, RecordBatchIterator, RecordBatchOptions, make_array,
    new_null_array,
};
use arrow_schema::{Fields, SchemaRef};
use sonic_client::Cores;

use super::program::SharedStage;
use crate::outcome::Lack;
use crate::product::Datum;
use crate::read::arrow::Batches;
use crate::read::{Events, Wanted};
use crate::sample;
use crate::tabulate::Columns;

pub(super) struct Rehearsal {
    /// It calls no model.
    stage: SharedStage,
    sample: Option<&'static [u8]>,
    sample_products: OnceLock<Vec<Datum>>,
}

/// What is known of a host's array without its values.
pub(super) struct Outline {
    /// All its columns, of which those that may be needed have their types.
    pub(super) columns: Fields,
    /// The columns that its batches have.
    pub(super) given: SchemaRef,
    pub(super) wanted: Arc<Wanted>,
}

impl Rehearsal {
    pub(super) fn new(stage: SharedStage, sample: Option<&'static [u8]>) -> Self {
        Self {
            stage,
            sample,
            sample_products: OnceLock::new(),
        }
    }

    /// Fills in the types that `columns` lacks.
    pub(super) async fn teach(
        &self,
        columns: &mut Columns,
        array: Option<&Outline>,
        cores: &Cores,
    ) {
        let stage = &*self.stage;
        if let Some(examples) = stage.examples() {
            return columns.learn(examples);
        }
        // A product may copy from its event a column that the sample lacks.
        if let Some(event) = array.and_then(Outline::blank_event) {
            let rows = sample::rows(event, 1, Lack::Products, stage, cores).await;
            columns.learn(rows.into_iter().map(|row| row.product).collect());
        }
        if columns.has_unknown_types() {
            if self.sample_products.get().is_none() {
                _ = (self.sample_products).set(sample::products(self.sample, stage, cores).await);
            }
            columns.learn(self.sample_products.get().cloned().unwrap_or_default());
        }
    }
}

impl Outline {
    /// One event of the array's type.
    fn blank_event(&self) -> Option<Events> {
        let fields = self.given.fields().iter();
        let arrays = fields.map(|own| blank(&new_null_array(own.data_type(), 1)));
        let (schema, one) = (
            &self.given,
            RecordBatchOptions::new().with_row_count(Some(1)),
        );
        let batch = RecordBatch::try_new_with_options(Arc::clone(schema), arrays.collect(), &one);
        let reader = Box::new(RecordBatchIterator::new([batch], Arc::clone(schema)));
        let batches = Batches::of_host("array", &self.columns, &self.wanted, |_| Ok(reader));
        Some(Events::of_array(
            Box::new(batches.ok()?),
            Arc::clone(&self.wanted),
        ))
    }
}

/// Zeros, empty texts and empty lists in the place of nulls, wherever the type has such a value.
fn blank(nulls: &ArrayRef) -> ArrayRef {
    let data = nulls.to_data();
    let children = data.child_data().iter();
    let children = children.map(|own| blank(&make_array(own.clone())).to_data());
    let builder = data.clone().into_builder().child_data(children.collect());
    (builder.nulls(None).build()).map_or_else(|_| Arc::clone(nulls), make_array)
}
