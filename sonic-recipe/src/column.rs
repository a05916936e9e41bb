//! A value for each row of a frame.

use std::convert::identity;
use std::ops::Range;
use std::rc::Rc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, types};
use bytes::Bytes;
use sonic_schema::recipe::{CollectionId, Constant};

use crate::wide;

/// A position in a column. One that is past the end stands for None.
pub(crate) type Row = u32;
pub(crate) const NO_ROW: Row = Row::MAX;

pub(crate) fn row(position: usize) -> Row {
    position.try_into().unwrap_or(NO_ROW)
}

/// Clones share the values.
#[derive(Clone)]
pub(crate) struct Column {
    pub(crate) values: Values,
    /// Which rows are None, if any may be. Their values mean nothing.
    pub(crate) nulls: Option<Rc<[bool]>>,
}

#[derive(Clone)]
pub(crate) enum Values {
    /// So many of None, which goes with any type.
    Null(usize),
    Bool(Rc<[bool]>),
    /// Integers that all fit in 32 bits, as nearly all do. A processor takes many of these at once.
    Small(Rc<[i32]>),
    Integer(Rc<[i128]>),
    Float(Rc<[f64]>),
    Text(Rc<[Bytes]>),
    Record(Rc<[Record]>),
    /// Each list is a span of the items. Spans may overlap, and leave items out.
    List(Rc<[Span]>, Rc<Column>),
    /// So many lists of one length, with a column for each position.
    Tuple(usize, Rc<[Column]>),
    /// Numbers as a file has them, of which only those that are used will be converted. No operation
    /// meets these, since a field is [`read`](Column::read).
    Stored(ArrayRef),
}

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) struct Record {
    pub(crate) collection: CollectionId,
    pub(crate) row: Row,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Span {
    pub(crate) start: Row,
    pub(crate) end: Row,
}

impl Span {
    pub(crate) fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    pub(crate) fn rows(self) -> Range<Row> {
        self.start..self.end
    }

    pub(crate) fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// Spans of these lengths, end to end from 0.
    pub(crate) fn all(lengths: impl Iterator<Item = usize>) -> Rc<[Self]> {
        let mut end = 0;
        let next = |len| {
            let start = end;
            end += row(len);
            Self { start, end }
        };
        lengths.map(next).collect()
    }
}

/// Whether these are all the rows of a column of `len`, in their order.
pub(crate) fn are_in_place(rows: impl ExactSizeIterator<Item = Row> + Clone, len: usize) -> bool {
    let moved = |any, (own, place)| any | (own ^ place);
    // With no early end the loop is vectorised, and the first rows mostly tell.
    rows.len() == len
        && rows.clone().zip(0..64).fold(0, moved) == 0
        && rows.zip(0..row(len)).fold(0, moved) == 0
}

fn gather<T: Clone + Default, U>(values: &[T], rows: &[Row], change: impl Fn(T) -> U) -> Rc<[U]> {
    map(rows, move |&row| {
        change(values.get(row as usize).cloned().unwrap_or_default())
    })
}

/// The values of an array of numbers, or those in some of its rows.
fn numbers(array: &ArrayRef, rows: Option<&[Row]>) -> Values {
    fn floats<T: Copy + Default + Into<f64>>(all: &[T], rows: Option<&[Row]>) -> Values {
        Values::Float(match rows {
            Some(rows) => gather(all, rows, T::into),
            None => map(all, |&number| number.into()),
        })
    }
    fn integers<T>(all: &[T], rows: Option<&[Row]>) -> Values
    where
        T: Copy + Default + Into<i128> + TryInto<i32>,
    {
        match rows {
            Some(rows) => Values::of_integers(&gather(all, rows, identity)),
            None => Values::of_integers(all),
        }
    }
    macro_rules! convert {
        ($make:ident: $($type:ident)*) => {
            $(if let Some(array) = array.as_primitive_opt::<types::$type>() {
                return $make(array.values(), rows);
            })*
        };
    }
    convert!(floats: Float32Type Float64Type Float16Type);
    convert!(integers: Int32Type Int64Type Int16Type Int8Type);
    convert!(integers: UInt32Type UInt64Type UInt16Type UInt8Type);
    unreachable!("only integers and floats stay as they are stored")
}

impl Values {
    /// These integers, in as few bits as they all fit in.
    pub(crate) fn of_integers<T: Copy + Into<i128> + TryInto<i32>>(all: &[T]) -> Self {
        if wide::all(all, |&own| own.try_into().is_ok()) {
            Self::Small(map(all, |&own| own.try_into().unwrap_or_default()))
        } else {
            Self::Integer(map(all, |&own| own.into()))
        }
    }
}

impl From<Values> for Column {
    fn from(values: Values) -> Self {
        let nulls = match values {
            Values::Null(len) => Some(vec![true; len].into()),
            _ => None,
        };
        Self { values, nulls }
    }
}

/// The nearest float. Processors have an instruction only for 64 bits.
#[expect(clippy::cast_precision_loss, reason = "the nearest is wanted")]
pub(crate) fn to_float(integer: i128) -> f64 {
    #[cold]
    #[inline(never)]
    fn of_large(integer: i128) -> f64 {
        integer as f64
    }
    i64::try_from(integer).map_or_else(|_| of_large(integer), |small| small as f64)
}

pub(crate) fn map<T, U>(values: &[T], change: impl FnMut(&T) -> U) -> Rc<[U]> {
    wide::collect(values.iter().map(change))
}

impl Column {
    pub(crate) fn null(len: usize) -> Self {
        Values::Null(len).into()
    }

    pub(crate) fn of(constant: &Constant) -> Self {
        Self::from(match constant {
            Constant::None => Values::Null(1),
            Constant::Bool(on) => Values::Bool([*on].into()),
            Constant::Integer(number) => Values::of_integers(&[*number]),
            Constant::Float(number) => Values::Float([*number].into()),
            Constant::Text(text) => Values::Text([Bytes::copy_from_slice(text.as_bytes())].into()),
        })
    }

    /// The first `len` records of a collection.
    pub(crate) fn records(collection: CollectionId, len: usize) -> Self {
        Values::Record(
            (0..row(len))
                .map(|row| Record { collection, row })
                .collect(),
        )
        .into()
    }

    pub(crate) fn list(spans: Rc<[Span]>, items: Self) -> Self {
        Values::List(spans, Rc::new(items)).into()
    }

    /// Positions among the values that one step has room for, of which [`NO_ROW`] is None.
    pub(crate) fn positions(positions: impl ExactSizeIterator<Item = Row>) -> Self {
        let numbers = wide::collect(positions.map(Row::cast_signed));
        let nulls = map(&numbers, |&number| number < 0);
        Self::from(Values::Small(numbers)).or_null(Some(&nulls))
    }

    pub(crate) fn len(&self) -> usize {
        match &self.values {
            Values::Null(len) | Values::Tuple(len, _) => *len,
            Values::Bool(values) => values.len(),
            Values::Small(values) => values.len(),
            Values::Integer(values) => values.len(),
            Values::Float(values) => values.len(),
            Values::Text(values) => values.len(),
            Values::Record(values) => values.len(),
            Values::List(spans, _) => spans.len(),
            Values::Stored(array) => array.len(),
        }
    }

    /// How many values it takes to copy one row.
    pub(crate) fn width(&self) -> usize {
        match &self.values {
            Values::Tuple(_, parts) => parts.iter().map(Self::width).sum::<usize>().max(1),
            _ => 1,
        }
    }

    /// How many values it takes to copy the whole column.
    pub(crate) fn size(&self) -> usize {
        match &self.values {
            Values::Tuple(len, parts) => parts.iter().map(Self::size).sum::<usize>().max(*len),
            Values::List(spans, items) => spans.len() + items.size(),
            _ => self.len(),
        }
    }

    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls
            .as_ref()
            .is_some_and(|nulls| nulls.get(row) != Some(&false))
    }

    /// The first of these rows that is None.
    pub(crate) fn first_null(&self, rows: Range<usize>) -> Option<usize> {
        self.nulls.as_ref()?[rows].iter().position(|&null| null)
    }

    /// The same values, but None in these rows too.
    pub(crate) fn or_null(mut self, nulls: Option<&Rc<[bool]>>) -> Self {
        self.nulls = match (
            self.nulls,
            nulls.filter(|nulls| !wide::all(nulls, |own| !own)),
        ) {
            (Some(own), Some(other)) => {
                Some(own.iter().zip(&**other).map(|(a, b)| a | b).collect())
            }
            (own, other) => own.or(other.cloned()),
        };
        self
    }

    pub(crate) fn bools(&self) -> Rc<[bool]> {
        match &self.values {
            Values::Bool(values) => Rc::clone(values),
            _ => vec![false; self.len()].into(),
        }
    }

    pub(crate) fn integers(&self) -> Rc<[i128]> {
        match &self.values {
            Values::Integer(values) => Rc::clone(values),
            Values::Small(values) => map(values, |&own| own.into()),
            _ => map(&self.bools(), |&on| on.into()),
        }
    }

    /// The integers, unless they may need more than 32 bits.
    pub(crate) fn small(&self) -> Option<Rc<[i32]>> {
        match &self.values {
            Values::Integer(_) => None,
            Values::Small(values) => Some(Rc::clone(values)),
            _ => Some(map(&self.bools(), |&on| on.into())),
        }
    }

    pub(crate) fn floats(&self) -> Rc<[f64]> {
        match &self.values {
            Values::Float(values) => Rc::clone(values),
            Values::Integer(values) => map(values, |&own| to_float(own)),
            Values::Small(values) => map(values, |&own| own.into()),
            _ => map(&self.bools(), |&on| u8::from(on).into()),
        }
    }

    pub(crate) fn texts(&self) -> Rc<[Bytes]> {
        match &self.values {
            Values::Text(values) => Rc::clone(values),
            _ => vec![Bytes::new(); self.len()].into(),
        }
    }

    pub(crate) fn as_records(&self) -> Rc<[Record]> {
        match &self.values {
            Values::Record(values) => Rc::clone(values),
            _ => vec![Record::default(); self.len()].into(),
        }
    }

    /// The same values, with none left as they are stored.
    pub(crate) fn read(&self) -> Self {
        let values = match &self.values {
            Values::Stored(array) => numbers(array, None),
            Values::List(spans, items) => Values::List(Rc::clone(spans), Rc::new(items.read())),
            other => other.clone(),
        };
        let nulls = self.nulls.clone();
        Self { values, nulls }
    }

    /// The values in these rows.
    pub(crate) fn take(&self, rows: &[Row]) -> Self {
        if are_in_place(rows.iter().copied(), self.len()) {
            return self.clone();
        }
        let len = row(self.len());
        self.gather(rows, wide::all(rows, |&own| own < len))
    }

    fn gather(&self, rows: &[Row], are_all_there: bool) -> Self {
        let values = match &self.values {
            Values::Null(_) => return Self::null(rows.len()),
            Values::Bool(values) => Values::Bool(gather(values, rows, identity)),
            Values::Small(values) => Values::Small(gather(values, rows, identity)),
            Values::Integer(values) => Values::Integer(gather(values, rows, identity)),
            Values::Float(values) => Values::Float(gather(values, rows, identity)),
            Values::Text(values) => Values::Text(gather(values, rows, identity)),
            Values::Record(values) => Values::Record(gather(values, rows, identity)),
            Values::Stored(array) => numbers(array, Some(rows)),
            Values::List(spans, items) => {
                Values::List(gather(spans, rows, identity), Rc::clone(items))
            }
            Values::Tuple(_, parts) => Values::Tuple(
                rows.len(),
                map(parts, |part| part.gather(rows, are_all_there)),
            ),
        };
        let len = row(self.len());
        let nulls = match &self.nulls {
            Some(nulls) => Some(map(rows, |&row| *nulls.get(row as usize).unwrap_or(&true))),
            None => (!are_all_there).then(|| map(rows, |&row| row >= len)),
        };
        Self::from(values).or_null(nulls.as_ref())
    }
}

/// The kind of values that several columns can all take. A later one holds those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Common {
    Null,
    Bool,
    Integer,
    Float,
    Text,
    Record,
    Lists,
}

impl Common {
    pub(crate) fn of<'a>(columns: impl IntoIterator<Item = &'a Column>) -> Self {
        let own = |column: &Column| match column.values {
            Values::Null(_) => Self::Null,
            Values::Bool(_) => Self::Bool,
            Values::Small(_) | Values::Integer(_) => Self::Integer,
            Values::Float(_) => Self::Float,
            Values::Text(_) => Self::Text,
            Values::Record(_) => Self::Record,
            Values::List(..) | Values::Tuple(..) => Self::Lists,
            Values::Stored(_) => unreachable!("a field is read before it is used"),
        };
        columns.into_iter().map(own).max().unwrap_or(Self::Null)
    }
}
