//! A message whose fields all have the types that the schema gives them.

use sonic_proto::schema::{Field, Kind};

use crate::Span;

/// The fields that are set, in the order written. A repeated one has an entry for each item.
#[derive(Clone, Debug, Default)]
pub(crate) struct Message {
    pub(crate) entries: Vec<Entry>,
}

#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub(crate) field: &'static Field,
    /// A scalar's text, a list item's opening bracket, or else the name before a message.
    pub(crate) span: Span,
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
    pub(crate) fn all(&self, name: &'static str) -> impl DoubleEndedIterator<Item = &Entry> {
        self.entries
            .iter()
            .filter(move |entry| entry.field.name == name)
    }

    pub(crate) fn get(&self, name: &'static str) -> Option<&Entry> {
        self.all(name).next_back()
    }

    pub(crate) fn integer(&self, name: &'static str) -> i64 {
        self.get(name).map_or(0, Entry::integer)
    }

    pub(crate) fn integers(&self, name: &'static str) -> Vec<i64> {
        self.all(name).map(Entry::integer).collect()
    }

    pub(crate) fn text(&self, name: &'static str) -> &str {
        self.get(name).map_or("", Entry::text)
    }

    pub(crate) fn message(&self, name: &'static str) -> &Self {
        self.get(name).map_or(&EMPTY, Entry::message)
    }

    /// The field, if it is written with another value than its default.
    pub(crate) fn set(&self, name: &'static str) -> Option<&Entry> {
        self.get(name).filter(|entry| entry.is_set())
    }
}

impl Entry {
    /// The number, saturated, as only settings that we never read can pass `i64`.
    pub(crate) fn integer(&self) -> i64 {
        match self.value {
            Value::Integer(number) => number.try_into().unwrap_or(i64::MAX),
            _ => 0,
        }
    }

    pub(crate) fn text(&self) -> &str {
        match &self.value {
            Value::Text(text) => text,
            _ => "",
        }
    }

    pub(crate) fn message(&self) -> &Message {
        match &self.value {
            Value::Message(message) => message,
            _ => &EMPTY,
        }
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
