//! A product or a kept value in a form that any sink can write.
//!
//! A datum keeps the types of numbers and the order of fields. Unlike a product, it can always
//! change threads. Enums, options and maps take the forms that `serde_json` gives them.

mod serializer;
mod text;

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

pub use self::text::Text;
use crate::event::{EXACT_COPY, Number, Problem};

/// The name of a product that is not a record, where it needs one.
pub(crate) const RESULT: &str = "result";

pub(crate) type Member = (Cow<'static, str>, Datum);

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Datum {
    Null,
    /// A struct's field that this value leaves out.
    Skipped,
    Bool(bool),
    Integer(i128, Width),
    Single(f32),
    Double(f64),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Self>),
    /// Elements of different types, named by their positions.
    Tuple(Vec<Member>),
    Record(Vec<Member>),
}

/// The type of an integer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Width {
    pub(crate) signed: bool,
    pub(crate) bits: u32,
}

impl Datum {
    pub(crate) fn of(value: &(impl Serialize + ?Sized)) -> Result<Self, Problem> {
        value.serialize(serializer::ToDatum)
    }

    /// An integer whose type the file does not give.
    pub(crate) fn integer(number: i128) -> Self {
        let signed = number <= i128::from(i64::MAX);
        Self::Integer(number, Width { signed, bits: 64 })
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null | Self::Skipped)
    }

    pub(crate) fn number(&self) -> Option<Number> {
        match *self {
            Self::Integer(number, _) => Number::from_integer(number),
            Self::Single(number) => Some(Number::Single(number)),
            Self::Double(number) => Some(Number::Float(number)),
            _ => None,
        }
    }

    /// Whether no number in the datum is NaN or infinite.
    pub(crate) fn is_finite(&self) -> bool {
        match self {
            Self::Single(number) => number.is_finite(),
            Self::Double(number) => number.is_finite(),
            Self::List(items) => items.iter().all(Self::is_finite),
            Self::Tuple(members) | Self::Record(members) => {
                members.iter().all(|(_, value)| value.is_finite())
            }
            _ => true,
        }
    }

    /// About how much memory the datum takes.
    pub(crate) fn bytes(&self) -> usize {
        let of_member = |(name, value): &Member| size_of_val(name) + value.bytes();
        let within = match self {
            Self::Text(text) => text.len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::List(items) => items.iter().map(Self::bytes).sum(),
            Self::Tuple(members) | Self::Record(members) => members.iter().map(of_member).sum(),
            _ => 0,
        };
        size_of::<Self>() + within
    }

    /// Whether reading `original` into this datum's type could have given this datum.
    pub(crate) fn repeats(&self, original: &Self) -> bool {
        let same = |a: f64, b: f64| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        let null = original.is_null().then_some(Number::Float(f64::NAN));
        let float = original.number().or(null);
        match (self, original) {
            (Self::Integer(own, _), _) => float.and_then(Number::integer) == Some(*own),
            (Self::Single(own), _) => float.is_some_and(|n| same(n.single().into(), (*own).into())),
            (Self::Double(own), _) => float.is_some_and(|n| same(n.rounded(), *own)),
            (Self::List(own), Self::List(other)) => {
                own.len() == other.len() && own.iter().zip(other).all(|(a, b)| a.repeats(b))
            }
            (Self::Record(own), Self::Record(other)) => own.iter().all(|(name, value)| {
                let other = other.iter().find(|(other, _)| other == name);
                value.repeats(other.map_or(&Self::Null, |(_, other)| other))
            }),
            (Self::Skipped, _) => true,
            _ => self == original,
        }
    }

    /// The columns that a product gives.
    pub(crate) fn into_members(self) -> Vec<Member> {
        match self {
            Self::Record(members) => members,
            Self::Null => Vec::new(),
            other => vec![(RESULT.into(), other)],
        }
    }

    /// The datum as the name of a record's member.
    fn into_key(self) -> Result<Cow<'static, str>, Problem> {
        match self {
            Self::Text(text) => Ok(text.into()),
            Self::Bool(_) | Self::Integer(..) | Self::Single(_) | Self::Double(_) => {
                Ok(serde_json::to_string(&self).map_err(Problem::new)?.into())
            }
            _ => Err(Problem::new("a map's key must be a string or a number")),
        }
    }
}

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null | Self::Skipped => serializer.serialize_unit(),
            Self::Bool(on) => on.serialize(serializer),
            Self::Integer(number, _) => number.serialize(serializer),
            Self::Single(number) => number.serialize(serializer),
            Self::Double(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Bytes(bytes) => Text(bytes.clone()).serialize(serializer),
            Self::List(items) => items.serialize(serializer),
            Self::Tuple(members) => serializer.collect_seq(members.iter().map(|(_, item)| item)),
            Self::Record(members) => {
                let given = members.iter().filter(|(_, value)| *value != Self::Skipped);
                serializer.collect_map(given.map(|(name, value)| (name, value)))
            }
        }
    }
}

impl<'de> Deserialize<'de> for Datum {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(EXACT_COPY, AnyDatum)
    }
}

struct AnyDatum;

macro_rules! scalars {
    ($($method:ident($type:ty) => $variant:expr,)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Datum, E> {
            Ok($variant(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for AnyDatum {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    scalars! {
        visit_bool(bool) => Datum::Bool,
        visit_i64(i64) => Datum::integer,
        visit_u64(u64) => Datum::integer,
        visit_i128(i128) => Datum::integer,
        visit_f32(f32) => Datum::Single,
        visit_f64(f64) => Datum::Double,
        visit_str(&str) => Datum::Text,
        visit_bytes(&[u8]) => Datum::Bytes,
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Datum, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_unit<E>(self) -> Result<Datum, E> {
        Ok(Datum::Null)
    }

    fn visit_none<E>(self) -> Result<Datum, E> {
        Ok(Datum::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Datum, A::Error> {
        let items = std::iter::from_fn(|| list.next_element().transpose());
        items.collect::<Result<_, _>>().map(Datum::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Datum, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<Datum, _>()? {
            members.push((key.into_key().map_err(de::Error::custom)?, value));
        }
        Ok(Datum::Record(members))
    }
}
