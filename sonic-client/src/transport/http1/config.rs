//! Reads a `ModelConfig` from protobuf's JSON mapping, by way of the wire format.
//!
//! The schema's tables drive it, so it has every field that gRPC would give.

use std::str::FromStr;

use prost::Message as _;
use prost::encoding::{bytes, double, float, int64, string, uint64};
use serde_json::{Value, json};
use sonic_proto::inference::ModelConfig;
use sonic_proto::schema::{Field, Kind, MODEL_CONFIG, Message};

/// Stands for a name that a later Triton has added to an enum, as an unknown number would in gRPC.
const UNKNOWN_NAME: i32 = i32::MAX;

pub(super) fn model_config(json: &Value) -> Result<ModelConfig, String> {
    let wire = encode(&MODEL_CONFIG, json)?;
    ModelConfig::decode(wire.as_slice()).map_err(|error| error.to_string())
}

/// Fields that the schema lacks are passed over.
fn encode(message: &Message, json: &Value) -> Result<Vec<u8>, String> {
    let object = json.as_object();
    let object = object.ok_or_else(|| format!("a `{}` is not an object", message.name))?;
    let mut wire = Vec::new();
    for field in message.fields {
        match object.get(field.name) {
            None | Some(Value::Null) => {}
            Some(Value::Array(items)) if field.repeated => {
                (items.iter()).try_for_each(|item| append(field, item, &mut wire))?;
            }
            Some(Value::Object(map)) if field.repeated => {
                for (key, value) in map {
                    append(field, &json!({"key": key, "value": value}), &mut wire)?;
                }
            }
            Some(value) => append(field, value, &mut wire)?,
        }
    }
    Ok(wire)
}

fn append(field: &Field, value: &Value, wire: &mut Vec<u8>) -> Result<(), String> {
    let (tag, wrong) = (field.number, || {
        format!("`{}` cannot be {value}", field.name)
    });
    match (field.kind, value) {
        (Kind::Message(message), _) => bytes::encode(tag, &encode(message, value)?, wire),
        (Kind::String, Value::String(text)) => string::encode(tag, text, wire),
        (Kind::Bool, &Value::Bool(on)) => uint64::encode(tag, &on.into(), wire),
        (Kind::Enum(names), Value::String(name)) => {
            int64::encode(
                tag,
                &names.number_of(name).unwrap_or(UNKNOWN_NAME).into(),
                wire,
            );
        }
        (Kind::Int32 | Kind::Int64 | Kind::Enum(_), _) => {
            int64::encode(tag, &number(value).ok_or_else(wrong)?, wire);
        }
        (Kind::Uint32 | Kind::Uint64, _) => {
            uint64::encode(tag, &number(value).ok_or_else(wrong)?, wire);
        }
        (Kind::Float, _) => float::encode(tag, &number(value).ok_or_else(wrong)?, wire),
        (Kind::Double, _) => double::encode(tag, &number(value).ok_or_else(wrong)?, wire),
        (Kind::String | Kind::Bool, _) => return Err(wrong()),
    }
    Ok(())
}

/// The mapping quotes integers of 64 bits and the keys of maps, and Triton unquotes only some.
fn number<T: FromStr>(value: &Value) -> Option<T> {
    match value {
        Value::String(text) => text.parse().ok(),
        other => other.as_number()?.to_string().parse().ok(),
    }
}
