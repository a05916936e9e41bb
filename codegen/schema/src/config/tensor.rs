//! A tensor as the config declares it.

use std::fmt;

use sonic_proto::{Datatype, numbered_datatype};

use crate::Span;
use crate::diagnostic::quoted;
use crate::value::{Entry, Message};

/// Whether a tensor is sent or received.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    /// Sent.
    Input,
    /// Received.
    Output,
}

impl Side {
    /// `input` or `output`, as configs spell it.
    #[must_use]
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
        }
    }
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// An input or output as written, with nothing checked. `Display` gives ``input `x` ``.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeclaredTensor<'a> {
    /// Whether it is an input or an output.
    pub side: Side,
    /// The name, with any converter suffix.
    pub name: &'a str,
    /// `None` if `data_type` is missing or is a number outside the enum.
    pub datatype: Option<Datatype>,
    /// `dims`, with no batch axis and no `reshape` applied.
    pub dims: Vec<i64>,
    /// The shape that the backend sees, if it differs.
    pub reshape: Option<Vec<i64>>,
    /// Whether a request may leave this input out.
    pub optional: bool,
    /// Whether the server batches entries of different shapes.
    pub allow_ragged_batch: bool,
    /// The output's label file.
    pub label_filename: Option<&'a str>,
    entry: &'a Entry,
}

impl<'a> DeclaredTensor<'a> {
    pub(super) fn new(side: Side, entry: &'a Entry) -> Self {
        let fields = entry.message();
        Self {
            side,
            name: fields.text("name"),
            datatype: datatype_of(fields),
            dims: fields.integers("dims"),
            reshape: fields.get("reshape").map(|r| r.message().integers("shape")),
            optional: fields.set("optional").is_some(),
            allow_ragged_batch: fields.set("allow_ragged_batch").is_some(),
            label_filename: fields.set("label_filename").map(Entry::text),
            entry,
        }
    }

    /// Where its name is written, or else where it starts.
    #[must_use]
    pub fn span(&self) -> Span {
        self.fields().get("name").unwrap_or(self.entry).span.clone()
    }

    /// Where a field's values are written, or else the tensor's [`span`](Self::span).
    pub(crate) fn span_of(&self, field: &'static str) -> Span {
        let mut values = self.fields().all(field);
        match values.next() {
            Some(first) => first.span.start..values.next_back().unwrap_or(first).span.end,
            None => self.span(),
        }
    }

    pub(crate) fn fields(&self) -> &'a Message {
        self.entry.message()
    }
}

impl fmt::Display for DeclaredTensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name {
            "" => write!(f, "this {}", self.side),
            name => write!(f, "{} {}", self.side, quoted(name)),
        }
    }
}

/// The `data_type` among these fields, if it is a known one.
pub(crate) fn datatype_of(fields: &Message) -> Option<Datatype> {
    numbered_datatype(fields.integer("data_type"))
}
