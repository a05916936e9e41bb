//! JSON's tokens, but for numbers.

use std::borrow::Cow;

use serde::de::{Deserialize, DeserializeSeed, IgnoredAny};

use super::{Problem, RawMember, Result, shortened};

/// Deeper lists and objects would overflow the stack.
const MAX_DEPTH: usize = 128;

#[derive(Default)]
pub(super) struct Scanner<'a> {
    pub(super) text: &'a str,
    pub(super) offset: usize,
    pub(super) depth: usize,
    /// The members of the outermost object that have been read, if they are wanted.
    pub(super) members: Option<Vec<RawMember<'a>>>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(text: &'a str) -> Self {
        Self {
            text,
            ..Self::default()
        }
    }

    /// Reads the one value that the text is.
    pub(super) fn whole<T>(&mut self, seed: impl DeserializeSeed<'a, Value = T>) -> Result<T> {
        let value = seed.deserialize(&mut *self);
        let value = value.and_then(|value| self.end().map(|()| value));
        value.map_err(|problem| problem.at(self.offset))
    }

    #[inline]
    pub(super) fn byte_at(&self, offset: usize) -> Option<u8> {
        self.text.as_bytes().get(offset).copied()
    }

    /// The first byte of the next token.
    #[inline]
    pub(super) fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = self.byte_at(self.offset)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\t' | b'\r' | b'\n') {
                return Some(byte);
            }
            self.offset += 1;
        }
    }

    #[inline]
    pub(super) fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.offset += usize::from(found);
        found
    }

    #[inline]
    pub(super) fn expect(&mut self, byte: u8, expected: &str) -> Result<()> {
        if self.take(byte) {
            Ok(())
        } else {
            Err(self.unexpected(expected))
        }
    }

    pub(super) fn take_word(&mut self, word: &str) -> bool {
        let found = self.peek().is_some() && self.text[self.offset..].starts_with(word);
        if found {
            self.offset += word.len();
        }
        found
    }

    /// Passes over the next value, and gives its text.
    pub(super) fn value(&mut self) -> Result<&'a str> {
        self.peek();
        let start = self.offset;
        IgnoredAny::deserialize(&mut *self)?;
        Ok(&self.text[start..self.offset])
    }

    pub(super) fn end(&mut self) -> Result<()> {
        match self.peek() {
            None => Ok(()),
            Some(_) => Err(self.unexpected("the end of the line after the event")),
        }
    }

    #[cold]
    pub(super) fn unexpected(&self, expected: &str) -> Problem {
        let rest = self.text.get(self.offset..).unwrap_or_default();
        let rest = shortened(rest).lines().next().unwrap_or_default();
        Problem::new(if rest.is_empty() {
            format!("malformed JSON: expected {expected}, but the event is cut short")
        } else {
            let rest = rest.replace(char::is_control, "\u{fffd}");
            format!("malformed JSON: expected {expected}, found `{rest}`")
        })
    }

    /// Reads the list or object whose opening bracket is next.
    #[inline]
    pub(super) fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_DEPTH {
            return Err(Problem::new(format!("nested over {MAX_DEPTH} deep")));
        }
        self.offset += 1;
        self.depth += 1;
        let value = read(self);
        self.depth -= 1;
        value
    }

    #[inline]
    pub(super) fn string(&mut self) -> Result<Cow<'a, str>> {
        self.expect(b'"', "text in double quotes")?;
        let start = self.offset;
        let rest = &self.text.as_bytes()[start..];
        // Most strings are short keys, for which a plain loop beats `memchr`.
        let is_special = |byte: &u8| matches!(byte, b'"' | b'\\' | ..b' ');
        match rest.iter().position(is_special) {
            Some(len) if rest[len] == b'"' => {
                self.offset += len + 1;
                Ok(Cow::Borrowed(&self.text[start..start + len]))
            }
            _ => self.escaped_string(start - 1).map(Cow::Owned),
        }
    }

    #[cold]
    fn escaped_string(&mut self, quote: usize) -> Result<String> {
        let mut strings = serde_json::Deserializer::from_str(&self.text[quote..]).into_iter();
        match strings.next() {
            Some(Ok(text)) => {
                self.offset = quote + strings.byte_offset();
                Ok(text)
            }
            Some(Err(error)) if error.is_eof() => {
                self.offset = self.text.len();
                Err(self.unexpected("a closing quote"))
            }
            _ => Err(self.unexpected("a string with valid escapes and no control characters")),
        }
    }
}
