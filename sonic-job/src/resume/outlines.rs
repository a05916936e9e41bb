//! Finds the few products in columns that may be needed as examples.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, StructArray};

use crate::columnar::Column;
use crate::product::Datum;

/// Far more outlines than a job keeps examples of.
const MOST_OUTLINES: usize = 32;

/// The first `count` rows of each outline, with entries and without, and their products.
pub(super) fn first_of_each(
    products: &StructArray,
    had_entries: impl Fn(usize) -> bool,
    count: usize,
) -> impl Iterator<Item = (usize, Datum)> {
    let mut seen = [(); 2].map(|()| Vec::<(u32, usize)>::new());
    let is_early = move |&(row, outline): &(usize, u32)| {
        let seen = &mut seen[usize::from(had_entries(row))];
        if let Some((_, times)) = seen.iter_mut().find(|(own, _)| *own == outline) {
            *times += 1;
            return *times <= count;
        }
        let has_room = seen.len() < MOST_OUTLINES;
        seen.extend(has_room.then_some((outline, 1)));
        has_room
    };
    let all = Column::new(Arc::new(products.clone()));
    let early = outlines(products).into_iter().enumerate().filter(is_early);
    early.filter_map(move |(row, _)| Some((row, all.value(row).ok()?)))
}

/// A number for each row, which differs where the outline of an example does.
fn outlines(array: &dyn Array) -> Vec<u32> {
    let mut all = vec![1_u32; array.len()];
    if let Some(records) = array.as_struct_opt() {
        for member in records.columns() {
            for (own, member) in all.iter_mut().zip(outlines(member)) {
                *own = own.wrapping_mul(31).wrapping_add(member);
            }
        }
    } else if let Some(lists) = array.as_list_opt::<i32>() {
        let (items, mut start) = (outlines(lists.values()), 0);
        for (own, len) in all.iter_mut().zip(lists.offsets().lengths()) {
            *own += u32::from(len > 0) * items.get(start).map_or(0, |first| first + 1);
            start += len;
        }
    } else if let Some(floats) = array.as_primitive_opt::<Float32Type>() {
        all = floats
            .values()
            .iter()
            .map(|&own| u32::from(own != 0.0))
            .collect();
    } else if let Some(floats) = array.as_primitive_opt::<Float64Type>() {
        all = floats
            .values()
            .iter()
            .map(|&own| u32::from(own != 0.0))
            .collect();
    }
    if let Some(nulls) = array.logical_nulls() {
        (all.iter_mut().zip(&nulls)).for_each(|(own, is_given)| *own *= u32::from(is_given));
    }
    all
}
