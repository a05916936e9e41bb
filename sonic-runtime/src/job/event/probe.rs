//! Learns about a `Deserialize` type by letting it ask for values.
//!
//! A probe follows one path of field names, notes what is asked for at its end, and then fails. So
//! no whole event is ever made up, and a type that checks its values can be probed too.

use std::borrow::Cow;
use std::cell::Cell;
use std::iter;

use serde::de::value::{MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};
use serde::forward_to_deserialize_any;

/// A list of itself would be followed for ever.
const MAX_LISTS: usize = 32;

/// What a type asked for at the end of a path.
#[derive(Clone, Copy, Default)]
pub(super) struct Answer {
    /// How many lists enclose it.
    pub(super) lists: usize,
    pub(super) asked: Asked,
    /// The first field of a struct that has to be there, and was not offered.
    pub(super) missing: Option<&'static str>,
}

#[derive(Clone, Copy, Default)]
pub(super) enum Asked {
    Struct(&'static [&'static str]),
    Scalar,
    #[default]
    Anything,
}

/// Follows a path, and offers the struct at its end these fields.
pub(super) type Ask = fn(&[&'static str], &[&str]) -> Answer;

pub(super) fn ask<T: DeserializeOwned>(path: &[&'static str], offered: &[&str]) -> Answer {
    let answer = Cell::default();
    let probe = Probe {
        path,
        offered,
        lists: 0,
        answer: &answer,
    };
    _ = T::deserialize(probe);
    answer.get()
}

#[derive(Debug, thiserror::Error)]
#[error("the probe has ended")]
struct Ended {
    missing: Option<&'static str>,
}

const ENDED: Ended = Ended { missing: None };

impl de::Error for Ended {
    fn custom<T>(_: T) -> Self {
        ENDED
    }

    fn missing_field(name: &'static str) -> Self {
        Self {
            missing: Some(name),
        }
    }
}

#[derive(Clone, Copy)]
struct Probe<'a> {
    path: &'a [&'static str],
    offered: &'a [&'a str],
    lists: usize,
    /// Not in the error, which a type may swallow.
    answer: &'a Cell<Answer>,
}

impl Probe<'_> {
    fn end<T>(self, asked: Asked, missing: Option<&'static str>) -> Result<T, Ended> {
        self.answer.set(Answer {
            lists: self.lists,
            asked,
            missing,
        });
        Err(ENDED)
    }
}

impl IntoDeserializer<'_, Ended> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// Implements methods of a deserializer that all do the same.
macro_rules! alike {
    ($($method:ident($($ignored:ty),*))* => |$this:ident, $visitor:ident| $body:expr) => {$(
        fn $method<V: Visitor<'de>>($this, $(_: $ignored,)* $visitor: V) -> Result<V::Value, Ended> {
            $body
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Ended;

    alike!(deserialize_any() => |self, _visitor| self.end(Asked::Anything, None));
    alike!(deserialize_option() => |self, visitor| visitor.visit_some(self));
    alike!(deserialize_newtype_struct(&str) => |self, visitor| visitor.visit_newtype_struct(self));

    alike! {
        deserialize_bool() deserialize_char() deserialize_str() deserialize_string()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64()
        => |self, _visitor| self.end(Asked::Scalar, None)
    }

    alike! {
        deserialize_seq() deserialize_tuple(usize) deserialize_tuple_struct(&str, usize)
        => |self, visitor| {
            if self.lists == MAX_LISTS {
                return self.end(Asked::Anything, None);
            }
            let lists = self.lists + 1;
            visitor.visit_seq(SeqDeserializer::new(iter::once(Self { lists, ..self })))
        }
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
            let missing = filled.err().and_then(|ended: Ended| ended.missing);
            return self.end(Asked::Struct(fields), missing);
        };
        let inner = Self {
            path,
            lists: 0,
            ..self
        };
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

    alike! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64()
        => |self, visitor| visitor.visit_u64(1)
    }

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
        (visitor.visit_map(MapDeserializer::new(members))).map_err(|_: Ended| ENDED)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Ended> {
        visitor.visit_enum(variants.first().ok_or(ENDED)?.into_deserializer())
    }

    forward_to_deserialize_any! { bytes byte_buf seq tuple_struct identifier ignored_any }
}
