//! Hands each value to serde in the form that the event's type asks for.

use serde::de::value::{CowStrDeserializer, MapAccessDeserializer};
use serde::de::{Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::MISSING;
use super::number::exact_integer;
use super::scanner::Scanner;
use crate::event::{
    DENSE_INTEGERS_END, EXACT_COPY, EXACT_INTEGERS, Number, Problem, Result, alike, mismatch,
    shortened, visit_integer,
};

impl<'de> Scanner<'de> {
    #[inline]
    fn at_number(&mut self) -> bool {
        match self.peek() {
            Some(b'0'..=b'9' | b'-' | b'I') => true,
            Some(b'N') => !self.text[self.offset..].starts_with(MISSING),
            _ => false,
        }
    }

    #[inline]
    fn integer<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        if !self.at_number() {
            return mismatch(self, "an integer");
        }
        let start = self.offset;
        match self.number(true)? {
            // The text may have more digits than the float.
            Number::Float(_) => {
                let text = &self.text[start..self.offset];
                let short = text.strip_suffix(".0").and_then(|whole| whole.parse().ok());
                let number = short.or_else(|| exact_integer(text)).ok_or_else(|| {
                    Problem::new(format!("expected an integer, found {}", shortened(text)))
                })?;
                visit_integer(number, visitor)
            }
            number => number.visit_exact(visitor),
        }
    }

    /// An event's number may be written in full, but as a float that cannot hold it.
    fn copy<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        let start = self.offset;
        let number = self.number(true)?;
        let text = &self.text[start..self.offset];
        if number.rounded().abs() >= DENSE_INTEGERS_END
            && let Some(integer) = exact_integer(text)
            // A program that prints a true float with an exponent gives only the digits it needs.
            && (!text.contains(['e', 'E']) || number.rounded().to_string() != integer.to_string())
        {
            return visit_integer(integer, visitor);
        }
        number.deserialize_any(visitor)
    }

    #[inline]
    fn float(&mut self) -> Result<Number> {
        if self.at_number() {
            self.number(true)
        } else if self.take_word("null") {
            Ok(Number::Float(f64::NAN))
        } else {
            mismatch(self, "a number")
        }
    }
}

impl<'de> Deserializer<'de> for &mut Scanner<'de> {
    type Error = Problem;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.at_number() {
            return self.number(true)?.deserialize_any(visitor);
        }
        match self.peek() {
            Some(b'[') => self.list(visitor),
            Some(b'{') => self.object(|object| visitor.visit_map(object)),
            Some(b'"') => visitor.visit_str(&self.string()?),
            _ if self.take_word("null") => visitor.visit_unit(),
            _ if self.take_word(MISSING) => visitor.visit_none().map_err(Problem::about_missing),
            _ if self.take_word("true") => visitor.visit_bool(true),
            _ if self.take_word("false") => visitor.visit_bool(false),
            _ => Err(self.unexpected("a value")),
        }
    }

    alike!(integers => |self, visitor| self.integer(visitor));

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.float()?.deserialize_f32(visitor)
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        self.float()?.deserialize_f64(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.take_word("null") || self.take_word(MISSING) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == EXACT_INTEGERS && self.at_number() {
            return self.integer(visitor);
        }
        if name == EXACT_COPY && self.at_number() {
            return self.copy(visitor);
        }
        visitor.visit_newtype_struct(self)
    }

    /// Serde would also fill a struct from a list, by position, which could misread a file.
    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.peek() {
            Some(b'{') => self.object(|object| visitor.visit_map(object)),
            _ => mismatch(self, "a JSON object"),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value> {
        match self.peek() {
            Some(b'"') => visitor.visit_enum(CowStrDeserializer::new(self.string()?)),
            Some(b'{') => {
                self.object(|object| visitor.visit_enum(MapAccessDeserializer::new(object)))
            }
            _ => mismatch(self, "a string or an object"),
        }
    }

    #[inline]
    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        if self.at_number() {
            self.number(false)?;
            return visitor.visit_unit();
        }
        self.deserialize_any(visitor)
    }

    forward_to_deserialize_any! {
        bool char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map
        identifier
    }
}
