//! Takes lengths, items and slices from lists.

use std::iter::repeat_n;

use super::{Context, TooLarge};
use crate::column::{Column, NO_ROW, Row, Span, Values, map, row};
use crate::fault::Problem;
use crate::lists::Lists;
use crate::wide;

pub(super) fn len(list: &Column) -> Column {
    Column::from(Values::of_integers(&match &list.values {
        Values::Tuple(rows, parts) => vec![row(parts.len()); *rows].into(),
        _ => map(&Lists::of(list).spans, |span| span.end - span.start),
    }))
}

pub(super) fn item(
    list: &Column,
    position: usize,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    match &list.values {
        Values::Tuple(rows, parts) => Ok(parts
            .get(position)
            .cloned()
            .unwrap_or_else(|| Column::null(*rows))),
        _ => at(list, repeat_n(row(position), context.rows), context),
    }
}

pub(super) fn index(
    list: &Column,
    positions: &Column,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let as_row = |position: i128| position.try_into().unwrap_or(NO_ROW);
    if let Some(small) = positions.small() {
        return at(list, small.iter().map(|&own| as_row(own.into())), context);
    }
    let positions = positions.integers();
    at(list, positions.iter().copied().map(as_row), context)
}

fn at(
    list: &Column,
    positions: impl ExactSizeIterator<Item = Row>,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let lists = Lists::of(list);
    context.reserve(positions.len(), &lists.items)?;
    let find = |(span, position): (&Span, Row)| {
        if position < span.end - span.start {
            span.start + position
        } else {
            NO_ROW
        }
    };
    let rows = wide::collect(lists.spans.iter().zip(positions).map(find));
    Ok(lists.items.take(&rows))
}

pub(super) fn unpack(list: &Column, len: usize, context: &mut Context) -> Column {
    let lists = Lists::of(list);
    let others = lists
        .spans
        .iter()
        .zip(0..)
        .filter(|(span, _)| span.len() != len);
    (context.problems).extend(others.map(|(span, row)| (row, Problem::Unpacking(span.len(), len))));
    lists.into()
}

pub(super) fn slice(list: &Column, start: &Column, end: &Column) -> Column {
    let (lists, start, end) = (Lists::of(list), start.integers(), end.integers());
    let cut = |((span, &start), &end): ((&Span, &i128), &i128)| {
        let [start, end] = [start, end].map(|bound| {
            let steps = row(bound
                .unsigned_abs()
                .try_into()
                .map_or(span.len(), |steps| span.len().min(steps)));
            if bound < 0 {
                span.end - steps
            } else {
                span.start + steps
            }
        });
        Span {
            start,
            end: end.max(start),
        }
    };
    let spans = lists
        .spans
        .iter()
        .zip(&*start)
        .zip(&*end)
        .map(cut)
        .collect();
    Column::list(spans, lists.items)
}
