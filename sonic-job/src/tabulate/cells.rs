//! Columns that are kept from CSV.
//!
//! Their type is known only once every cell has been seen: one `007` makes text of all the numbers.
//! So a batch holds the cells' own text, and is converted when it joins the others.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, FieldRef};

use super::build;
use super::unify::unify;
use crate::cell;
use crate::event::Result;
use crate::keep::Kept;
use crate::product::Datum;

/// The key of a field's metadata that marks such a column.
const MARK: &str = "sonic.cells";

/// The kept column at `index`, if these rows come from CSV.
pub(super) fn column(name: &str, rows: &[Kept], index: usize) -> Option<(FieldRef, ArrayRef)> {
    if !rows.iter().any(|kept| matches!(kept, Kept::Cells(_))) {
        return None;
    }
    let texts = rows.iter().map(|kept| match kept {
        Kept::Cells(cells) => Some(Some(&cells[index]).filter(|cell| !cell.is_empty())),
        Kept::Values(unread) if unread.is_empty() => Some(None),
        _ => None,
    });
    let texts: StringArray = texts.collect::<Option<_>>()?;
    let mark = HashMap::from([(MARK.to_owned(), String::new())]);
    let field = Field::new(name, DataType::Utf8, true).with_metadata(mark);
    Some((Arc::new(field), Arc::new(texts)))
}

pub(super) fn are_in(field: &Field) -> bool {
    field.metadata().contains_key(MARK)
}

fn values(cells: &ArrayRef) -> Vec<Datum> {
    let texts = cells.as_string::<i32>().iter();
    texts.map(|text| cell::copy(text.unwrap_or(""))).collect()
}

/// A type that holds these cells and those `before` them.
pub(super) fn common_type(cells: &ArrayRef, before: &DataType) -> DataType {
    let own = build::column(&Vec::from_iter(&values(cells)));
    (own.and_then(|own| unify(before, own.data_type()))).unwrap_or(DataType::Utf8)
}

/// The cells in a type that [`common_type`] gave.
pub(super) fn conform(cells: &ArrayRef, kind: &DataType) -> Result<ArrayRef> {
    if *kind == DataType::Utf8 {
        return Ok(Arc::clone(cells));
    }
    build::build(&Vec::from_iter(&values(cells)), kind)
}
