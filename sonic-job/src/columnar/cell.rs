//! Hands one value of a column to serde, by the same rules as JSON but for null.
//!
//! JSON has no other way to write NaN, so its null, which serde calls a unit, can be a float. A
//! column has NaN, so its null is a missing value. Serde gets `None` for it, which stays apart
//! from a unit even in the buffers of `flatten`.

use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use half::f16;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::node::{Gathered, List, Node, Numbers, Values};
use crate::event::{
    EXACT_COPY, EXACT_INTEGERS, Key, Number, Problem, Result, alike, mismatch, visit_integer,
};

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Null,
    Value(&'a Values, usize),
    /// One record of a row's parallel lists, by the row and its place in the lists.
    Gathered(&'a [Gathered], usize, usize),
    /// One vector of a row's parallel lists, likewise.
    Zipped(&'a [Gathered], usize, usize),
}

/// Evaluates `$body` with the buffer in its own type, and with `$number` to convert a value.
macro_rules! typed {
    ($numbers:expr, |$values:ident, $number:ident| $body:expr) => {
        typed!($numbers, $values, $number, $body,
            I8 => |n: i8| Number::Signed(n.into()),
            I16 => |n: i16| Number::Signed(n.into()),
            I32 => |n: i32| Number::Signed(n.into()),
            I64 => Number::Signed,
            U8 => |n: u8| Number::Unsigned(n.into()),
            U16 => |n: u16| Number::Unsigned(n.into()),
            U32 => |n: u32| Number::Unsigned(n.into()),
            U64 => Number::Unsigned,
            F16 => |n: f16| Number::Single(n.into()),
            F32 => Number::Single,
            F64 => Number::Float,
        )
    };
    ($numbers:expr, $values:ident, $number:ident, $body:expr, $($variant:ident => $convert:expr,)*) => {
        match $numbers {$(
            Numbers::$variant($values) => {
                let $number = $convert;
                $body
            }
        )*}
    };
}

impl Numbers {
    /// What `convert` makes of each number in `range`, unless it refuses one.
    pub(super) fn converted<V>(
        &self,
        range: Range<usize>,
        convert: impl Fn(Number) -> Option<V>,
    ) -> Option<Vec<V>> {
        let mut all = Vec::with_capacity(range.len());
        typed!(self, |values, number| {
            for &value in &values[range] {
                all.push(convert(number(value))?);
            }
        });
        Some(all)
    }
}

impl<'a> Cell<'a> {
    #[inline]
    pub(super) fn new(node: &'a Node, index: usize) -> Self {
        match &node.values {
            _ if is_null(node.nulls.as_ref(), index) => Self::Null,
            Values::Null => Self::Null,
            Values::Dictionary(keys, distinct) => Self::new(distinct, keys[index]),
            Values::Gathered(lists) | Values::Zipped(lists)
                if lists.iter().all(|list| list.is_null(index)) =>
            {
                Self::Null
            }
            values => Self::Value(values, index),
        }
    }

    #[inline]
    fn number(self) -> Option<Number> {
        match self {
            Self::Value(Values::Numbers(numbers), index) => {
                Some(typed!(numbers, |values, number| number(values[index])))
            }
            Self::Value(Values::Decimals(digits, scale), index) => {
                Some(decimal(digits[index], *scale))
            }
            _ => None,
        }
    }

    #[inline]
    fn float(self) -> Result<Number> {
        match self.number() {
            Some(number) => Ok(number),
            None => mismatch(self, "a number"),
        }
    }
}

#[inline]
fn is_null(nulls: Option<&NullBuffer>, index: usize) -> bool {
    nulls.is_some_and(|nulls| nulls.is_null(index))
}

impl Gathered {
    fn is_null(&self, row: usize) -> bool {
        is_null(self.nulls.as_ref(), row)
    }

    fn cell(&self, row: usize, place: usize) -> Cell<'_> {
        Cell::new(&self.list.items, self.list.ranges.of(row).start + place)
    }

    /// A list that is null beside others that are not counts as empty.
    fn len(&self, row: usize) -> usize {
        if self.is_null(row) {
            0
        } else {
            self.list.ranges.of(row).len()
        }
    }
}

fn whole_decimal(digits: i128, scale: i8) -> Option<i128> {
    let unit = 10_i128.checked_pow(scale.try_into().ok()?)?;
    (digits % unit == 0).then(|| digits / unit)
}

#[cold]
#[expect(clippy::cast_precision_loss, reason = "a fraction has to be rounded")]
fn decimal(digits: i128, scale: i8) -> Number {
    let whole = whole_decimal(digits, scale).and_then(Number::from_integer);
    whole.unwrap_or_else(|| Number::Float(digits as f64 / 10_f64.powi(scale.into())))
}

fn bytes(array: &ArrayRef, index: usize) -> &[u8] {
    match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(index).as_bytes(),
        DataType::LargeUtf8 => array.as_string::<i64>().value(index).as_bytes(),
        DataType::Utf8View => array.as_string_view().value(index).as_bytes(),
        DataType::Binary => array.as_binary::<i32>().value(index),
        DataType::LargeBinary => array.as_binary::<i64>().value(index),
        DataType::BinaryView => array.as_binary_view().value(index),
        _ => array.as_fixed_size_binary().value(index),
    }
}

fn visit_list<'de, V: Visitor<'de>>(list: &List, row: usize, visitor: V) -> Result<V::Value> {
    let range = list.ranges.of(row);
    match &*list.items {
        // The bulk path: a loop over a slice, which the compiler joins with the visitor's.
        Node {
            nulls: None,
            values: Values::Numbers(numbers),
        } => typed!(numbers, |values, number| {
            visit_items(values[range].iter().copied().map(number), visitor)
        }),
        items => visit_items(range.map(|index| Cell::new(items, index)), visitor),
    }
}

/// `item` makes the cell of one place in the lists.
fn visit_gathered<'de, 'a, V: Visitor<'de>>(
    lists: &'a [Gathered],
    row: usize,
    item: fn(&'a [Gathered], usize, usize) -> Cell<'a>,
    visitor: V,
) -> Result<V::Value> {
    let mut lengths = lists.iter().map(|list| (&*list.column, list.len(row)));
    let first = lengths.next().unwrap_or_default();
    if let Some(other) = lengths.find(|other| other.1 != first.1) {
        return Err(Problem::unequal_lists(first, other));
    }
    visit_items((0..first.1).map(|place| item(lists, row, place)), visitor)
}

#[inline]
fn visit_items<'de, V: Visitor<'de>>(
    items: impl ExactSizeIterator<Item: Deserializer<'de, Error = Problem>>,
    visitor: V,
) -> Result<V::Value> {
    let (len, mut left) = (items.len(), 0);
    let value = visitor.visit_seq(Items {
        rest: items,
        len,
        left: &mut left,
    })?;
    match left {
        0 => Ok(value),
        left => Err(Problem::wrong_length(len - left, len)),
    }
}

/// A list's items. The visitor owns them, so that its loop can keep the position in a register.
struct Items<'a, I: ExactSizeIterator> {
    rest: I,
    len: usize,
    /// Gets the number of items that the visitor did not take.
    left: &'a mut usize,
}

impl<I: ExactSizeIterator> Drop for Items<'_, I> {
    #[inline]
    fn drop(&mut self) {
        *self.left = self.rest.len();
    }
}

impl<'de, I: ExactSizeIterator<Item: Deserializer<'de, Error = Problem>>> SeqAccess<'de>
    for Items<'_, I>
{
    type Error = Problem;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(item) = self.rest.next() else {
            return Ok(None);
        };
        match seed.deserialize(item) {
            Ok(value) => Ok(Some(value)),
            Err(problem) => Err(problem.in_element(self.len - self.rest.len() - 1)),
        }
    }

    fn size_hint(&self) -> Option<usize> {
        Some(self.rest.len())
    }
}

/// A record's members, and the one whose name has been read.
struct Members<'a, I>(I, (&'a str, Cell<'a>));

fn members<'a, I: Iterator<Item = (&'a str, Cell<'a>)>>(members: I) -> Members<'a, I> {
    Members(members, ("", Cell::Null))
}

fn record(members: &[(String, Node)], row: usize) -> impl Iterator<Item = (&str, Cell<'_>)> {
    (members.iter()).map(move |(name, node)| (name.as_str(), Cell::new(node, row)))
}

impl<'de, 'a, I: Iterator<Item = (&'a str, Cell<'a>)>> MapAccess<'de> for Members<'a, I> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        let Some(member) = self.0.next() else {
            return Ok(None);
        };
        self.1 = member;
        seed.deserialize(Key(member.0.into())).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        let (name, cell) = self.1;
        seed.deserialize(cell)
            .map_err(|problem| problem.in_field(name))
    }
}

/// A map's keys and values, and the entries that are left.
struct Entries<'a>(&'a Node, &'a Node, Range<usize>);

impl<'de> MapAccess<'de> for Entries<'_> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>> {
        if self.2.is_empty() {
            return Ok(None);
        }
        let key = Cell::new(self.0, self.2.start);
        // As in JSON, any key can be read as text.
        match key.number().and_then(Number::integer) {
            Some(number) => seed.deserialize(Key(number.to_string().into())).map(Some),
            None => seed.deserialize(key).map(Some),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value> {
        self.2.start += 1;
        seed.deserialize(Cell::new(self.1, self.2.start - 1))
    }
}

impl<'de> Deserializer<'de> for Cell<'_> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        let (values, index) = match self {
            Self::Null => return visitor.visit_none(),
            Self::Gathered(..) => return self.deserialize_struct("", &[], visitor),
            Self::Zipped(lists, row, place) => {
                return visit_items(lists.iter().map(|own| own.cell(row, place)), visitor);
            }
            Self::Value(values, index) => (values, index),
        };
        match values {
            Values::Null => visitor.visit_none(),
            Values::Bool(bits) => visitor.visit_bool(bits.value(index)),
            Values::Numbers(_) | Values::Decimals(..) => self.float()?.deserialize_any(visitor),
            Values::Text(array) => match str::from_utf8(bytes(array, index)) {
                Ok(text) => visitor.visit_str(text),
                Err(_) => visitor.visit_bytes(bytes(array, index)),
            },
            Values::List(list) => visit_list(list, index, visitor),
            Values::Gathered(lists) => visit_gathered(lists, index, Self::Gathered, visitor),
            Values::Zipped(lists) => visit_gathered(lists, index, Self::Zipped, visitor),
            Values::Stacked(parts) => {
                visit_items(parts.iter().map(|part| Self::new(part, index)), visitor)
            }
            Values::Record(_) | Values::Map(..) => self.deserialize_struct("", &[], visitor),
            Values::Dictionary(keys, distinct) => {
                Self::new(distinct, keys[index]).deserialize_any(visitor)
            }
            Values::Unreadable(kind) => {
                Err(Problem::new(format!("a column of {kind} cannot be read")))
            }
        }
    }

    alike!(integers => |self, visitor| match self.number() {
        Some(number) => number.visit_exact(visitor),
        None => mismatch(self, "an integer"),
    });

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.float()?.deserialize_f32(visitor)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.float()?.deserialize_f64(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Null => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    alike!(deserialize_unit() deserialize_unit_struct(&str) => |self, visitor| match self {
        Self::Null => visitor.visit_unit(),
        _ => mismatch(self, "null"),
    });

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if let (EXACT_COPY, Self::Value(Values::Decimals(digits, scale), index)) = (name, self) {
            // A double gives back any 15 digits.
            match whole_decimal(digits[index], *scale) {
                Some(whole) => return visit_integer(whole, visitor),
                None if digits[index].unsigned_abs() >= 10_u128.pow(15) => {
                    return Err(Problem::new(
                        "the decimal has more digits than a double holds",
                    ));
                }
                None => {}
            }
        }
        match self.number() {
            Some(number) if name == EXACT_INTEGERS => number.visit_exact(visitor),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    /// Serde would also fill a struct from a list, by position, which could misread a file.
    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self {
            Self::Value(Values::Record(nodes), row) => {
                visitor.visit_map(members(record(nodes, row)))
            }
            Self::Gathered(lists, row, place) => {
                let cells = lists.iter().map(|own| (&*own.field, own.cell(row, place)));
                visitor.visit_map(members(cells))
            }
            Self::Value(Values::Map(keys, values), row) => {
                visitor.visit_map(Entries(&keys.items, values, keys.ranges.of(row)))
            }
            _ => mismatch(self, "a record"),
        }
    }

    /// A record has a member for every variant of the column, and all but one are null.
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self {
            Self::Value(Values::Text(array), index) => {
                Key(String::from_utf8_lossy(bytes(array, index))).deserialize_enum("", &[], visitor)
            }
            Self::Value(Values::Record(nodes), row) => {
                let given = record(nodes, row).filter(|(_, cell)| !matches!(cell, Cell::Null));
                visitor.visit_enum(MapAccessDeserializer::new(members(given)))
            }
            _ => mismatch(self, "a string or a record"),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        visitor.visit_unit()
    }

    forward_to_deserialize_any! {
        bool char str string bytes byte_buf seq tuple tuple_struct map identifier
    }
}
