//! Takes lengths, items and slices from lists.

use super::{Context, TooLarge};
use crate::column::{Column, NO_ROW, Row, Span, Values, map, row};
use crate::fault::Problem;
use crate::lists::Lists;

pub(super) fn len(list: &Column) -> Column {
    Column::from(Values::Integer(match &list.values {
        Values::Tuple(rows, parts) => vec![parts.len() as i128; *rows].into(),
        _ => map(&Lists::of(list).spans, |span| span.len() as i128),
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
        _ => index(list, &vec![position as i128; context.rows], context),
    }
}

pub(super) fn index(
    list: &Column,
    positions: &[i128],
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let lists = Lists::of(list);
    context.reserve(positions.len(), &lists.items)?;
    let find = |(span, &position): (&Span, &i128)| match Row::try_from(position) {
        Ok(position) if position < span.end - span.start => span.start + position,
        _ => NO_ROW,
    };
    Ok((lists.items).take(
        &lists
            .spans
            .iter()
            .zip(positions)
            .map(find)
            .collect::<Vec<_>>(),
    ))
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
