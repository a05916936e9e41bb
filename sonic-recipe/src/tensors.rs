//! From columns to a request's tensors, and from an answer's tensors to columns.

use std::fmt::Debug;
use std::ops::Range;
use std::rc::Rc;

use bytes::Bytes;
use half::{bf16, f16};
use sonic_client::tensor::Element;
use sonic_client::untyped::{EntryCursor, OutputBatch, StackCursor, TensorSpec};
use sonic_client::{Datatype, by_datatype};

use crate::column::{Column, Span, Values, map, row, to_float};
use crate::fault::{Part, Problem};
use crate::kernels::{Context, TooLarge, whole};
use crate::lists::{Lists, interleave};
use crate::wide;

/// An element of a tensor that is not text.
trait Number: Element + Default {
    fn of_integer(integer: i128) -> Option<Self>;

    fn of_float(float: f64) -> Option<Self> {
        (float.fract() == 0.0).then(|| Self::of_integer(whole(float).ok()?))?
    }

    fn is_finite(self) -> bool {
        true
    }

    fn values(all: &[Self]) -> Values;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn of_integer(integer: i128) -> Option<Self> {
                integer.try_into().ok()
            }

            fn values(all: &[Self]) -> Values {
                Values::Integer(map(all, |&own| own.into()))
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $nearest:expr),*) => {$(
        impl Number for $type {
            fn of_integer(integer: i128) -> Option<Self> {
                Self::of_float(to_float(integer))
            }

            fn of_float(float: f64) -> Option<Self> {
                Some($nearest(float))
            }

            fn is_finite(self) -> bool {
                <$type>::is_finite(self)
            }

            fn values(all: &[Self]) -> Values {
                Values::Float(map(all, |&own| own.into()))
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, i8, i16, i32, i64);
floats!(f16: f16::from_f64, bf16: bf16::from_f64, f32: single, f64: f64::from);

impl Number for bool {
    fn of_integer(integer: i128) -> Option<Self> {
        matches!(integer, 0 | 1).then_some(integer == 1)
    }

    fn values(all: &[Self]) -> Values {
        Values::Bool(all.into())
    }
}

#[expect(clippy::cast_possible_truncation, reason = "the nearest is wanted")]
pub(crate) fn single(float: f64) -> f32 {
    float as f32
}

/// The same integers in 32 bits, if they all fit. Only then does a processor convert many at once.
#[expect(clippy::cast_possible_truncation, reason = "the loss is noticed")]
fn small(integers: &[i128]) -> Option<Rc<[i32]>> {
    let mut lost = 0;
    let small = integers.iter().map(|&own| {
        lost |= own ^ i128::from(own as i32);
        own as i32
    });
    Some(small.collect()).filter(|_| lost == 0)
}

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
                } else {
                    let integers = self.values.integers();
                    match small(&integers) {
                        Some(small) => {
                            let convert = |own: i32| E::of_integer(own.into());
                            self.number_writer(small, convert, title, allow_nan, context)
                        }
                        None => {
                            self.number_writer(integers, E::of_integer, title, allow_nan, context)
                        }
                    }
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

/// These entries of an output, as nested lists. One that the reply left out is None.
pub(crate) fn read(outputs: &OutputBatch, position: usize, entries: Range<usize>) -> Column {
    let output = &outputs.columns()[position];
    if let Some(stride) = output.spec.stride()
        && let Some(bytes) = output
            .bytes()
            .get(entries.start * stride..entries.end * stride)
    {
        return fixed(output.spec, entries.len(), bytes);
    }
    let (spec, given) = (
        output.spec,
        entries.clone().filter(|&entry| output.has(entry)),
    );
    let values = by_datatype!(
        spec.datatype,
        |E| E::values(
            &given
                .flat_map(|entry| E::cast(output.entry(entry).1))
                .copied()
                .collect::<Vec<_>>()
        ),
        {
            let texts = given.flat_map(|entry| outputs.strings(position).at(entry).iter());
            Values::Text(texts.map(Bytes::copy_from_slice).collect())
        }
    );
    let size = |entry: usize, axis: usize| match usize::try_from(spec.dims[axis]) {
        _ if !output.has(entry) => 0,
        Ok(size) => size,
        Err(_) => output.entry(entry).0[axis],
    };
    let nest = |items, axis: usize| {
        let lists = |entry| (0..axis).map(|outer| size(entry, outer)).product();
        let lengths = entries
            .clone()
            .flat_map(|entry| std::iter::repeat_n(size(entry, axis), lists(entry)));
        Column::list(Span::all(lengths), items)
    };
    let missing: Rc<[bool]> = entries.clone().map(|entry| !output.has(entry)).collect();
    (0..spec.dims.len())
        .rfold(Column::from(values), nest)
        .or_null(Some(&missing))
}

/// So many entries of an output that has numbers in a fixed shape.
fn fixed(spec: &TensorSpec, entries: usize, bytes: &[u8]) -> Column {
    let values = by_datatype!(
        spec.datatype,
        |E| E::values(E::cast(bytes)),
        Values::Null(0)
    );
    let dims: Vec<usize> = spec.dims.iter().flat_map(|&dim| dim.try_into()).collect();
    let nest = |items, axis: usize| {
        let lists = entries * dims[..axis].iter().product::<usize>();
        Column::list(Span::all(std::iter::repeat_n(dims[axis], lists)), items)
    };
    (0..dims.len()).rfold(Column::from(values), nest)
}
