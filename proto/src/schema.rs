//! The schema of `ModelConfig` as plain tables, so that reading a config needs no protobuf library.

#[rustfmt::skip]
#[path = "generated/tables.rs"]
mod tables;

pub use tables::{DATA_TYPE, MODEL_CONFIG};

/// A message type.
#[derive(Debug)]
pub struct Message {
    /// The name within the package, such as `ModelVersionPolicy.Latest`.
    pub name: &'static str,
    /// The fields, in the order of the `.proto` file.
    pub fields: &'static [Field],
}

impl Message {
    /// The field of this name.
    #[must_use]
    pub fn field(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find(|field| field.name == name)
    }
}

/// A field of a message. A map is a repeated message with the fields `key` and `value`.
#[derive(Debug)]
pub struct Field {
    /// The name that the text format uses.
    pub name: &'static str,
    /// The number that the wire format uses.
    pub number: u32,
    /// The type of one value.
    pub kind: Kind,
    /// Whether the field holds a list.
    pub repeated: bool,
    /// The group of fields, of which at most one may be set, that this one belongs to.
    pub oneof: Option<&'static str>,
}

/// The protobuf types that `ModelConfig` uses.
#[derive(Clone, Copy, Debug)]
pub enum Kind {
    /// `bool`.
    Bool,
    /// `int32`.
    Int32,
    /// `int64`.
    Int64,
    /// `uint32`.
    Uint32,
    /// `uint64`.
    Uint64,
    /// `float`.
    Float,
    /// `double`.
    Double,
    /// `string`.
    String,
    /// One of a set of names, or any `int32`.
    Enum(&'static Enum),
    /// A nested message.
    Message(&'static Message),
}

/// An enum type.
#[derive(Debug)]
pub struct Enum {
    /// The name within the package, such as `ModelInput.Format`.
    pub name: &'static str,
    /// Each value's name and number.
    pub values: &'static [(&'static str, i32)],
}

impl Enum {
    /// The number of the value with this name.
    #[must_use]
    pub fn number_of(&self, name: &str) -> Option<i32> {
        self.values.iter().find(|v| v.0 == name).map(|v| v.1)
    }

    /// The name of the value with this number.
    #[must_use]
    pub fn name_of(&self, number: i32) -> Option<&'static str> {
        self.values.iter().find(|v| v.1 == number).map(|v| v.0)
    }
}
