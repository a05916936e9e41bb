//! Makes new lists. Each function counts its items, and asks for room, before it makes any.

use std::iter::repeat_n;

use super::{Context, TooLarge};
use crate::column::{Column, Row, Span, Values, map, row};
use crate::fault::Problem;
use crate::lists::{Lists, concatenate};

fn total(lengths: &[usize]) -> usize {
    lengths.iter().copied().fold(0, usize::saturating_add)
}

pub(super) fn flatten(list: &Column, context: &mut Context) -> Result<Column, TooLarge> {
    let outer = Lists::of(list);
    context.reserve(outer.total(), &outer.items)?;
    let outer = outer.packed();
    let inner = Lists::of(&outer.items);
    context.reserve(inner.total(), &inner.items)?;
    let lengths = outer
        .spans
        .iter()
        .map(|span| inner.spans[span.range()].iter().map(|own| own.len()).sum());
    Ok(Column::list(Span::all(lengths), inner.packed().items).or_null(outer.with_nulls().as_ref()))
}

pub(super) fn range(bounds: [&Column; 3], context: &mut Context) -> Result<Column, TooLarge> {
    let [start, end, step] = bounds.map(Column::integers);
    let count = |list: usize| match step[list] {
        _ if bounds.iter().any(|bound| bound.is_null(list)) => Ok(0),
        0 => Err(Problem::NoStep),
        step => {
            let distance = ((end[list] - start[list]) * step.signum())
                .max(0)
                .unsigned_abs();
            Ok(distance
                .div_ceil(step.unsigned_abs())
                .try_into()
                .unwrap_or(usize::MAX))
        }
    };
    let lengths: Vec<_> = (0..context.rows)
        .map(|list| context.note(list, count(list)))
        .collect();
    context.reserve_values(total(&lengths))?;
    let mut items = Vec::with_capacity(total(&lengths));
    for (list, &len) in lengths.iter().enumerate() {
        items.extend((0..len).map(|position| start[list] + position as i128 * step[list]));
    }
    Ok(Column::list(
        Span::all(lengths.into_iter()),
        Values::of_integers(&items).into(),
    ))
}

pub(super) fn zip(lists: &[&Column], context: &mut Context) -> Result<Column, TooLarge> {
    let all = map(lists, |list| Lists::of(list));
    let common = |list: usize| {
        let len = all[0].spans[list].len();
        let other = all
            .iter()
            .map(|own| own.spans[list].len())
            .find(|&other| other != len);
        other.map_or(Ok(len), |other| Err(Problem::Lengths(len, other)))
    };
    let lengths: Vec<_> = (0..context.rows)
        .map(|list| context.note(list, common(list)))
        .collect();
    let width: usize = all.iter().map(|own| own.items.width()).sum();
    context.reserve_values(total(&lengths).saturating_mul(width))?;
    let parts = map(&all, |own| {
        let cut = |(span, &len): (&Span, _)| Span {
            end: span.start + row(len),
            ..*span
        };
        let (spans, items) = (
            own.spans.iter().zip(&lengths).map(cut).collect(),
            own.items.clone(),
        );
        Lists { spans, items }.packed().items
    });
    let items = Values::Tuple(total(&lengths), parts).into();
    Ok(Column::list(Span::all(lengths.into_iter()), items))
}

/// How many ways there are to choose, or `usize::MAX` if there are too many to count.
fn binomial(items: usize, size: usize) -> usize {
    let next = |ways: usize, chosen: usize| {
        Some(ways.checked_mul(items.saturating_sub(chosen))? / (chosen + 1))
    };
    (0..size).try_fold(1, next).unwrap_or(usize::MAX)
}

pub(super) fn combinations(
    list: &Column,
    size: usize,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let lists = Lists::of(list);
    let lengths = map(&lists.spans, |span| binomial(span.len(), size));
    context.reserve(total(&lengths).saturating_mul(size), &lists.items)?;
    let (mut parts, mut chosen) = (vec![Vec::new(); size], Vec::<Row>::new());
    for (span, &len) in lists.spans.iter().zip(&*lengths) {
        chosen.clear();
        chosen.extend(span.rows().take(size));
        for _ in 0..len {
            parts
                .iter_mut()
                .zip(&chosen)
                .for_each(|(part, &row)| part.push(row));
            // The last choice that can move on does, and those after it follow closely.
            let can_move = |&position: &usize| chosen[position] + row(size - position) < span.end;
            if let Some(position) = (0..size).rfind(can_move) {
                let next = chosen[position] + 1;
                chosen[position..]
                    .iter_mut()
                    .zip(next..)
                    .for_each(|(own, row)| *own = row);
            }
        }
    }
    let items = Values::Tuple(total(&lengths), map(&parts, |rows| lists.items.take(rows)));
    Ok(Column::list(
        Span::all(lengths.iter().copied()),
        items.into(),
    ))
}

pub(super) fn pad(
    list: &Column,
    len: &Column,
    filler: &Column,
    context: &mut Context,
) -> Result<Column, TooLarge> {
    let (lists, wanted) = (Lists::of(list), len.integers());
    let length = |own: usize| match wanted[own] {
        _ if len.is_null(own) || list.is_null(own) => Ok(0),
        ..0 => Err(Problem::Negative),
        wanted => Ok(wanted.try_into().unwrap_or(usize::MAX)),
    };
    let lengths: Vec<_> = (0..context.rows)
        .map(|own| context.note(own, length(own)))
        .collect();
    let (first_filler, items) = (
        lists.items.len(),
        concatenate(&[lists.items, filler.clone()]),
    );
    context.reserve(total(&lengths), &items)?;
    Ok(Lists { items, ..lists }.rebuilt(|list, span, rows| {
        rows.extend(span.rows().take(lengths[list]));
        rows.extend(repeat_n(
            row(first_filler + list),
            lengths[list].saturating_sub(span.len()),
        ));
    }))
}
