//! Reads many rows of numbers at once, where nothing about them needs a closer look.

use std::ops::Range;

use sonic_client::untyped::TensorSpec;

use super::Table;
use super::node::{Node, Values};
use crate::data::{Scalar, Value};
use crate::event::Number;

impl Table {
    /// The elements of a tensor's field in these rows, if each row is one entry with nothing amiss.
    /// Otherwise the events have to be read one by one, which tells what is wrong.
    pub(crate) fn flat<V: Value>(&self, spec: &TensorSpec, rows: Range<usize>) -> Option<Vec<V>> {
        let node = self.events.member(spec.name)?;
        let is_bare = node.lists() == 0 && spec.dims.iter().all(|&size| size == 1);
        node.flat(if is_bare { &[] } else { spec.dims }, rows)
    }

    /// How many lists enclose the values of the event's field.
    pub(crate) fn lists(&self, field: &str) -> usize {
        self.events.member(field).map_or(0, Node::lists)
    }
}

impl Node {
    fn lists(&self) -> usize {
        match &self.values {
            Values::List(list) => 1 + list.items.lists(),
            Values::Gathered(_) | Values::Stacked(_) => 1,
            Values::Zipped(_) => 2,
            _ => 0,
        }
    }

    fn flat<V: Value>(&self, dims: &[i64], rows: Range<usize>) -> Option<Vec<V>> {
        if (self.nulls.as_ref())
            .is_some_and(|all| all.slice(rows.start, rows.len()).null_count() > 0)
        {
            return None;
        }
        match (&self.values, dims) {
            (Values::Numbers(numbers), []) => numbers.converted(rows, |own| V::read(scalar(own))),
            (Values::List(list), [size, inner @ ..]) => {
                let size = usize::try_from(*size).ok()?;
                let mut lists = rows.map(|row| list.ranges.of(row)).peekable();
                let start = lists.peek()?.start;
                let follow = |end, own: Range<_>| (own == (end..end + size)).then_some(own.end);
                list.items
                    .flat(inner, start..lists.try_fold(start, follow)?)
            }
            (Values::Stacked(parts), &[size]) if usize::try_from(size) == Ok(parts.len()) => {
                let parts = parts.iter().map(|part| part.flat::<V>(&[], rows.clone()));
                let parts: Vec<_> = parts.collect::<Option<_>>()?;
                let mut values = Vec::with_capacity(rows.len() * parts.len());
                for row in 0..rows.len() {
                    values.extend(parts.iter().map(|part| part[row].clone()));
                }
                Some(values)
            }
            _ => None,
        }
    }
}

#[inline]
fn scalar(number: Number) -> Scalar<'static> {
    match number {
        Number::Signed(number) => Scalar::Integer(number.into()),
        Number::Unsigned(number) => Scalar::Integer(number.into()),
        Number::Single(number) => Scalar::Float(number.into()),
        Number::Float(number) => Scalar::Float(number),
    }
}
