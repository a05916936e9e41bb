//! The elements and shapes that an event's fields can have.

use std::fmt::{self, Write};

use half::{bf16, f16};
use serde::ser::{Serialize, SerializeMap, Serializer};

use super::sealed::Sealed;
use crate::tensor::{Fixed, Var};

/// The shape and element type of one entry of an [`Input`](super::Input).
pub trait Layout: Sealed {
    /// The innermost type.
    type Value: Value;

    #[doc(hidden)]
    const RANK: usize;

    /// `None` for a variable dimension.
    #[doc(hidden)]
    fn dim(depth: usize) -> Option<usize>;
}

/// An element of a tensor in an event or a product: a number, a `bool` or [`Text`].
pub trait Value: Sealed + Clone + fmt::Debug + Send + Sync + 'static {
    #[doc(hidden)]
    const EXPECTED: &'static str;

    #[doc(hidden)]
    fn read(scalar: Scalar<'_>) -> Option<Self>;

    #[doc(hidden)]
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

/// What a file can hold in an element's place.
#[derive(Clone, Copy, Debug)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Bytes(&'a [u8]),
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "a float is rounded as it is read, and an integer is checked first"
)]
impl Scalar<'_> {
    #[inline]
    fn integer(self) -> Option<i128> {
        // From 2^53 on, a float may not be the integer that was written.
        const EXACT: f64 = 9_007_199_254_740_992.0;
        match self {
            Self::Integer(number) => Some(number),
            Self::Float(number) if number.fract() == 0.0 && number.abs() < EXACT => {
                Some(number as i128)
            }
            _ => None,
        }
    }

    #[inline]
    fn float(self) -> Option<f64> {
        match self {
            Self::Float(number) => Some(number),
            Self::Integer(number) => Some(match i32::try_from(number) {
                // Much the quicker conversion.
                Ok(small) => small.into(),
                Err(_) => number as f64,
            }),
            Self::Null => Some(f64::NAN),
            _ => None,
        }
    }

    #[inline]
    fn single(self) -> Option<f32> {
        self.float().map(|number| number as f32)
    }
}

/// An element of a `BYTES` tensor. In JSON it is a string, or `{"hex": "ff00"}` if it is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text(pub Vec<u8>);

impl AsRef<[u8]> for Text {
    fn as_ref(&self) -> &[u8] {
        &self.0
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
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry("hex", &hex)?;
        map.end()
    }
}

macro_rules! value {
    ($($type:ty),*: $expected:expr, |$scalar:ident| $read:expr, |$value:ident| $written:expr) => {$(
        impl Sealed for $type {}

        impl Layout for $type {
            type Value = Self;
            const RANK: usize = 0;

            fn dim(_: usize) -> Option<usize> {
                None
            }
        }

        impl Value for $type {
            const EXPECTED: &'static str = $expected;

            #[inline]
            fn read($scalar: Scalar<'_>) -> Option<Self> {
                $read
            }

            fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                let $value = self;
                $written.serialize(serializer)
            }
        }
    )*};
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        value!($type: concat!("an integer that fits ", stringify!($type)),
            |scalar| scalar.integer()?.try_into().ok(), |value| value);
    )*};
}

integers!(u8, u16, u32, u64, i8, i16, i32, i64);
value!(f64: "a number", |scalar| scalar.float(), |value| value);
value!(f32: "a number", |scalar| scalar.single(), |value| value);
value!(f16, bf16: "a number", |scalar| scalar.float().map(Self::from_f64), |value| value.to_f32());
value!(bool: "true, false, 0 or 1", |scalar| match scalar {
    Scalar::Bool(on) => Some(on),
    _ => scalar.integer().filter(|bit| matches!(bit, 0 | 1)).map(|bit| bit == 1),
}, |value| value);
value!(Text: "a string or {\"hex\": \"…\"}", |scalar| match scalar {
    Scalar::Bytes(bytes) => Some(Self(bytes.to_vec())),
    _ => None,
}, |value| value);

macro_rules! dimension {
    ([$($generics:tt)*] $type:ty, $size:expr) => {
        impl<$($generics)*> Sealed for $type {}

        impl<$($generics)*> Layout for $type {
            type Value = S::Value;
            const RANK: usize = S::RANK + 1;

            fn dim(depth: usize) -> Option<usize> {
                depth.checked_sub(1).map_or($size, S::dim)
            }
        }
    };
}

dimension!([S: Layout, const N: usize] [S; N], Some(N));
dimension!([S: Layout] [S], None);
dimension!([S: Layout + ?Sized, const N: usize] Fixed<N, S>, Some(N));
dimension!([S: Layout + ?Sized] Var<S>, None);
