//! From columns to a request's tensors.

use std::fmt::Debug;
use std::rc::Rc;

use sonic_client::untyped::{EntryCursor, StackCursor};
use sonic_client::{Datatype, by_datatype};

use crate::column::{Column, Span, Values, map, row};
use crate::elements::{Number, single};
use crate::fault::{Part, Problem};
use crate::kernels::{Context, TooLarge};
use crate::lists::{Lists, interleave};
use crate::wide;

/// What a column has to fill.
pub(crate) struct Slot<'a> {
    /// Such as "input `x`".
    pub(crate) title: &'a str,
    /// The size of each axis, which is -1 where it may be any.
    pub(crate) dims: &'a [i64],
    pub(crate) padded_to: Option<usize>,
}

/// The entries of a tensor or a feature, with their values end to end.
pub(crate) struct Flat {
    values: Column,
    /// Where each entry's values are.
    spans: Vec<Span>,
    /// The dimensions of one entry after another.
    dims: Vec<usize>,
    rank: usize,
    /// Whether the entries have one shape, which their values fill.
    is_regular: bool,
}

/// Writes an input's values.
pub(crate) struct Writer {
    pub(crate) entry: Box<WriteEntry>,
    /// `None` unless every entry has the same number of numbers, and no padding.
    pub(crate) all: Option<Box<WriteAll>>,
}

/// Writes the entry at a position.
type WriteEntry = dyn Fn(usize, &mut EntryCursor<'_>) -> sonic_client::Result<()>;
type WriteAll = dyn Fn(&mut StackCursor<'_>) -> sonic_client::Result<()>;

impl Flat {
    /// Takes nested lists apart, an axis at a time. The problems are in the rows of entries.
    pub(crate) fn new(
        column: &Column,
        slot: &Slot<'_>,
        context: &mut Context,
    ) -> Result<Self, TooLarge> {
        let mut flat = Self {
            values: column.clone(),
            spans: Span::all(std::iter::repeat_n(1, column.len())).to_vec(),
            dims: vec![0; column.len() * slot.dims.len()],
            rank: slot.dims.len(),
            is_regular: slot.padded_to.is_none() && slot.dims.iter().all(|&dim| dim >= 0),
        };
        for axis in 0..flat.rank {
            flat.refuse_nulls(axis, slot, context);
            flat.unnest(axis, slot, context)?;
        }
        flat.refuse_nulls(flat.rank, slot, context);
        if slot.padded_to.is_some() {
            let size = |dims: &[usize]| dims.iter().copied().fold(1, usize::saturating_mul);
            // Zeros cost far less than values that are computed.
            context.reserve_values(
                flat.dims
                    .chunks(flat.rank)
                    .map(size)
                    .fold(0, usize::saturating_add)
                    / 16,
            )?;
        }
        Ok(flat)
    }

    /// How many values all entries have.
    pub(crate) fn len(&self) -> usize {
        self.values.len()
    }

    /// The part of an entry that is at `position`, once so many of its axes have been taken apart.
    fn part(&self, title: &str, entry: usize, axes: usize, mut position: usize) -> Part {
        let mut indices = self.dims[entry * self.rank..][..axes].to_vec();
        for index in indices.iter_mut().rev() {
            let size = (*index).max(1);
            (*index, position) = (position % size, position / size);
        }
        let title = title.to_owned();
        Part { title, indices }
    }

    fn refuse_nulls(&self, axes: usize, slot: &Slot<'_>, context: &mut Context) {
        for (entry, span) in self
            .spans
            .iter()
            .enumerate()
            .filter(|_| self.values.nulls.is_some())
        {
            if let Some(position) = self.values.first_null(span.range()) {
                let part = self.part(slot.title, entry, axes, position);
                context.problems.push((row(entry), Problem::NoValue(part)));
            }
        }
    }

    fn unnest(
        &mut self,
        axis: usize,
        slot: &Slot<'_>,
        context: &mut Context,
    ) -> Result<(), TooLarge> {
        let (rows, fixed) = (self.values.len(), usize::try_from(slot.dims[axis]).ok());
        let padded_to = slot.padded_to.filter(|_| axis == 0);
        // A tuple's lists all have one length, and a number stands for a list of one.
        let (lists, len) = match &self.values.values {
            Values::List(..) => (Some(Lists::of(&self.values)), 0),
            Values::Tuple(_, parts) => (None, parts.len()),
            _ => (None, 1),
        };
        let mut end = 0;
        for entry in 0..self.spans.len() {
            let span = self.spans[entry];
            let own = lists
                .as_ref()
                .map_or(&[][..], |lists| &lists.spans[span.range()]);
            let lengths = own
                .iter()
                .map(|own| own.len())
                .chain((lists.is_none() && span.len() > 0).then_some(len));
            let size = fixed.or(padded_to).or(lengths.clone().next()).unwrap_or(0);
            if let (Some((position, other)), None) = (
                lengths.enumerate().find(|&(_, other)| other != size),
                padded_to,
            ) {
                let part = self.part(slot.title, entry, axis, position);
                context
                    .problems
                    .push((row(entry), Problem::Axis(part, other, size)));
            }
            self.dims[entry * self.rank + axis] = size;
            let start = end;
            end += row(own.iter().map(|own| own.len()).sum::<usize>() + len * span.len());
            self.spans[entry] = Span { start, end };
        }
        self.values = match (lists, &self.values.values) {
            (Some(lists), _) => {
                context.reserve(lists.total(), &lists.items)?;
                lists.packed().items
            }
            (_, Values::Tuple(_, parts)) => interleave(rows, parts),
            _ => return Ok(()),
        };
        Ok(())
    }

    /// The values as a feature has them, and where each entry's are.
    pub(crate) fn into_feature(self) -> (Rc<[f32]>, Vec<Span>) {
        (
            map(&self.values.floats(), |&float| single(float)),
            self.spans,
        )
    }

    pub(crate) fn into_writer(
        self,
        datatype: Datatype,
        title: &str,
        allow_nan: bool,
        context: &mut Context,
    ) -> Writer {
        by_datatype!(
            datatype,
            |E| {
                if let Values::Float(floats) = self.values.values.clone() {
                    self.number_writer(floats, E::of_float, title, allow_nan, context)
                } else if let Some(small) = self.values.small() {
                    let convert = |own: i32| E::of_integer(own.into());
                    self.number_writer(small, convert, title, allow_nan, context)
                } else {
                    let integers = self.values.integers();
                    self.number_writer(integers, E::of_integer, title, allow_nan, context)
                }
            },
            {
                let texts = self.values.texts();
                let entry: Box<WriteEntry> = Box::new(move |entry, cursor| {
                    let (dims, values) = self.entry(entry, &texts);
                    cursor.set_strings(dims, values)
                });
                Writer { entry, all: None }
            }
        )
    }

    fn entry<'a, T>(&'a self, entry: usize, values: &'a [T]) -> (&'a [usize], &'a [T]) {
        (
            &self.dims[entry * self.rank..][..self.rank],
            &values[self.spans[entry].range()],
        )
    }

    /// The values are checked now, and converted on their way into the request.
    fn number_writer<T: Copy + Debug + 'static, E: Number>(
        self,
        values: Rc<[T]>,
        convert: impl Fn(T) -> Option<E> + Copy + 'static,
        title: &str,
        allow_nan: bool,
        context: &mut Context,
    ) -> Writer {
        let fits = move |value: T| convert(value).is_some_and(|own| allow_nan | own.is_finite());
        if !wide::all(&values, move |&value| fits(value)) {
            let floats = self.values.floats();
            for (entry, span) in self.spans.iter().enumerate() {
                let Some(own) = span.range().find(|&own| !fits(values[own])) else {
                    continue;
                };
                let part = self.part(title, entry, self.rank, own - span.range().start);
                let problem = match (convert(values[own]), floats[own]) {
                    (Some(_), float) if !float.is_finite() => Problem::NotFinite(part, float),
                    _ => Problem::Unfit(part, E::DATATYPE, format!("{:?}", values[own])),
                };
                context.problems.push((row(entry), problem));
            }
        }
        let all = (self.is_regular && !self.spans.is_empty()).then(|| {
            let (dims, values) = (self.dims[..self.rank].to_vec(), Rc::clone(&values));
            Box::new(move |cursor: &mut StackCursor<'_>| {
                let numbers = map(&values, |&value| convert(value).unwrap_or_default());
                cursor.set(&dims, bytemuck::cast_slice(&numbers))
            }) as _
        });
        let entry: Box<WriteEntry> = Box::new(move |entry, cursor| {
            let (dims, values) = self.entry(entry, &values);
            wide::for_each(cursor.zeros(dims)?, values.iter(), |number, &value| {
                *number = convert(value).unwrap_or_default();
            });
            Ok(())
        });
        Writer { entry, all }
    }
}
