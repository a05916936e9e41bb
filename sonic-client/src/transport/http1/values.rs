//! A tensor's values as JSON. Each arrives exactly, or the call is refused.

use std::str::FromStr;

use bytemuck::{Pod, bytes_of, pod_read_unaligned};
use bytes::Bytes;
use half::{bf16, f16};
use serde::ser::{Error, SerializeSeq};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::Datatype;
use crate::failure::{Failure, Fault};
use crate::tensor::strings_in;

/// How servers write the floats that JSON has no numbers for.
pub(super) const NOT_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// An input's values, which serialise as a flat list.
pub(super) struct Values<'a> {
    pub(super) input: &'a str,
    pub(super) datatype: &'a str,
    /// Each piece holds whole elements.
    pub(super) pieces: Vec<Bytes>,
}

impl Serialize for Values<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match Datatype::from_wire_name(self.datatype) {
            Some(Datatype::Bool) => out.collect_seq(self.each::<u8>().map(|byte| byte != 0)),
            Some(Datatype::Uint8) => out.collect_seq(self.each::<u8>()),
            Some(Datatype::Uint16) => out.collect_seq(self.each::<u16>()),
            Some(Datatype::Uint32) => out.collect_seq(self.each::<u32>()),
            Some(Datatype::Uint64) => out.collect_seq(self.each::<u64>()),
            Some(Datatype::Int8) => out.collect_seq(self.each::<i8>()),
            Some(Datatype::Int16) => out.collect_seq(self.each::<i16>()),
            Some(Datatype::Int32) => out.collect_seq(self.each::<i32>()),
            Some(Datatype::Int64) => out.collect_seq(self.each::<i64>()),
            Some(Datatype::Fp16) => self.floats::<f16, _>(out),
            Some(Datatype::Fp32) => self.floats::<f32, _>(out),
            Some(Datatype::Fp64) => self.floats::<f64, _>(out),
            Some(Datatype::Bytes) => self.strings(out),
            _ => Err(self.has(self.datatype)),
        }
    }
}

impl Values<'_> {
    fn each<T: Pod>(&self) -> impl Iterator<Item = T> {
        let elements = (self.pieces.iter()).flat_map(|piece| piece.chunks_exact(size_of::<T>()));
        elements.map(pod_read_unaligned)
    }

    /// Servers parse a number as a double, so only all of the double's digits are sure to give the
    /// same float. No spelling of NaN means the same to all of them.
    fn floats<T: Pod + Into<f64>, S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let doubles = || self.each::<T>().map(Into::<f64>::into);
        match doubles().find(|value| !value.is_finite()) {
            Some(value) => Err(self.has(value)),
            None => out.collect_seq(doubles()),
        }
    }

    fn strings<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut list = out.serialize_seq(None)?;
        for string in self.pieces.iter().flat_map(|piece| strings_in(piece)) {
            let text = str::from_utf8(string).map_err(|_| self.has("bytes that are not UTF-8"))?;
            list.serialize_element(text)?;
        }
        list.end()
    }

    fn has<E: Error>(&self, what: impl std::fmt::Display) -> E {
        E::custom(format!("input `{}` has {what}", self.input))
    }
}

/// The raw form of an output's `data`, which may be flat or nested.
pub(super) fn raw_bytes(
    output: &str,
    datatype: &str,
    shape: &[i64],
    data: &RawValue,
) -> Result<Bytes, Failure> {
    let text = data.get();
    if datatype != Datatype::Bytes.wire_name() && !is_nested_as(shape, text) {
        return Err(Failure::bad_output(
            output,
            &format!("has lists that are not nested as {shape:?}"),
        ));
    }
    let read = match Datatype::from_wire_name(datatype) {
        Some(Datatype::Bool) => numbers(text, |word| word.parse::<bool>().ok().map(u8::from)),
        Some(Datatype::Uint8) => numbers(text, integer::<u8>),
        Some(Datatype::Uint16) => numbers(text, integer::<u16>),
        Some(Datatype::Uint32) => numbers(text, integer::<u32>),
        Some(Datatype::Uint64) => numbers(text, integer::<u64>),
        Some(Datatype::Int8) => numbers(text, integer::<i8>),
        Some(Datatype::Int16) => numbers(text, integer::<i16>),
        Some(Datatype::Int32) => numbers(text, integer::<i32>),
        Some(Datatype::Int64) => numbers(text, integer::<i64>),
        Some(Datatype::Fp16) => numbers(text, float::<f16>),
        Some(Datatype::Bf16) => numbers(text, float::<bf16>),
        Some(Datatype::Fp32) => numbers(text, float::<f32>),
        Some(Datatype::Fp64) => numbers(text, float::<f64>),
        Some(Datatype::Bytes) => strings(text).ok_or("…"),
        _ => return Err(Failure::bad_output(output, &format!("is {datatype:?}"))),
    };
    read.map(Bytes::from).map_err(|word| match word {
        "null" => Failure::new(
            Fault::Inexpressible,
            format!(
                "output `{output}` of the reply has `null`, as this server writes NaN and both \
                 infinities in JSON; use its gRPC port"
            ),
        ),
        _ => Failure::bad_output(
            output,
            &format!("has a value that is not {datatype}: {word}"),
        ),
    })
}

/// Whether `json` has as many lists as some of the first axes make. A transposed tensor has not.
fn is_nested_as(shape: &[i64], json: &str) -> bool {
    let mut left = json
        .bytes()
        .filter(|&byte| byte == b'[')
        .count()
        .saturating_sub(1);
    let mut lists = 1_usize;
    for &size in shape {
        lists = lists.saturating_mul(size.try_into().unwrap_or(0));
        match left.checked_sub(lists) {
            Some(rest) if left > 0 => left = rest,
            _ => break,
        }
    }
    left == 0
}

/// `json` is known to be valid, so its brackets and commas only part the values. Each is parsed
/// from its own digits, and never by way of a double. The error is the first that does not fit.
fn numbers<T: Pod>(json: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Vec<u8>, &str> {
    let mut bytes = Vec::new();
    let words = json.split(['[', ']', ',']).map(str::trim_ascii);
    for word in words.filter(|word| !word.is_empty()) {
        bytes.extend_from_slice(bytes_of(&parse(word).ok_or(word)?));
    }
    Ok(bytes)
}

fn integer<T: FromStr>(word: &str) -> Option<T> {
    word.parse().ok()
}

/// A number past the type's range is refused, and does not become an infinity.
fn float<T: FromStr + Into<f64> + Copy>(word: &str) -> Option<T> {
    let quoted = word
        .strip_prefix('"')
        .and_then(|rest| rest.strip_suffix('"'));
    match quoted {
        Some(word) => word.parse().ok().filter(|_| NOT_FINITE.contains(&word)),
        None => word
            .parse()
            .ok()
            .filter(|&value: &T| value.into().is_finite()),
    }
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Strings {
    One(String),
    Nested(Vec<Self>),
}

fn strings(json: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut pending) = (Vec::new(), vec![serde_json::from_str(json).ok()?]);
    while let Some(next) = pending.pop() {
        match next {
            Strings::One(text) => {
                bytes.extend(u32::try_from(text.len()).ok()?.to_le_bytes());
                bytes.extend(text.into_bytes());
            }
            Strings::Nested(inner) => pending.extend(inner.into_iter().rev()),
        }
    }
    Some(bytes)
}
