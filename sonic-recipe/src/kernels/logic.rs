//! Comparisons, conditions, and choices between values.

use std::rc::Rc;

use sonic_schema::recipe::{Comparison, Constant};

use super::{Context, TooLarge, combine};
use crate::column::{Column, Common, NO_ROW, Span, Values, map, row};
use crate::lists::{Lists, concatenate};
use crate::wide;

pub(super) fn nulls(column: &Column) -> Rc<[bool]> {
    (column.nulls.clone()).unwrap_or_else(|| vec![false; column.len()].into())
}

pub(super) fn compare(comparison: Comparison, a: &Column, b: &Column, rows: usize) -> Column {
    fn all<T: PartialOrd>(comparison: Comparison, a: &[T], b: &[T], rows: usize) -> Column {
        Column::from(Values::Bool(match comparison {
            Comparison::Equal => combine(a, b, rows, T::eq),
            Comparison::Unequal => combine(a, b, rows, T::ne),
            Comparison::Less => combine(a, b, rows, T::lt),
            Comparison::AtMost => combine(a, b, rows, T::le),
            Comparison::Greater => combine(a, b, rows, T::gt),
            Comparison::AtLeast => combine(a, b, rows, T::ge),
        }))
    }
    match Common::of([a, b]) {
        Common::Float => all(comparison, &a.floats(), &b.floats(), rows),
        Common::Text => all(comparison, &a.texts(), &b.texts(), rows),
        Common::Record => all(comparison, &a.as_records(), &b.as_records(), rows),
        _ => match a.small().zip(b.small()) {
            Some((a, b)) => all(comparison, &a, &b, rows),
            None => all(comparison, &a.integers(), &b.integers(), rows),
        },
    }
}

/// The position of each value among the keys.
pub(super) fn find(
    keys: &[Constant],
    x: &Column,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    fn search<T: PartialOrd>(keys: &[T], all: &Column, values: &[T]) -> Column {
        // NaN is equal to nothing, and would spoil the order.
        let is_key =
            |&(key, position): &(&T, _)| key.partial_cmp(key).is_some() && !all.is_null(position);
        let mut sorted: Vec<_> = keys.iter().zip(0..).filter(is_key).collect();
        sorted.sort_by(|a, b| a.partial_cmp(b).expect("NaN is left out"));
        let find = |value: &T| {
            let &(key, position) = sorted.get(sorted.partition_point(|&(key, _)| key < value))?;
            (key == value).then_some(row(position))
        };
        Column::positions(values.iter().map(|value| find(value).unwrap_or(NO_ROW)))
    }
    context.reserve_values(keys.len())?;
    let keys = concatenate(&map(keys, Column::of));
    Ok(match Common::of([&keys, x]) {
        Common::Float => search(&keys.floats(), &keys, &x.floats()),
        Common::Text => search(&keys.texts(), &keys, &x.texts()),
        _ => look_up(&keys, x).unwrap_or_else(|| search(&keys.integers(), &keys, &x.integers())),
    })
}

/// The position of each value among integer keys, from a table, unless that would outweigh the values.
fn look_up(keys: &Column, x: &Column) -> Option<Column> {
    let (integers, values) = keys.small().zip(x.small())?;
    let least = *integers.iter().min()?;
    // A value below the least wraps round, to a slot past that of the greatest.
    let slot = move |value: i32| value.wrapping_sub(least).cast_unsigned() as usize;
    let width = Some(slot(*integers.iter().max()?)).filter(|&width| width < values.len())?;
    let mut table = vec![NO_ROW; width + 2];
    // Of equal keys, the first is found.
    for position in (0..keys.len()).rev().filter(|&own| !keys.is_null(own)) {
        table[slot(integers[position])] = row(position);
    }
    let find = |&value: &i32| table[slot(value).min(width + 1)];
    Some(Column::positions(values.iter().map(find)))
}

/// `a` where the condition holds, and otherwise `b`. Either may be one value for all rows.
pub(super) fn select(condition: &[bool], a: &Column, b: &Column) -> Column {
    fn pick<T: Copy>(condition: &[bool], a: &[T], b: &[T]) -> Rc<[T]> {
        let either = |is_a: bool, a: T, b: T| std::hint::select_unpredictable(is_a, a, b);
        let rows = condition.iter().copied();
        match (a, b) {
            (&[a], &[b]) => wide::collect(rows.map(move |is_a| either(is_a, a, b))),
            (&[a], b) => wide::collect(rows.zip(b).map(move |(is_a, &b)| either(is_a, a, b))),
            (a, &[b]) => wide::collect(rows.zip(a).map(move |(is_a, &a)| either(is_a, a, b))),
            _ => wide::collect((rows.zip(a).zip(b)).map(|((is_a, &a), &b)| either(is_a, a, b))),
        }
    }
    let values = match Common::of([a, b]) {
        Common::Bool => Values::Bool(pick(condition, &a.bools(), &b.bools())),
        Common::Integer => match a.small().zip(b.small()) {
            Some((a, b)) => Values::Small(pick(condition, &a, &b)),
            None => Values::Integer(pick(condition, &a.integers(), &b.integers())),
        },
        Common::Float => Values::Float(pick(condition, &a.floats(), &b.floats())),
        _ => {
            let (in_a, in_b) = (0..row(a.len()), row(a.len())..row(a.len() + b.len()));
            let rows = pick(
                condition,
                &in_a.collect::<Vec<_>>(),
                &in_b.collect::<Vec<_>>(),
            );
            return concatenate(&[a.clone(), b.clone()]).take(&rows);
        }
    };
    let has_nulls = a.nulls.is_some() || b.nulls.is_some();
    Column::from(values).or_null(
        has_nulls
            .then(|| pick(condition, &nulls(a), &nulls(b)))
            .as_ref(),
    )
}

/// Which rows have the value that decides an `and` or an `or`.
fn decide(decisive: bool, column: &Column) -> Rc<[bool]> {
    let values = column.bools();
    match &column.nulls {
        None => map(&values, |&value| value == decisive),
        Some(nulls) => combine(&values, nulls, values.len(), |&value, &is_null| {
            value == decisive && !is_null
        }),
    }
}

/// The value of an `and` or an `or` that is `decided` or not, and may have met a None.
fn verdict(decisive: bool, decided: &[bool], nulls: Option<Rc<[bool]>>) -> Column {
    let nulls = nulls.map(|nulls| {
        combine(&nulls, decided, decided.len(), |&has_null, is_decided| {
            has_null && !is_decided
        })
    });
    Column::from(Values::Bool(map(decided, |&own| own == decisive))).or_null(nulls.as_ref())
}

pub(super) fn connect(decisive: bool, a: &Column, b: &Column) -> Column {
    let decided = combine(
        &decide(decisive, a),
        &decide(decisive, b),
        a.len(),
        |a, b| a | b,
    );
    verdict(
        decisive,
        &decided,
        a.clone().or_null(b.nulls.as_ref()).nulls,
    )
}

pub(super) fn reduce(
    decisive: bool,
    list: &Column,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let lists = Lists::of(list);
    context.reserve_values(lists.total())?;
    let items = decide(decisive, &lists.items);
    let decided = map(&lists.spans, |span: &Span| {
        items[span.range()].contains(&true)
    });
    Ok(verdict(decisive, &decided, lists.with_nulls()))
}
