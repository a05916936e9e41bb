//! Lists and objects.

use std::borrow::Cow;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};

use super::scanner::Scanner;
use crate::event::{Key, Problem, Result};

impl<'de> Scanner<'de> {
    #[inline]
    pub(super) fn list<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value> {
        self.nested(|scanner| {
            let mut list = List { scanner, len: 0 };
            let value = visitor.visit_seq(&mut list)?;
            if list.scanner.take(b']') {
                return Ok(value);
            }
            // The visitor wanted a fixed number of elements.
            let wanted = list.len;
            while list.next_element::<de::IgnoredAny>()?.is_some() {}
            Err(Problem::wrong_length(wanted, list.len))
        })
    }

    #[inline]
    pub(super) fn object<T>(
        &mut self,
        visit: impl FnOnce(Object<'_, 'de>) -> Result<T>,
    ) -> Result<T> {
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
    fn next_element_seed<T: DeserializeSeed<'de>>(&mut self, seed: T) -> Result<Option<T::Value>> {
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
            Err(problem) => Err(problem.in_element(index)),
        }
    }
}

pub(super) struct Object<'a, 'de> {
    scanner: &'a mut Scanner<'de>,
    /// Where the last key starts. Its text is seldom needed again.
    key: Option<usize>,
}

impl<'de> MapAccess<'de> for Object<'_, 'de> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>> {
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
    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value> {
        self.scanner.expect(b':', "`:`")?;
        let start = self.scanner.offset;
        let value = seed.deserialize(&mut *self.scanner);
        if self.scanner.depth == 1 && self.scanner.members.is_some() && value.is_ok() {
            self.note_member(start);
        }
        value.map_err(|problem| self.name_field(problem))
    }
}

impl<'de> Object<'_, 'de> {
    fn last_key(&self) -> Cow<'de, str> {
        let mut again = Scanner::new(&self.scanner.text[self.key.unwrap_or(0)..]);
        again.string().unwrap_or_default()
    }

    /// Notes the member whose value has just been read, from `start` on.
    fn note_member(&mut self, start: usize) {
        let value = self.scanner.text[start..self.scanner.offset].trim_ascii();
        let member = (self.last_key(), value);
        self.scanner.members.get_or_insert_default().push(member);
    }

    #[cold]
    fn name_field(&self, problem: Problem) -> Problem {
        problem.in_field(&self.last_key())
    }
}
