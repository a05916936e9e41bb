//! The results of many events as Arrow's arrays, with the values that an `Answer` gives one by one.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, ListArray, NullArray, PrimitiveArray, types,
};
use arrow_buffer::{BooleanBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use sonic_schema::recipe::Kind;

use crate::column::{Column, Values};
use crate::elements::single;
use crate::lists::Lists;

/// The array's type depends on `kind` alone, and on whether its floats have 32 bits.
///
/// Gives `None` for what needs a look at each event: text, a number that is not finite, or an
/// integer past 64 signed bits.
pub(crate) fn array(column: &Column, kind: &Kind, is_single: bool) -> Option<ArrayRef> {
    use Values::{Bool, Float, Integer, List, Null, Small, Tuple};

    let given = |nulls: &[bool]| BooleanBuffer::collect_bool(nulls.len(), |row| !nulls[row]);
    let nulls = column.nulls.as_deref().map(given).map(NullBuffer::new);
    Some(match (kind, &column.values) {
        (Kind::List(item, _), Null(_) | List(..) | Tuple(..)) => {
            let lists = Lists::of(column).packed();
            i32::try_from(lists.items.len()).ok()?;
            let items = array(&lists.items, item, is_single)?;
            let field = Field::new_list_field(items.data_type().clone(), true);
            let offsets = OffsetBuffer::from_lengths(lists.spans.iter().map(|span| span.len()));
            Arc::new(ListArray::new(field.into(), offsets, items, nulls))
        }
        (Kind::Bool, Null(_) | Bool(_)) => {
            Arc::new(BooleanArray::new((*column.bools()).into(), nulls))
        }
        (Kind::Integer, Null(_) | Bool(_) | Small(_) | Integer(_)) => {
            numbers::<types::Int64Type, _>(&column.integers(), nulls, |own| own.try_into().ok())?
        }
        (Kind::Float, Null(_) | Bool(_) | Small(_) | Integer(_) | Float(_)) if is_single => {
            let finite = |float| Some(single(float)).filter(|own| own.is_finite());
            numbers::<types::Float32Type, _>(&column.floats(), nulls, finite)?
        }
        (Kind::Float, Null(_) | Bool(_) | Small(_) | Integer(_) | Float(_)) => {
            let finite = |float: f64| float.is_finite().then_some(float);
            numbers::<types::Float64Type, _>(&column.floats(), nulls, finite)?
        }
        (_, Null(len)) => Arc::new(NullArray::new(*len)),
        _ => return None,
    })
}

fn numbers<T: ArrowPrimitiveType, V: Copy>(
    values: &[V],
    nulls: Option<NullBuffer>,
    convert: impl Fn(V) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
    let fits = |(row, &value)| convert(value).is_some() || is_null(row);
    if !values.iter().enumerate().all(fits) {
        return None;
    }
    let numbers = values.iter().map(|&own| convert(own).unwrap_or_default());
    Some(Arc::new(PrimitiveArray::<T>::new(numbers.collect(), nulls)))
}
