//! Hands the keys of a record to serde.

use std::borrow::Cow;

use serde::de::value::CowStrDeserializer;
use serde::de::{Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::{Problem, Result, alike};

/// The name of a member, which a map may want as an integer.
pub(crate) struct Key<'a>(pub(crate) Cow<'a, str>);

impl<'de> Deserializer<'de> for Key<'_> {
    type Error = Problem;

    alike!(deserialize_any() => |self, visitor| visitor.visit_str(&self.0));
    alike!(deserialize_newtype_struct(&str) => |self, visitor| visitor.visit_newtype_struct(self));

    alike! {
        deserialize_enum(&str, &[&str])
        => |self, visitor| visitor.visit_enum(CowStrDeserializer::new(self.0))
    }

    alike! {
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64()
        => |self, visitor| match (self.0.parse(), self.0.parse()) {
            (Ok(number), _) => visitor.visit_i64(number),
            (_, Ok(number)) => visitor.visit_u64(number),
            _ => self.deserialize_any(visitor),
        }
    }

    forward_to_deserialize_any! {
        bool i128 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}
