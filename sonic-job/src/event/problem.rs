//! Why a value does not fit its type or its column, or a file's columns do not fit the event.
//!
//! The path to the field is gathered while an error unwinds, so it costs nothing on good input.

use std::fmt;

use serde::{de, ser};

pub(crate) type Result<T, E = Problem> = std::result::Result<T, E>;

/// The error of serde's traits. Its details are boxed, so that results stay small.
#[derive(Debug)]
pub(crate) struct Problem(Box<Details>);

#[derive(Debug)]
struct Details {
    message: String,
    /// The way to the value, such as `.pf[3].pt`.
    path: String,
    offset: usize,
}

impl Problem {
    #[cold]
    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self(Box::new(Details {
            message: message.to_string(),
            path: String::new(),
            offset: 0,
        }))
    }

    pub(crate) fn at(mut self, offset: usize) -> Self {
        self.0.offset = offset;
        self
    }

    #[cold]
    pub(crate) fn in_element(mut self, index: usize) -> Self {
        self.0.path.insert_str(0, &format!("[{index}]"));
        self
    }

    #[cold]
    pub(crate) fn in_field(mut self, name: &str) -> Self {
        let step = format!(".{}", shortened(name).escape_debug());
        self.0.path.insert_str(0, &step);
        self
    }

    /// Adds the cure for a value that a row of CSV leaves out.
    #[cold]
    pub(crate) fn about_missing(mut self) -> Self {
        let cure =
            "; an empty cell or `None` is a null, so fill it in, with `nan` if that is meant";
        self.0.message.push_str(cure);
        self
    }

    #[cold]
    pub(crate) fn wrong_length(wanted: usize, found: usize) -> Self {
        Self::new(format!("expected a list of {wanted}, found one of {found}"))
    }

    /// Each argument is a column's name and the length of its list.
    #[cold]
    pub(crate) fn unequal_lists(first: (&str, usize), other: (&str, usize)) -> Self {
        Self::new(format!(
            "the lists differ in length: `{}` has {} values, but `{}` has {}",
            first.0, first.1, other.0, other.1
        ))
    }

    #[cold]
    pub(crate) fn none_to_keep<'a>(column: &str, known: impl Iterator<Item = &'a str>) -> Self {
        let nearest = sonic_text::nearest(column, known);
        Self::new(format!("there is no column `{column}` to keep; {nearest}"))
    }

    /// How far into the event's text the parser had come.
    pub(crate) fn offset(&self) -> usize {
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

impl ser::Error for Problem {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }
}

impl de::Error for Problem {
    #[cold]
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message)
    }

    #[cold]
    fn invalid_type(found: de::Unexpected<'_>, expected: &dyn de::Expected) -> Self {
        let found = match found {
            de::Unexpected::Unit | de::Unexpected::Option => "null".to_owned(),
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
pub(crate) fn shortened(text: &str) -> &str {
    &text[..text.floor_char_boundary(40)]
}
