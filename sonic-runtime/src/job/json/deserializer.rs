//! Hands each value to serde in the form that the event's type asks for.

use serde::de::value::{CowStrDeserializer, MapAccessDeserializer};
use serde::de::{Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::number::{Number, exact_integer};
use super::scanner::Scanner;
use super::{Problem, shortened};

impl<'de> Scanner<'de> {
    #[inline]
    fn at_number(&mut self) -> bool {
        matches!(self.peek(), Some(b'0'..=b'9' | b'-' | b'N' | b'I'))
    }

    #[inline]
    fn integer<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Problem> {
        if !self.at_number() {
            return self.mismatch("an integer");
        }
        let start = self.offset;
        match self.number()? {
            Number::Signed(number) => visitor.visit_i64(number),
            Number::Unsigned(number) => visitor.visit_u64(number),
            Number::Float(_) => {
                let text = &self.text[start..self.offset];
                let short = text.strip_suffix(".0").and_then(|whole| whole.parse().ok());
                let number: i128 = short.or_else(|| exact_integer(text)).ok_or_else(|| {
                    Problem::new(format!("expected an integer, found {}", shortened(text)))
                })?;
                match (number.try_into(), number.try_into()) {
                    (Ok(number), _) => visitor.visit_i64(number),
                    (_, Ok(number)) => visitor.visit_u64(number),
                    _ => visitor.visit_i128(number),
                }
            }
        }
    }

    #[inline]
    fn float(&mut self) -> Result<f64, Problem> {
        if self.at_number() {
            Ok(self.number()?.to_f64())
        } else if self.take_word("null") {
            Ok(f64::NAN)
        } else {
            self.mismatch("a number")
        }
    }

    /// Fails with a description of the value that is next.
    #[cold]
    fn mismatch<T>(&mut self, expected: &'static str) -> Result<T, Problem> {
        struct Refuse(&'static str);

        impl Visitor<'_> for Refuse {
            type Value = std::convert::Infallible;

            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.0)
            }
        }
        self.deserialize_any(Refuse(expected))
            .map(|never| match never {})
    }
}

macro_rules! integers {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            self.integer(visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Scanner<'de> {
    type Error = Problem;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.at_number() {
            return match self.number()? {
                Number::Signed(number) => visitor.visit_i64(number),
                Number::Unsigned(number) => visitor.visit_u64(number),
                Number::Float(number) => visitor.visit_f64(number),
            };
        }
        match self.peek() {
            Some(b'[') => self.list(visitor),
            Some(b'{') => self.object(|object| visitor.visit_map(object)),
            Some(b'"') => visitor.visit_str(&self.string()?),
            _ if self.take_word("null") => visitor.visit_unit(),
            _ if self.take_word("true") => visitor.visit_bool(true),
            _ if self.take_word("false") => visitor.visit_bool(false),
            _ => Err(self.unexpected("a value")),
        }
    }

    integers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
    }

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_f64(visitor)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_f64(self.float()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.take_word("null") {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    /// Serde would also fill a struct from a list, by position, which could misread a file.
    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.peek() {
            Some(b'{') => self.object(|object| visitor.visit_map(object)),
            _ => self.mismatch("a JSON object"),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.peek() {
            Some(b'"') => visitor.visit_enum(CowStrDeserializer::new(self.string()?)),
            Some(b'{') => {
                self.object(|object| visitor.visit_enum(MapAccessDeserializer::new(object)))
            }
            _ => self.mismatch("a string or an object"),
        }
    }

    forward_to_deserialize_any! {
        bool char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map
        identifier ignored_any
    }
}
