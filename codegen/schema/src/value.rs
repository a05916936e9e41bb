//! A message whose fields all have the types that the schema gives them.

use std::collections::BTreeMap;

use sonic_proto::schema::{Field, Kind};

use crate::Span;

/// The fields that are set, in the order written. A repeated one has an entry for each item.
#[derive(Clone, Debug, Default)]
pub struct Message {
    pub(crate) entries: Vec<Entry>,
}

/// One value of a field, and where it is written.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The field in the schema.
    pub field: &'static Field,
    /// A scalar's text, a list item's opening bracket, or else the name before a message.
    pub span: Span,
    pub(crate) value: Value,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    /// Any integer, a bool or an enum's number.
    Integer(i128),
    Float(f64),
    Text(String),
    Message(Message),
}

static EMPTY: Message = Message {
    entries: Vec::new(),
};

impl Message {
    /// Every value of a field.
    #[must_use]
    pub fn all(&self, name: &'static str) -> impl DoubleEndedIterator<Item = &Entry> {
        let is_named = move |entry: &&Entry| entry.field.name == name;
        self.entries.iter().filter(is_named)
    }

    /// The last value of a field.
    #[must_use]
    pub fn get(&self, name: &'static str) -> Option<&Entry> {
        self.all(name).next_back()
    }

    /// A field's number, or 0.
    #[must_use]
    pub fn integer(&self, name: &'static str) -> i64 {
        self.get(name).map_or(0, Entry::integer)
    }

    /// A repeated field's numbers.
    #[must_use]
    pub fn integers(&self, name: &'static str) -> Vec<i64> {
        self.all(name).map(Entry::integer).collect()
    }

    /// A field's text, or an empty string.
    #[must_use]
    pub fn text(&self, name: &'static str) -> &str {
        self.get(name).map_or("", Entry::text)
    }

    /// A field's message, or an empty one.
    #[must_use]
    pub fn message(&self, name: &'static str) -> &Self {
        self.get(name).map_or(&EMPTY, Entry::message)
    }

    /// The pairs of a map with text keys, each with the fields `key` and `value`. Of two with one
    /// key, the later counts.
    #[must_use]
    pub fn map(&self, name: &'static str) -> BTreeMap<&str, &Entry> {
        let pairs = self.all(name);
        pairs
            .map(|pair| (pair.message().text("key"), pair))
            .collect()
    }

    /// The field, if it is written with another value than its default.
    #[must_use]
    pub fn set(&self, name: &'static str) -> Option<&Entry> {
        self.get(name).filter(|entry| entry.is_set())
    }
}

impl Entry {
    /// An entry that has no place in a text.
    pub(crate) fn unwritten(field: &'static Field, value: Value) -> Self {
        let span = 0..0;
        Self { field, span, value }
    }

    /// The number, saturated, as only settings that we never read can pass `i64`.
    #[must_use]
    pub fn integer(&self) -> i64 {
        match self.value {
            Value::Integer(number) => number.try_into().unwrap_or(i64::MAX),
            _ => 0,
        }
    }

    /// The value of a `float` or a `double`, or 0.
    #[must_use]
    pub fn float(&self) -> f64 {
        match self.value {
            Value::Float(number) => number,
            _ => 0.0,
        }
    }

    /// The text, or an empty string.
    #[must_use]
    pub fn text(&self) -> &str {
        match &self.value {
            Value::Text(text) => text,
            _ => "",
        }
    }

    /// The message, or an empty one.
    #[must_use]
    pub fn message(&self) -> &Message {
        match &self.value {
            Value::Message(message) => message,
            _ => &EMPTY,
        }
    }

    /// A field of this message, or else the message itself: the place to point at.
    #[must_use]
    pub fn place_of(&self, name: &'static str) -> &Self {
        self.message().get(name).unwrap_or(self)
    }

    /// Protobuf cannot tell a plain scalar that has its default value from one that was left out.
    pub(crate) fn is_set(&self) -> bool {
        self.field.oneof.is_some()
            || match &self.value {
                Value::Integer(number) => *number != 0,
                Value::Float(number) => number.to_bits() != 0,
                Value::Text(text) => !text.is_empty(),
                Value::Message(_) => true,
            }
    }
}

/// The values that an integer, a bool or an enum can take.
pub(crate) fn integer_range(kind: Kind) -> std::ops::RangeInclusive<i128> {
    match kind {
        Kind::Bool => 0..=1,
        Kind::Uint32 => 0..=u32::MAX.into(),
        Kind::Uint64 => 0..=u64::MAX.into(),
        Kind::Int64 => i64::MIN.into()..=i64::MAX.into(),
        _ => i32::MIN.into()..=i32::MAX.into(),
    }
}

/// Rounds a number as a `float` field stores it.
#[expect(clippy::cast_possible_truncation, reason = "rounding is the purpose")]
pub(crate) fn to_single(number: f64) -> f32 {
    number as f32
}
