//! Protobuf's wire format, driven by the schema tables so that the derive need not compile prost.

use sonic_proto::schema::{self, Kind};

use crate::Diagnostic;
use crate::value::{Entry, Message, Value, integer_range, to_single};

const VARINT: u64 = 0;
const FIXED_64: u64 = 1;
const DELIMITED: u64 = 2;
const FIXED_32: u64 = 5;

fn wire_type(kind: Kind) -> u64 {
    match kind {
        Kind::Float => FIXED_32,
        Kind::Double => FIXED_64,
        Kind::String | Kind::Message(_) => DELIMITED,
        _ => VARINT,
    }
}

pub(crate) fn encode(message: &Message) -> Vec<u8> {
    let mut out = Vec::new();
    for Entry { field, value, .. } in &message.entries {
        let key = u64::from(field.number) << 3 | wire_type(field.kind);
        put_varint(&mut out, key);
        match (value, field.kind) {
            #[expect(
                clippy::cast_possible_truncation,
                clippy::cast_sign_loss,
                reason = "a negative number travels as its low 64 bits"
            )]
            (Value::Integer(number), _) => put_varint(&mut out, *number as u64),
            (Value::Float(number), Kind::Float) => out.extend(to_single(*number).to_le_bytes()),
            (Value::Float(number), _) => out.extend(number.to_le_bytes()),
            (Value::Text(text), _) => put_delimited(&mut out, text.as_bytes()),
            (Value::Message(inner), _) => put_delimited(&mut out, &encode(inner)),
        }
    }
    out
}

fn put_varint(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number.to_le_bytes()[0] | 0x80);
        number >>= 7;
    }
    out.push(number.to_le_bytes()[0]);
}

fn put_delimited(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend(bytes);
}

/// Reads a `ModelConfig`, leaving out fields that the schema lacks.
pub(crate) fn decode_config(bytes: &[u8]) -> Result<Message, Diagnostic> {
    decode(&schema::MODEL_CONFIG, bytes)
        .ok_or_else(|| Diagnostic::error("the bytes are not an encoded `ModelConfig`"))
}

/// `None` means that the bytes are malformed.
fn decode(schema: &schema::Message, bytes: &[u8]) -> Option<Message> {
    let mut reader = Reader(bytes);
    let mut entries = Vec::new();
    while !reader.0.is_empty() {
        let key = reader.varint()?;
        let (number, found_type) = (key >> 3, key & 7);
        let Some(field) = schema.fields.iter().find(|f| u64::from(f.number) == number) else {
            reader.skip(found_type)?;
            continue;
        };
        let mut push = |value| entries.push(Entry::unwritten(field, value));
        if found_type == wire_type(field.kind) {
            push(reader.value(field.kind)?);
        } else if found_type == DELIMITED && field.repeated {
            let mut packed = Reader(reader.delimited()?);
            while !packed.0.is_empty() {
                push(packed.value(field.kind)?);
            }
        } else {
            return None;
        }
    }
    Some(Message { entries })
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn value(&mut self, kind: Kind) -> Option<Value> {
        Some(match kind {
            Kind::Float => Value::Float(f32::from_le_bytes(self.fixed()?).into()),
            Kind::Double => Value::Float(f64::from_le_bytes(self.fixed()?)),
            Kind::String => Value::Text(str::from_utf8(self.delimited()?).ok()?.to_owned()),
            Kind::Message(schema) => Value::Message(decode(schema, self.delimited()?)?),
            _ => {
                let (bits, range) = (self.varint()?, integer_range(kind));
                let readings = [i128::from(bits), bits.cast_signed().into()];
                Value::Integer(readings.into_iter().find(|number| range.contains(number))?)
            }
        })
    }

    fn skip(&mut self, wire_type: u64) -> Option<()> {
        match wire_type {
            VARINT => self.varint().map(drop),
            FIXED_64 => self.fixed::<8>().map(drop),
            DELIMITED => self.delimited().map(drop),
            FIXED_32 => self.fixed::<4>().map(drop),
            _ => None,
        }
    }

    fn varint(&mut self) -> Option<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.0.split_off_first()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Some(number);
            }
        }
        None
    }

    fn fixed<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn delimited(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.varint()?).ok()?;
        self.0.split_off(..length)
    }
}
