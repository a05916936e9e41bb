//! Parses one event, as people really save them.
//!
//! `serde_json` refuses the `NaN` and `Infinity` that Python writes, `null` for a float and `211.0`
//! for an integer, and its errors do not name the field. Here the path to the field is gathered
//! while an error unwinds, so it costs nothing on good input.

mod access;
mod deserializer;
mod number;
mod scanner;
#[cfg(test)]
mod tests;

use std::fmt;

use serde::de::{self, DeserializeOwned};

use self::scanner::Scanner;

pub(super) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    let text = str::from_utf8(bytes).map_err(|error| {
        Problem::new("the text is not UTF-8".to_owned()).at(error.valid_up_to())
    })?;
    let mut scanner = Scanner::new(text);
    let value = T::deserialize(&mut scanner).and_then(|value| match scanner.peek() {
        None => Ok(value),
        Some(_) => Err(scanner.unexpected("the end of the line after the event")),
    });
    value.map_err(|problem| problem.at(scanner.offset))
}

/// Why an event cannot be parsed. Boxed, so that results stay small.
#[derive(Debug)]
pub(super) struct Problem(Box<Details>);

#[derive(Debug)]
struct Details {
    message: String,
    /// Such as `.pf[3].pt`.
    path: String,
    offset: usize,
}

impl Problem {
    #[cold]
    fn new(message: String) -> Self {
        Self(Box::new(Details {
            message,
            path: String::new(),
            offset: 0,
        }))
    }

    fn at(mut self, offset: usize) -> Self {
        self.0.offset = offset;
        self
    }

    #[cold]
    fn inside(mut self, step: fmt::Arguments<'_>) -> Self {
        self.0.path.insert_str(0, &step.to_string());
        self
    }

    /// How far into the event's text the parser had come.
    pub(super) fn offset(&self) -> usize {
        self.0.offset
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { message, path, .. } = &*self.0;
        if !path.is_empty() {
            write!(f, "field `{}`: ", path.strip_prefix('.').unwrap_or(path))?;
        }
        f.write_str(message)
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    #[cold]
    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let found = match found {
            de::Unexpected::Unit => "null".to_owned(),
            de::Unexpected::Seq => "a list".to_owned(),
            de::Unexpected::Map => "an object".to_owned(),
            de::Unexpected::Str(text) => format!("the string {:?}", shortened(text)),
            other => other.to_string(),
        };
        Self::new(format!("expected {expected}, found {found}"))
    }

    #[cold]
    fn invalid_value(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        Self::invalid_type(found, expected)
    }
}

/// Enough of a value to recognise it by.
fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(40)]
}
