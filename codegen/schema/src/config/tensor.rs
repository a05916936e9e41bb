//! A tensor as the config declares it.

use std::fmt;

use sonic_proto::{Datatype, numbered_datatype};

use crate::diagnostic::quoted;
use crate::value::{Entry, Message};
use crate::{Diagnostic, Side, Source, Span};

/// An input or output as written, with nothing checked. `Display` gives ``input `x` ``.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeclaredTensor<'a> {
    /// Whether the tensor is an input or an output.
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
    source: &'a Source,
}

impl<'a> DeclaredTensor<'a> {
    pub(super) fn new(side: Side, entry: &'a Entry, source: &'a Source) -> Self {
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
            source,
        }
    }

    /// Where the tensor's name is written, or else where the tensor starts.
    #[must_use]
    pub fn span(&self) -> Span {
        self.fields().get("name").unwrap_or(self.entry).span.clone()
    }

    /// Where a field's values are written, or else the tensor's [`span`](Self::span).
    fn span_of(&self, field: &'static str) -> Span {
        let mut values = self.fields().all(field);
        match values.next() {
            Some(first) => first.span.start..values.next_back().unwrap_or(first).span.end,
            None => self.span(),
        }
    }

    /// An error in the values of one of the tensor's fields.
    pub(crate) fn error(&self, field: &'static str, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.source, self.span_of(field))
    }

    /// Has an error that lies elsewhere point at one of the tensor's fields too.
    pub(crate) fn label(&self, error: Diagnostic, field: &'static str, label: &str) -> Diagnostic {
        error.labelled(self.source, self.span_of(field), label)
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
#[must_use]
pub fn datatype_of(fields: &Message) -> Option<Datatype> {
    numbered_datatype(fields.integer("data_type"))
}
