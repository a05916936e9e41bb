//! Learns about a `Deserialize` type by letting it ask for values.
//!
//! A probe follows one path of field names, notes what is asked for at its end, and then fails. So
//! no whole event is ever made up, and a type that checks its values can be probed too.

use std::borrow::Cow;
use std::cell::RefCell;
use std::iter;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::{Seed, TEXT_CELL, TEXT_CELLS, alike};

/// A list of itself would be followed for ever.
const MAX_LISTS: usize = 32;

/// What a type asked for at the end of a path.
#[derive(Default)]
pub(super) struct Demand {
    /// The lists that enclose the value, each with its length if that is fixed.
    pub(super) lists: Vec<Option<usize>>,
    /// What the type expects, in its own words.
    pub(super) expected: String,
    pub(super) asked: Asked,
    /// Whether the value is one text, or a tensor of several.
    pub(super) is_text: bool,
    pub(super) is_texts: bool,
    /// How a struct answered the fields that it was offered.
    pub(super) ended: Ended,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Asked {
    Struct(&'static [&'static str]),
    Scalar,
    #[default]
    Anything,
}

/// Follows a path, and offers the struct at its end these fields.
pub(super) type Ask = Arc<dyn Fn(&[&'static str], &[&str]) -> Demand + Send + Sync + RefUnwindSafe>;

pub(super) fn ask<E>(seed: impl Seed<E>, path: &[&'static str], offered: &[&str]) -> Demand {
    let demand = RefCell::default();
    let probe = Probe {
        path,
        offered,
        demand: &demand,
    };
    _ = seed.deserialize(probe);
    demand.take()
}

#[derive(Debug, Default, PartialEq, thiserror::Error)]
#[error("the probe has ended")]
pub(super) enum Ended {
    /// The first field of a struct that has to be there, and was not offered.
    Missing(&'static str),
    /// The field that was offered twice, by its own name and not an alias.
    Repeated(&'static str),
    #[default]
    Otherwise,
}

impl de::Error for Ended {
    fn custom<T>(_: T) -> Self {
        Self::Otherwise
    }

    fn missing_field(name: &'static str) -> Self {
        Self::Missing(name)
    }

    fn duplicate_field(name: &'static str) -> Self {
        Self::Repeated(name)
    }
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [&'static str],
    offered: &'a [&'a str],
    /// The demand is not in the error, which a type may swallow.
    demand: &'a RefCell<Demand>,
}

impl Probe<'_> {
    fn end<T>(self, asked: Asked, expected: &dyn de::Expected) -> Result<T, Ended> {
        let mut demand = self.demand.borrow_mut();
        (demand.asked, demand.expected) = (asked, expected.to_string());
        Err(Ended::Otherwise)
    }

    fn list<'de, V: Visitor<'de>>(self, len: Option<usize>, visitor: V) -> Result<V::Value, Ended> {
        if self.demand.borrow().lists.len() == MAX_LISTS {
            return self.end(Asked::Anything, &visitor);
        }
        self.demand.borrow_mut().lists.push(len);
        visitor.visit_seq(SeqDeserializer::new(iter::once(self)))
    }
}

impl IntoDeserializer<'_, Ended> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Ended;

    alike!(deserialize_any() => |self, visitor| self.end(Asked::Anything, &visitor));
    alike!(deserialize_option() => |self, visitor| visitor.visit_some(self));

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Ended> {
        self.demand.borrow_mut().is_text |= name == TEXT_CELL;
        self.demand.borrow_mut().is_texts |= name == TEXT_CELLS;
        visitor.visit_newtype_struct(self)
    }

    alike!(integers => |self, visitor| self.end(Asked::Scalar, &visitor));
    alike! {
        deserialize_bool() deserialize_f32() deserialize_f64()
        => |self, visitor| self.end(Asked::Scalar, &visitor)
    }
    alike! {
        deserialize_char() deserialize_str() deserialize_string()
        => |self, visitor| {
            self.demand.borrow_mut().is_text = true;
            self.end(Asked::Scalar, &visitor)
        }
    }

    alike!(deserialize_seq() deserialize_tuple_struct(&str, usize) => |self, visitor| self.list(None, visitor));

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Ended> {
        self.list(Some(len), visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Ended> {
        let Some((&name, path)) = self.path.split_first() else {
            let offered = self.offered.iter().map(|&name| (Cow::from(name), Filler));
            let filled = visitor.visit_map(MapDeserializer::new(offered));
            let mut demand = self.demand.borrow_mut();
            demand.asked = Asked::Struct(fields);
            demand.ended = filled.err().unwrap_or_default();
            return Err(Ended::Otherwise);
        };
        self.demand.borrow_mut().lists.clear();
        let inner = Self { path, ..self };
        visitor.visit_map(MapDeserializer::new(iter::once((name, inner))))
    }

    forward_to_deserialize_any! { bytes byte_buf unit unit_struct map enum identifier ignored_any }
}

/// A value that most types accept.
#[derive(Clone, Copy)]
struct Filler;

impl IntoDeserializer<'_, Ended> for Filler {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Filler {
    type Error = Ended;

    alike!(deserialize_any() => |self, visitor| self.deserialize_tuple(0, visitor));
    alike!(deserialize_bool() => |self, visitor| visitor.visit_bool(false));
    alike!(deserialize_option() => |self, visitor| visitor.visit_none());
    alike!(deserialize_unit() deserialize_unit_struct(&str) => |self, visitor| visitor.visit_unit());
    alike!(deserialize_newtype_struct(&str) => |self, visitor| visitor.visit_newtype_struct(self));
    alike!(deserialize_map() => |self, visitor| self.deserialize_struct("", &[], visitor));

    alike! {
        deserialize_char() deserialize_str() deserialize_string()
        => |self, visitor| visitor.visit_str("1")
    }

    alike!(integers => |self, visitor| visitor.visit_u64(1));
    alike!(deserialize_f32() deserialize_f64() => |self, visitor| visitor.visit_u64(1));

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Ended> {
        visitor.visit_seq(SeqDeserializer::new(iter::repeat_n(self, len)))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Ended> {
        let members = fields.iter().map(|&name| (name, self));
        (visitor.visit_map(MapDeserializer::new(members))).map_err(|_: Ended| Ended::Otherwise)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Ended> {
        let first = variants.first().ok_or(Ended::Otherwise)?;
        visitor.visit_enum(first.into_deserializer())
    }

    forward_to_deserialize_any! { bytes byte_buf seq tuple_struct identifier ignored_any }
}
