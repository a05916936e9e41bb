//! What a column or a result holds.

use std::fmt;

/// The type of a column or a result, with no regard to how many bits its numbers have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    /// No value has shown the type, as when every list of a JSON file is empty.
    Unknown,
    /// True or false.
    Bool,
    /// An integer.
    Integer,
    /// A float.
    Float,
    /// Text, or any bytes.
    Text,
    /// A list, with its length if that is fixed.
    List(Box<Self>, Option<usize>),
    /// Named members.
    Record(Vec<(String, Self)>),
    /// A type of this name, which no recipe can use.
    Other(String),
}

impl Kind {
    /// The type within any number of lists.
    #[must_use]
    pub fn innermost(&self) -> &Self {
        match self {
            Self::List(item, _) => item.innermost(),
            other => other,
        }
    }
}

/// Prints lists as awkward does, such as `var * 3 * float`.
impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unknown => "unknown",
            Self::Bool => "boolean",
            Self::Integer => "integer",
            Self::Float => "float",
            Self::Text => "text",
            Self::List(item, Some(len)) => return write!(f, "{len} * {item}"),
            Self::List(item, None) => return write!(f, "var * {item}"),
            Self::Record(_) => "record",
            Self::Other(name) => name,
        })
    }
}
