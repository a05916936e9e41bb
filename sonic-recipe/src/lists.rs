//! A column seen as lists, and the joining of columns.

use std::iter::repeat_n;
use std::rc::Rc;

use crate::column::{Column, Common, Row, Span, Values, map, row};

/// A column's lists. One that is None is empty here.
#[derive(Clone)]
pub(crate) struct Lists {
    pub(crate) spans: Rc<[Span]>,
    pub(crate) items: Column,
}

impl Lists {
    pub(crate) fn of(column: &Column) -> Self {
        let (spans, items) = match &column.values {
            Values::List(spans, items) => (Rc::clone(spans), Column::clone(items)),
            Values::Tuple(len, parts) => (
                Span::all(repeat_n(parts.len(), *len)),
                interleave(*len, parts),
            ),
            _ => (Span::all(repeat_n(0, column.len())), Column::null(0)),
        };
        let Some(nulls) = &column.nulls else {
            return Self { spans, items };
        };
        let emptied = |(&span, &is_null): (&Span, _)| {
            if is_null {
                Span {
                    end: span.start,
                    ..span
                }
            } else {
                span
            }
        };
        let spans = spans.iter().zip(&**nulls).map(emptied).collect();
        Self { spans, items }
    }

    /// How many items all the lists have.
    pub(crate) fn total(&self) -> usize {
        self.spans.iter().map(|span| span.len()).sum()
    }

    /// The same lists with their items end to end, and no others.
    pub(crate) fn packed(&self) -> Self {
        let gap = |any, (a, b): (&Span, &Span)| any | (a.end ^ b.start);
        if let [first, rest @ ..] = &*self.spans
            && self.spans.iter().zip(rest).fold(first.start, gap) == 0
            && self.spans[rest.len()].end == row(self.items.len())
        {
            return self.clone();
        }
        let rows = self.for_items(|_, span, position| span.start.wrapping_add(position));
        Self {
            spans: Span::all(self.spans.iter().map(|span| span.len())),
            items: self.items.take(&rows),
        }
    }

    /// A number for each item of one list after another, from the list's row, its span and the
    /// item's position in it. `number` is also asked for a few positions past a list's end.
    pub(crate) fn for_items(&self, number: impl Fn(Row, Span, Row) -> Row) -> Vec<Row> {
        // Most lists are short, and then a loop of their own length would mostly be mispredicted.
        const STRIDE: usize = 8;
        let (mut all, mut end) = (vec![0; self.total() + STRIDE], 0);
        for (&span, list) in self.spans.iter().zip(0..) {
            let (head, tail) = all[end..][..span.len().max(STRIDE)].split_at_mut(STRIDE);
            let write = |(own, position): (&mut Row, Row)| *own = number(list, span, position);
            head.iter_mut().zip(0..row(STRIDE)).for_each(write);
            (tail.iter_mut().zip(row(STRIDE)..span.end - span.start)).for_each(write);
            end += span.len();
        }
        all.truncate(end);
        all
    }

    /// For packed lists, the list that each item is in.
    pub(crate) fn owners(&self) -> Vec<Row> {
        self.for_items(|list, _, _| list)
    }

    /// Of packed lists, those items for which a condition holds.
    pub(crate) fn filtered(&self, holds: &[bool]) -> Self {
        // Nothing here branches on the condition, which is hard to predict.
        let [mut rows, mut kept_before] = [(); 2].map(|()| vec![0; holds.len() + 1]);
        let mut kept = 0;
        for ((item, &holds), after) in (0..).zip(holds).zip(&mut kept_before[1..]) {
            rows[kept as usize] = item;
            kept += Row::from(holds);
            *after = kept;
        }
        let spans = map(&self.spans, |span| Span {
            start: kept_before[span.start as usize],
            end: kept_before[span.end as usize],
        });
        let items = self.items.take(&rows[..kept as usize]);
        Self { spans, items }
    }

    /// For packed lists, the list that this item is in.
    pub(crate) fn owner(&self, item: Row) -> Row {
        row(self.spans.partition_point(|span| span.end <= item))
    }

    /// New lists of the items. `choose` is given each list in turn, and adds the rows to take.
    pub(crate) fn rebuilt(&self, mut choose: impl FnMut(usize, Span, &mut Vec<Row>)) -> Column {
        let mut rows = Vec::new();
        let spans = Span::all(self.spans.iter().enumerate().map(|(list, &span)| {
            let before = rows.len();
            choose(list, span, &mut rows);
            rows.len() - before
        }));
        Column::list(spans, self.items.take(&rows))
    }

    /// For each list, whether it holds a None, if any does.
    pub(crate) fn with_nulls(&self) -> Option<Rc<[bool]>> {
        let has_null = |span: &Span| self.items.first_null(span.range()).is_some();
        self.items
            .nulls
            .as_ref()
            .map(|_| map(&self.spans, has_null))
    }
}

impl From<Lists> for Column {
    fn from(lists: Lists) -> Self {
        Self::list(lists.spans, lists.items)
    }
}

/// The first row of every part, then the second of every part, and so on.
pub(crate) fn interleave(len: usize, parts: &[Column]) -> Column {
    const BLOCK: usize = 128;
    if let [only] = parts {
        return only.clone();
    }
    if Common::of(parts) == Common::Float && parts.iter().all(|part| part.nulls.is_none()) {
        let mut all: Rc<[f64]> = repeat_n(0.0, len * parts.len()).collect();
        let lists = Rc::make_mut(&mut all);
        let floats = map(parts, Column::floats);
        // A few lists at a time stay in the cache until all their positions are written.
        for (block, lists) in lists.chunks_mut(BLOCK * parts.len()).enumerate() {
            for (position, part) in floats.iter().enumerate() {
                (lists
                    .chunks_exact_mut(parts.len())
                    .zip(&part[block * BLOCK..]))
                .for_each(|(list, value)| list[position] = *value);
            }
        }
        return Values::Float(all).into();
    }
    let of_list = |list| (0..parts.len()).map(move |part| row(part * len + list));
    concatenate(parts).take(&(0..len).flat_map(of_list).collect::<Vec<_>>())
}

/// The rows of one part after another, in the type that holds them all.
pub(crate) fn concatenate(parts: &[Column]) -> Column {
    fn join<T: Clone>(parts: &[Column], values: impl FnMut(&Column) -> Rc<[T]>) -> Rc<[T]> {
        parts.iter().map(values).collect::<Vec<_>>().concat().into()
    }
    if let [only] = parts {
        return only.clone();
    }
    let len = parts.iter().map(Column::len).sum();
    let values = match Common::of(parts) {
        Common::Null => return Column::null(len),
        Common::Bool => Values::Bool(join(parts, Column::bools)),
        Common::Integer => match parts.iter().map(Column::small).collect::<Option<Vec<_>>>() {
            Some(small) => Values::Small(small.concat().into()),
            None => Values::Integer(join(parts, Column::integers)),
        },
        Common::Float => Values::Float(join(parts, Column::floats)),
        Common::Text => Values::Text(join(parts, Column::texts)),
        Common::Record => Values::Record(join(parts, Column::as_records)),
        Common::Lists => concatenate_tuples(len, parts).unwrap_or_else(|| concatenate_lists(parts)),
    };
    let nulls =
        |part: &Column| (part.nulls.clone()).unwrap_or_else(|| vec![false; part.len()].into());
    let nulls = parts
        .iter()
        .any(|part| part.nulls.is_some())
        .then(|| join(parts, nulls));
    Column::from(values).or_null(nulls.as_ref())
}

/// Tuples of one length stay tuples, since their positions may differ in type.
fn concatenate_tuples(len: usize, parts: &[Column]) -> Option<Values> {
    let mut width = None;
    for part in parts {
        match &part.values {
            Values::Tuple(_, own) if *width.get_or_insert(own.len()) == own.len() => {}
            Values::Null(_) => {}
            _ => return None,
        }
    }
    let at = |position: usize| {
        concatenate(&map(parts, |part| match &part.values {
            Values::Tuple(_, own) => own[position].clone(),
            _ => part.clone(),
        }))
    };
    Some(Values::Tuple(len, (0..width?).map(at).collect()))
}

fn concatenate_lists(parts: &[Column]) -> Values {
    let (mut spans, mut items, mut before) = (Vec::new(), Vec::new(), 0);
    for lists in parts.iter().map(Lists::of) {
        spans.extend(lists.spans.iter().map(|span| Span {
            start: before + span.start,
            end: before + span.end,
        }));
        before += row(lists.items.len());
        items.push(lists.items);
    }
    Values::List(spans.into(), Rc::new(concatenate(&items)))
}
