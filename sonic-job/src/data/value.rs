//! The elements that an event's fields can have.

use std::fmt;

use half::{bf16, f16};
use serde::ser::{Serialize, Serializer};
use sonic_client::tensor::Array;

use crate::event::{DENSE_INTEGERS_END, EXACT_DOUBLE, FITTING_SINGLE, Number};
use crate::product::Text;

/// An element of a tensor in an event or a product: a number, a `bool` or [`Text`].
pub trait Value: Array<Element = Self> + fmt::Debug {
    #[doc(hidden)]
    const EXPECTED: &'static str;

    #[doc(hidden)]
    const IS_INTEGER: bool;

    #[doc(hidden)]
    fn read(scalar: Scalar<'_>) -> Option<Self>;

    #[doc(hidden)]
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error>;
}

/// What a file can hold in an element's place.
#[derive(Clone, Copy, Debug)]
#[doc(hidden)]
pub enum Scalar<'a> {
    Null,
    Bool(bool),
    Integer(i128),
    Float(f64),
    Bytes(&'a [u8]),
}

impl Scalar<'_> {
    #[inline]
    fn integer(self) -> Option<i128> {
        // A job's readers hand over integers. A float has passed through serde's buffers or
        // another parser, so a large one may not be the integer that was written.
        match self {
            Self::Integer(number) => Some(number),
            Self::Float(number) if number.abs() < DENSE_INTEGERS_END => {
                Number::Float(number).integer()
            }
            _ => None,
        }
    }

    #[inline]
    fn number(self) -> Option<Number> {
        match self {
            Self::Float(number) => Some(Number::Float(number)),
            Self::Integer(number) => Number::from_integer(number),
            Self::Null => Some(Number::Float(f64::NAN)),
            _ => None,
        }
    }
}

macro_rules! value {
    ($($type:ty),*: $expected:expr, $is_integer:literal, |$scalar:ident| $read:expr, |$value:ident| $written:expr) => {$(
        impl Value for $type {
            const EXPECTED: &'static str = $expected;
            const IS_INTEGER: bool = $is_integer;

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
        value!($type: concat!("an integer that fits ", stringify!($type)), true,
            |scalar| scalar.integer()?.try_into().ok(), |value| value);
    )*};
}

macro_rules! halves {
    ($($type:ty),*) => {$(
        value!($type: concat!("a number that fits ", stringify!($type)), false, |scalar| {
            let number = scalar.number()?.rounded();
            Some(Self::from_f64(number)).filter(|half| !half.is_infinite() || number.is_infinite())
        }, |value| value.to_f32());
    )*};
}

integers!(u8, u16, u32, u64, i8, i16, i32, i64);
value!(f64: EXACT_DOUBLE, false, |scalar| scalar.number()?.double(), |value| value);
value!(f32: FITTING_SINGLE, false, |scalar| scalar.number()?.fitting_single(), |value| value);
halves!(f16, bf16);
value!(bool: "true, false, 0 or 1", false, |scalar| match scalar {
    Scalar::Bool(on) => Some(on),
    _ => scalar.integer().filter(|bit| matches!(bit, 0 | 1)).map(|bit| bit == 1),
}, |value| value);
value!(Text: "a string or {\"hex\": \"…\"}", false, |scalar| match scalar {
    Scalar::Bytes(bytes) => Some(Self(bytes.to_vec())),
    _ => None,
}, |value| value);
