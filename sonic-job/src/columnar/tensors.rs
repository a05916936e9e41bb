//! Arrow's tensor type, which stores each value flat and has its shape in the field's metadata.
//!
//! See <https://arrow.apache.org/docs/format/CanonicalExtensions.html#fixed-shape-tensor>.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, FixedSizeListArray, UInt64Array};
use arrow_schema::{ArrowError, DataType, Field};
use serde_json::Value;

use super::Retype;

/// Makes nested lists of each tensor.
pub(crate) const SHAPED: Retype = Retype {
    applies: |field| Axis::all(field).is_some(),
    change: nest,
};

/// numpy allows no more.
const MOST_AXES: usize = 64;

#[derive(Clone, Copy)]
struct Axis {
    len: usize,
    /// How far apart the axis's elements are stored.
    stride: usize,
}

impl Axis {
    /// The axes in the order in which they are indexed, if the field is a well-formed tensor.
    fn all(field: &Field) -> Option<Vec<Self>> {
        let (Some("arrow.fixed_shape_tensor"), DataType::FixedSizeList(_, size)) =
            (field.extension_type_name(), field.data_type())
        else {
            return None;
        };
        let described: Value = serde_json::from_str(field.extension_type_metadata()?).ok()?;
        let numbers = |key| serde_json::from_value::<Vec<usize>>(described[key].clone()).ok();
        let (mut stored, mut elements) = (Vec::new(), 1_usize);
        for len in numbers("shape")?.into_iter().rev() {
            let stride = elements;
            elements = elements.checked_mul(len)?;
            stored.push(Self { len, stride });
        }
        stored.reverse();
        let order = numbers("permutation").unwrap_or_else(|| (0..stored.len()).collect());
        let is_sound = (1..=MOST_AXES).contains(&stored.len())
            && order.len() == stored.len()
            && (0..stored.len()).all(|axis| order.contains(&axis))
            && elements > 0
            && usize::try_from(*size) == Ok(elements);
        is_sound.then(|| order.iter().map(|&axis| stored[axis]).collect())
    }
}

fn nest(field: &Field, array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let (Some(axes), Some(flat)) = (Axis::all(field), array.as_fixed_size_list_opt()) else {
        return Ok(Arc::clone(array));
    };
    let size: usize = axes.iter().map(|axis| axis.len).product();
    let mut values = flat.values().slice(0, flat.len() * size);
    if !axes.is_sorted_by(|outer, inner| outer.stride >= inner.stride) {
        let mut places: Vec<_> = (0..flat.len()).map(|row| row * size).collect();
        for &Axis { len, stride } in &axes {
            let along = |start: usize| (0..len).map(move |index| start + index * stride);
            places = places.into_iter().flat_map(along).collect();
        }
        let places = UInt64Array::from_iter_values(places.into_iter().map(|own| own as u64));
        values = arrow_select::take::take(&values, &places, None)?;
    }
    for (depth, axis) in axes.iter().enumerate().rev() {
        let item = Arc::new(Field::new_list_field(values.data_type().clone(), true));
        let len = axis.len.try_into().expect("an axis is within its list");
        let nulls = flat.nulls().filter(|_| depth == 0).cloned();
        values = Arc::new(FixedSizeListArray::try_new(item, len, values, nulls)?);
    }
    Ok(values)
}
