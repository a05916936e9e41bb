//! The one rule by which a number of any format becomes a field of another type.
//!
//! An integer or an `f64` takes a number only if it holds it exactly. An `f32` takes the nearest,
//! unless a finite number would become infinite.

use serde::de::{Deserializer, Visitor};
use serde::forward_to_deserialize_any;

use super::{Problem, Result, alike};

/// The name of the newtype by which a field asks for integers, or lists of them to any depth.
/// Serde has no other way to say that, and the text `9007199254740993.0` does not survive a float.
pub(crate) const EXACT_INTEGERS: &str = "$sonic::ExactIntegers";

/// The name of the newtype by which a copy asks for each number as what it is, or not at all.
pub(crate) const EXACT_COPY: &str = "$sonic::ExactCopy";

/// A float of this size or more need not be the integer that it was made from.
pub(crate) const DENSE_INTEGERS_END: f64 = 9_007_199_254_740_992.0;

pub(crate) const FITTING_SINGLE: &str = "a number that fits f32";
pub(crate) const EXACT_DOUBLE: &str = "a number that f64 holds exactly";

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Unsigned(u64),
    Signed(i64),
    Float(f64),
    Single(f32),
}

#[expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "each cast is checked, or rounds where that was asked for"
)]
impl Number {
    #[inline]
    pub(crate) fn from_integer(number: i128) -> Option<Self> {
        let signed = number.try_into().map(Self::Signed);
        signed.or(number.try_into().map(Self::Unsigned)).ok()
    }

    #[inline]
    pub(crate) fn rounded(self) -> f64 {
        match self {
            Self::Unsigned(number) => number as f64,
            Self::Signed(number) => number as f64,
            Self::Float(number) => number,
            Self::Single(number) => number.into(),
        }
    }

    #[inline]
    pub(crate) fn single(self) -> f32 {
        self.rounded() as f32
    }

    /// Only a double can be too large, so a loop over any other type has no check.
    #[inline]
    pub(crate) fn fitting_single(self) -> Option<f32> {
        match (self, self.single()) {
            (Self::Float(number), single) if single.is_infinite() && number.is_finite() => None,
            (_, single) => Some(single),
        }
    }

    #[inline]
    pub(crate) fn double(self) -> Option<f64> {
        let rounded = self.rounded();
        let is_exact = match self {
            Self::Unsigned(_) | Self::Signed(_) => {
                rounded.abs() < 1e15 || self.integer() == Some(rounded as i128)
            }
            _ => true,
        };
        is_exact.then_some(rounded)
    }

    #[inline]
    pub(crate) fn integer(self) -> Option<i128> {
        match self {
            Self::Unsigned(number) => Some(number.into()),
            Self::Signed(number) => Some(number.into()),
            _ => {
                let float = self.rounded();
                (float.fract() == 0.0 && float.abs() < 1e38).then_some(float as i128)
            }
        }
    }

    /// Hands the number to a field that is an integer.
    #[expect(clippy::inline_always, reason = "a list's loop knows the variant")]
    #[inline(always)]
    pub(crate) fn visit_exact<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Unsigned(number) => visitor.visit_u64(number),
            Self::Signed(number) => visitor.visit_i64(number),
            Self::Float(_) | Self::Single(_) => visit_whole(self, visitor),
        }
    }
}

#[inline]
pub(crate) fn visit_integer<'de, V: Visitor<'de>>(number: i128, visitor: V) -> Result<V::Value> {
    match Number::from_integer(number) {
        Some(number) => number.deserialize_any(visitor),
        None => visitor.visit_i128(number),
    }
}

/// Floats stay out of the usual case, which has to be small enough to become part of a list's loop.
#[inline(never)]
fn visit_whole<'de, V: Visitor<'de>>(float: Number, visitor: V) -> Result<V::Value> {
    match float.integer() {
        Some(number) => visit_integer(number, visitor),
        None => Err(Problem::new(format!(
            "expected an integer, found {:?}",
            float.rounded()
        ))),
    }
}

impl<'de> Deserializer<'de> for Number {
    type Error = Problem;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self {
            Self::Unsigned(number) => visitor.visit_u64(number),
            Self::Signed(number) => visitor.visit_i64(number),
            Self::Float(number) => visitor.visit_f64(number),
            Self::Single(number) => visitor.visit_f32(number),
        }
    }

    alike!(integers => |self, visitor| self.visit_exact(visitor));
    alike!(deserialize_option() => |self, visitor| visitor.visit_some(self));

    #[inline]
    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.fitting_single() {
            Some(number) => visitor.visit_f32(number),
            None => super::mismatch(self, FITTING_SINGLE),
        }
    }

    #[inline]
    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value> {
        match self.double() {
            Some(number) => visitor.visit_f64(number),
            None => super::mismatch(self, EXACT_DOUBLE),
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value> {
        if name == EXACT_INTEGERS {
            self.visit_exact(visitor)
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    forward_to_deserialize_any! {
        bool char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct enum
        identifier ignored_any
    }
}
