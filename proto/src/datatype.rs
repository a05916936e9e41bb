//! Tensor element types.

use std::fmt;

/// The type of a tensor's elements on the wire.
// The variants are in the order of `ALL`, which gives them their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Datatype {
    /// One byte; anything but zero is true.
    Bool,
    /// `u8`.
    Uint8,
    /// `u16`.
    Uint16,
    /// `u32`.
    Uint32,
    /// `u64`.
    Uint64,
    /// `i8`.
    Int8,
    /// `i16`.
    Int16,
    /// `i32`.
    Int32,
    /// `i64`.
    Int64,
    /// An IEEE half-precision float.
    Fp16,
    /// `f32`.
    Fp32,
    /// `f64`.
    Fp64,
    /// A byte string behind its 4-byte length. Configs call it `TYPE_STRING`.
    Bytes,
    /// The upper half of an `f32`.
    Bf16,
}

impl Datatype {
    /// Every datatype, in the order of the config's `DataType` enum, which numbers them from 1.
    pub const ALL: &[Self] = &[
        Self::Bool,
        Self::Uint8,
        Self::Uint16,
        Self::Uint32,
        Self::Uint64,
        Self::Int8,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::Fp16,
        Self::Fp32,
        Self::Fp64,
        Self::Bytes,
        Self::Bf16,
    ];

    /// The name that requests and metadata use, such as `FP32`.
    #[must_use]
    pub const fn wire_name(self) -> &'static str {
        match self {
            Self::Bool => "BOOL",
            Self::Uint8 => "UINT8",
            Self::Uint16 => "UINT16",
            Self::Uint32 => "UINT32",
            Self::Uint64 => "UINT64",
            Self::Int8 => "INT8",
            Self::Int16 => "INT16",
            Self::Int32 => "INT32",
            Self::Int64 => "INT64",
            Self::Fp16 => "FP16",
            Self::Fp32 => "FP32",
            Self::Fp64 => "FP64",
            Self::Bytes => "BYTES",
            Self::Bf16 => "BF16",
        }
    }

    /// The datatype that has this [wire name](Self::wire_name).
    #[must_use]
    pub fn from_wire_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|d| d.wire_name() == name)
    }

    /// The size of one element in bytes, or `None` for [`Bytes`](Self::Bytes).
    #[must_use]
    pub const fn size(self) -> Option<usize> {
        match self {
            Self::Bool | Self::Uint8 | Self::Int8 => Some(1),
            Self::Uint16 | Self::Int16 | Self::Fp16 | Self::Bf16 => Some(2),
            Self::Uint32 | Self::Int32 | Self::Fp32 => Some(4),
            Self::Uint64 | Self::Int64 | Self::Fp64 => Some(8),
            Self::Bytes => None,
        }
    }
}

impl fmt::Display for Datatype {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.wire_name())
    }
}

/// The datatype that has this number in a config's `DataType` enum.
#[must_use]
pub fn numbered_datatype(number: impl Into<i64>) -> Option<Datatype> {
    let position = usize::try_from(number.into()).ok()?.checked_sub(1)?;
    Datatype::ALL.get(position).copied()
}

/// A datatype's number in a config's `DataType` enum.
#[must_use]
pub fn datatype_number(datatype: Datatype) -> i32 {
    datatype as i32 + 1
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::schema::DATA_TYPE;

    #[test]
    fn datatypes_have_the_numbers_of_the_configs_enum() {
        for &(name, number) in DATA_TYPE.values {
            let wire_name = name.replace("TYPE_", "").replace("STRING", "BYTES");
            let datatype = Datatype::from_wire_name(&wire_name);
            assert_eq!(numbered_datatype(number), datatype, "{name}");
            assert_eq!(datatype.map_or(0, datatype_number), number, "{name}");
        }
    }
}
