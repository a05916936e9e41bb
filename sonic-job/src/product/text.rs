//! Bytes, as JSON can hold them.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::ser::{Serialize, Serializer};
use sonic_client::tensor::Array;
use sonic_client::tensor::sealed::Sealed;

/// The name of the newtype in which [`Text`] that is not UTF-8 writes itself as hex digits.
pub(super) const HEX_BYTES: &str = "$sonic::HexBytes";

/// An element of a `BYTES` tensor. In JSON it is a string, or `{"hex": "ff00"}` if it is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub Vec<u8>);

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Sealed for Text {}

impl Array for Text {
    type Element = Self;

    fn nest(flat: &[Self]) -> &[Self] {
        flat
    }

    fn nest_mut(flat: &mut [Self]) -> &mut [Self] {
        flat
    }

    fn flatten(nested: &[Self]) -> &[Self] {
        nested
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Ok(text) = str::from_utf8(&self.0) {
            return serializer.serialize_str(text);
        }
        let mut hex = String::new();
        for byte in &self.0 {
            _ = write!(hex, "{byte:02x}");
        }
        serializer.serialize_newtype_struct(HEX_BYTES, &BTreeMap::from([("hex", hex)]))
    }
}

impl Text {
    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        let (pairs, rest) = text.as_bytes().as_chunks();
        let digit = |letter| char::from(letter).to_digit(16);
        let byte = |&[high, low]: &[u8; 2]| u8::try_from(digit(high)? * 16 + digit(low)?).ok();
        let bytes = pairs.iter().map(byte).collect::<Option<_>>()?;
        rest.is_empty().then_some(Self(bytes))
    }
}
