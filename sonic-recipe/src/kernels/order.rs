//! Sorts lists, and searches them.

use std::cmp::Ordering;

use sonic_schema::recipe::NanRule;

use super::{Context, TooLarge};
use crate::column::{Column, Row, Span, Values, map, row};
use crate::lists::Lists;

/// Calls `$body` with `$keys` as a slice of whichever type the column's values have.
macro_rules! with_keys {
    ($column:expr, |$keys:ident| $body:expr) => {
        match &$column.values {
            Values::Float($keys) => $body,
            Values::Text($keys) => $body,
            _ => {
                let $keys = &$column.integers();
                $body
            }
        }
    };
}

fn is_nan<T: PartialOrd>(key: &T) -> bool {
    key.partial_cmp(key).is_none()
}

/// NaN comes last, whichever way the others go.
fn rank<T: PartialOrd>(a: &T, b: &T, reverse: bool) -> Ordering {
    match a.partial_cmp(b) {
        Some(order) if reverse => order.reverse(),
        Some(order) => order,
        None => is_nan(a).cmp(&is_nan(b)),
    }
}

pub(super) fn sort(
    list: &Column,
    keys: &Column,
    reverse: bool,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let (lists, keys) = (Lists::of(list), Lists::of(keys));
    context.reserve(lists.total(), &lists.items)?;
    let sorted = with_keys!(keys.items, |all| lists.rebuilt(|list, span, rows| {
        // The keys are fewer only where they have failed.
        let (own, first) = (&all[keys.spans[list].range()], rows.len());
        rows.extend(span.rows().take(own.len()));
        let key = |row: &Row| &own[(row - span.start) as usize];
        rows[first..].sort_by(|a, b| rank(key(a), key(b), reverse));
    }));
    Ok(sorted.or_null(keys.with_nulls().as_ref()))
}

pub(super) fn extreme(
    keys: &Column,
    greatest: bool,
    nan: NanRule,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    fn find<T: PartialOrd>(keys: &[T], greatest: bool, nan: NanRule) -> Option<usize> {
        let best = || (0..keys.len()).min_by(|&a, &b| rank(&keys[a], &keys[b], greatest));
        match nan {
            NanRule::Loses => best(),
            NanRule::Wins => keys.iter().position(is_nan).or_else(best),
            NanRule::Spoils => best().filter(|_| !keys.iter().any(is_nan)),
        }
    }
    let keys = Lists::of(keys);
    context.reserve_values(keys.total())?;
    let positions = with_keys!(keys.items, |all| Column::positions(
        keys.spans
            .iter()
            .map(|span| find(&all[span.range()], greatest, nan))
    ));
    Ok(positions.or_null(keys.with_nulls().as_ref()))
}

/// Floats that are equal wherever the keys are. Keys that differ may have equal ones too.
fn coarse(keys: &Column) -> Column {
    let floats = match &keys.values {
        Values::Record(records) => map(records, |record| record.row.into()),
        _ => keys.floats(),
    };
    Column::from(Values::Float(floats)).or_null(keys.nulls.as_ref())
}

/// Sorts packed lists by a key for each item, and pairs each item with its key, for [`matches`].
/// A list with a key that is None keeps its order, and all its keys become None.
pub(crate) fn group(lists: &Lists, keys: &Column) -> Column {
    let keys = coarse(keys);
    let (floats, mut rows) = (keys.floats(), (0..row(keys.len())).collect::<Vec<_>>());
    let mut unsorted = vec![false; rows.len()];
    for span in lists.spans.iter().map(|span| span.range()) {
        if keys.first_null(span.clone()).is_some() {
            unsorted[span].fill(true);
        } else {
            rows[span].sort_by(|&a, &b| rank(&floats[a as usize], &floats[b as usize], false));
        }
    }
    let pairs = [
        keys.take(&rows).or_null(Some(&unsorted.into())),
        lists.items.take(&rows),
    ];
    Column::list(
        lists.spans.clone(),
        Values::Tuple(rows.len(), pairs.into()).into(),
    )
}

/// For each [`group`]ed list, items among which are all whose key equals the row's, in their order.
pub(crate) fn matches(grouped: &Column, wanted: &Column) -> Column {
    let (lists, wanted) = (Lists::of(grouped), coarse(wanted));
    let Values::Tuple(_, pairs) = &lists.items.values else {
        return lists.into();
    };
    let (keys, floats) = (pairs[0].floats(), wanted.floats());
    let narrow = |(list, &span): (usize, &Span)| {
        if wanted.is_null(list) || pairs[0].is_null(span.start as usize) {
            return span;
        }
        let own = &keys[span.range()];
        Span {
            start: span.start + row(own.partition_point(|key| *key < floats[list])),
            end: span.start + row(own.partition_point(|key| *key <= floats[list])),
        }
    };
    Column::list(
        lists.spans.iter().enumerate().map(narrow).collect(),
        pairs[1].clone(),
    )
}
