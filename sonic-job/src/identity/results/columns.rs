//! The results of many events at once, with the values that [`Results::of`] gives one by one.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, ListArray, PrimitiveArray, StructArray, UInt64Array, types,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use arrow_select::take::take;
use sonic_client::Datatype;
use sonic_client::tensor::Element;
use sonic_client::untyped::OutputBatch;

use super::{Labels, Results};
use crate::tabulate::field;

impl Results {
    /// A row for each entry. `None` unless every output has finite numbers in a fixed shape.
    pub(crate) fn columns(&self, outputs: &OutputBatch) -> Option<StructArray> {
        let mut members = Vec::new();
        for output in &self.outputs {
            output.spec.stride().filter(|_| outputs.has(output.index))?;
            let bytes = outputs.columns()[output.index].bytes();
            let flat = numbers(output.spec.datatype, bytes)?;
            let dims = match &output.least_dims[..] {
                [] => &[1],
                dims => dims,
            };
            let nested = dims.iter().copied().rfold(Arc::clone(&flat), in_lists);
            members.push((field(output.spec.name, &nested), nested));
            if let Some(labels) = &output.labels {
                let sets = labels.sets(&flat, dims.iter().product())?;
                members.push((field(labels.name, &sets), sets));
            }
        }
        (!members.is_empty()).then(|| members.into())
    }
}

impl Labels {
    /// For each entry of so many elements, its sets of scores. `None` if a set would lack a label.
    fn sets(&self, flat: &ArrayRef, elements: usize) -> Option<ArrayRef> {
        let width = self.width.unwrap_or(elements);
        if self.places.is_empty() || !elements.is_multiple_of(width) {
            return None;
        }
        let scores = |(label, &place): (&&str, &usize)| {
            let places =
                (place < width).then(|| (place as u64..flat.len() as u64).step_by(width))?;
            let scores = take(flat, &UInt64Array::from_iter_values(places), None).ok()?;
            Some((field(label, &scores), scores))
        };
        let members: Vec<_> = self.places.iter().map(scores).collect::<Option<_>>()?;
        let sets = Arc::new(StructArray::from(members));
        Some(in_lists(sets, elements / width))
    }
}

fn in_lists(items: ArrayRef, len: usize) -> ArrayRef {
    let item = Field::new_list_field(items.data_type().clone(), true);
    let offsets = OffsetBuffer::from_repeated_length(len, items.len() / len);
    Arc::new(ListArray::new(item.into(), offsets, items, None))
}

fn numbers(datatype: Datatype, bytes: &[u8]) -> Option<ArrayRef> {
    fn array<T: ArrowPrimitiveType<Native: Element>>(bytes: &[u8]) -> ArrayRef {
        let values = T::Native::cast(bytes).to_vec();
        Arc::new(PrimitiveArray::<T>::new(values.into(), None))
    }
    Some(match datatype {
        Datatype::Fp32 if f32::cast(bytes).iter().all(|own| own.is_finite()) => {
            array::<types::Float32Type>(bytes)
        }
        Datatype::Fp64 if f64::cast(bytes).iter().all(|own| own.is_finite()) => {
            array::<types::Float64Type>(bytes)
        }
        Datatype::Int32 => array::<types::Int32Type>(bytes),
        Datatype::Int64 => array::<types::Int64Type>(bytes),
        _ => return None,
    })
}
