//! Lists and objects.

use std::borrow::Cow;

use serde::de::value::CowStrDeserializer;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::forward_to_deserialize_any;

use super::scanner::Scanner;
use super::{Problem, shortened};

impl<'de> Scanner<'de> {
    #[inline]
    pub(super) fn list<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Problem> {
        self.nested(|scanner| {
            let mut list = List { scanner, len: 0 };
            let value = visitor.visit_seq(&mut list)?;
            if list.scanner.take(b']') {
                return Ok(value);
            }
            // The visitor wanted a fixed number of elements.
            let wanted = list.len;
            while list.next_element::<de::IgnoredAny>()?.is_some() {}
            let found = list.len;
            Err(Problem::new(format!(
                "expected a list of {wanted}, found one of {found}"
            )))
        })
    }

    #[inline]
    pub(super) fn object<T>(
        &mut self,
        visit: impl FnOnce(Object<'_, 'de>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        self.nested(|scanner| {
            let value = visit(Object { scanner, key: None })?;
            scanner.expect(b'}', "`}`")?;
            Ok(value)
        })
    }
}

struct List<'a, 'de> {
    scanner: &'a mut Scanner<'de>,
    len: usize,
}

impl<'de> SeqAccess<'de> for List<'_, 'de> {
    type Error = Problem;

    #[inline]
    fn next_element_seed<T: DeserializeSeed<'de>>(
        &mut self,
        seed: T,
    ) -> Result<Option<T::Value>, Problem> {
        if self.scanner.peek() == Some(b']') {
            return Ok(None);
        }
        let index = self.len;
        if index > 0 {
            self.scanner.expect(b',', "`,` or `]`")?;
        }
        self.len += 1;
        match seed.deserialize(&mut *self.scanner) {
            Ok(value) => Ok(Some(value)),
            Err(problem) => Err(problem.inside(format_args!("[{index}]"))),
        }
    }
}

pub(super) struct Object<'a, 'de> {
    scanner: &'a mut Scanner<'de>,
    /// Where the last key starts. Only an error needs its text again.
    key: Option<usize>,
}

impl<'de> MapAccess<'de> for Object<'_, 'de> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, Problem> {
        if self.scanner.peek() == Some(b'}') {
            return Ok(None);
        }
        if self.key.is_some() {
            self.scanner.expect(b',', "`,` or `}`")?;
        }
        self.key = Some(self.scanner.offset);
        seed.deserialize(Key(self.scanner.string()?)).map(Some)
    }

    #[inline]
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, Problem> {
        self.scanner.expect(b':', "`:`")?;
        seed.deserialize(&mut *self.scanner)
            .map_err(|problem| self.name_field(problem))
    }
}

impl Object<'_, '_> {
    #[cold]
    fn name_field(&self, problem: Problem) -> Problem {
        let mut again = Scanner::new(&self.scanner.text[self.key.unwrap_or(0)..]);
        let key = again.string().unwrap_or_default();
        problem.inside(format_args!(".{}", shortened(&key).escape_debug()))
    }
}

/// An object's key, which a map may want as an integer.
struct Key<'de>(Cow<'de, str>);

macro_rules! integer_keys {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            match (self.0.parse(), self.0.parse()) {
                (Ok(number), _) => visitor.visit_i64(number),
                (_, Ok(number)) => visitor.visit_u64(number),
                _ => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = Problem;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_str(&self.0)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_enum(CowStrDeserializer::new(self.0))
    }

    integer_keys! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
    }

    forward_to_deserialize_any! {
        bool i128 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}
