//! Reads the fields that several rules are about.

use sonic_proto::schema::DATA_TYPE;
use sonic_schema::{Datatype, Message};

/// The fields that give a sequence's flag its values for false and true, each with their type.
pub(crate) const FLAG_VALUES: [(&str, Datatype); 3] = [
    ("int32_false_true", Datatype::Int32),
    ("fp32_false_true", Datatype::Fp32),
    ("bool_false_true", Datatype::Bool),
];

/// The `data_type` among these fields, as a config spells it.
pub(crate) fn type_name(fields: &Message) -> String {
    let number = fields.integer("data_type");
    let name = number.try_into().ok().and_then(|n| DATA_TYPE.name_of(n));
    name.map_or_else(|| number.to_string(), str::to_owned)
}

/// Whether one tensor could have both shapes, where -1 is any size.
pub(crate) fn shapes_agree(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == -1 || b == -1)
}
