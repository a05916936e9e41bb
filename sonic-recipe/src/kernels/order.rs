//! Sorts lists, and searches them.

use std::rc::Rc;

use sonic_schema::recipe::NanRule;

use super::{Context, TooLarge};
use crate::column::{Column, NO_ROW, Row, Span, Values, map, row};
use crate::lists::Lists;

/// The rank of NaN, which comes last whichever way the others go.
const LAST: u64 = u64::MAX;

/// Numbers that ascend in the order of the keys. Comparing them takes no branch.
fn ranks(keys: &Column, reverse: bool) -> Rc<[u64]> {
    fn by_sorting<T: Ord>(keys: &[T], reverse: bool) -> Rc<[u64]> {
        let mut sorted = Vec::from_iter(keys);
        sorted.sort_unstable();
        let smaller = |key| sorted.partition_point(|&own| own < key);
        let place = |own| if reverse { keys.len() - own } else { own };
        keys.iter().map(|key| place(smaller(key)) as u64).collect()
    }
    let is_a_float = |key: &i128| key.abs() < 1 << f64::MANTISSA_DIGITS;
    let sign = if reverse { -1.0 } else { 1.0 };
    match &keys.values {
        Values::Text(keys) => by_sorting(keys, reverse),
        Values::Integer(keys) if !keys.iter().all(is_a_float) => by_sorting(keys, reverse),
        _ => map(&keys.floats(), |&key| {
            // Adding 0 gives both zeros the same bits.
            let bits = (sign * key + 0.0_f64).to_bits();
            let flipped = (bits.cast_signed() >> 63).cast_unsigned() | 1 << 63;
            if key.is_nan() { LAST } else { bits ^ flipped }
        }),
    }
}

/// A rank with the place of its item, so that the first of equal ones is the least.
fn placed((rank, place): (u64, Row)) -> u128 {
    u128::from(rank) << 64 | u128::from(place)
}

#[expect(clippy::cast_possible_truncation, reason = "the rank is left out")]
fn place_of(placed: u128) -> Row {
    placed as Row
}

pub(super) fn sort(
    list: &Column,
    keys: &Column,
    reverse: bool,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let (lists, keys) = (Lists::of(list), Lists::of(keys));
    context.reserve(lists.total(), &lists.items)?;
    let (ranks, mut own) = (ranks(&keys.items, reverse), Vec::new());
    let sorted = lists.rebuilt(|list, span, rows| {
        // The keys are fewer only where they have failed.
        let ranks = ranks[keys.spans[list].range()].iter().copied();
        own.extend(ranks.zip(span.rows()).map(placed));
        own.sort_unstable();
        rows.extend(own.drain(..).map(place_of));
    });
    Ok(sorted.or_null(keys.with_nulls().as_ref()))
}

pub(super) fn extreme(
    keys: &Column,
    greatest: bool,
    nan: NanRule,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let keys = Lists::of(keys);
    context.reserve_values(keys.total())?;
    let ranks = ranks(&keys.items, greatest);
    // One step takes NaN from the last rank round to the first.
    let step = u64::from(nan != NanRule::Loses);
    let find = |span: &Span| {
        let own = &ranks[span.range()];
        let turned = own.iter().map(|rank| rank.wrapping_add(step));
        let best = place_of(turned.zip(0..).map(placed).min()?);
        (nan != NanRule::Spoils || own[best as usize] != LAST).then_some(best)
    };
    let positions = Column::positions(keys.spans.iter().map(|own| find(own).unwrap_or(NO_ROW)));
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
    let ranks = ranks(&keys, false);
    let mut rows: Vec<_> = (0..row(keys.len())).collect();
    let mut unsorted = vec![false; rows.len()];
    for span in lists.spans.iter().map(|span| span.range()) {
        if keys.first_null(span.clone()).is_some() {
            unsorted[span].fill(true);
        } else {
            rows[span].sort_by_key(|&own| ranks[own as usize]);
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
