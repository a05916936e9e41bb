//! The types of number that a tensor can have.

use half::{bf16, f16};
use sonic_client::tensor::Element;

use crate::column::{Values, map, to_float};
use crate::kernels::whole;

/// An element of a tensor that is not text.
pub(crate) trait Number: Element + Default {
    fn of_integer(integer: i128) -> Option<Self>;

    fn of_float(float: f64) -> Option<Self> {
        (float.fract() == 0.0).then(|| Self::of_integer(whole(float).ok()?))?
    }

    fn is_finite(self) -> bool {
        true
    }

    fn values(all: &[Self]) -> Values;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Number for $type {
            fn of_integer(integer: i128) -> Option<Self> {
                integer.try_into().ok()
            }

            fn values(all: &[Self]) -> Values {
                Values::of_integers(all)
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty: $nearest:expr),*) => {$(
        impl Number for $type {
            fn of_integer(integer: i128) -> Option<Self> {
                Self::of_float(to_float(integer))
            }

            fn of_float(float: f64) -> Option<Self> {
                Some($nearest(float))
            }

            fn is_finite(self) -> bool {
                <$type>::is_finite(self)
            }

            fn values(all: &[Self]) -> Values {
                Values::Float(map(all, |&own| own.into()))
            }
        }
    )*};
}

integers!(u8, u16, u32, u64, i8, i16, i32, i64);
floats!(f16: f16::from_f64, bf16: bf16::from_f64, f32: single, f64: f64::from);

impl Number for bool {
    fn of_integer(integer: i128) -> Option<Self> {
        matches!(integer, 0 | 1).then_some(integer == 1)
    }

    fn values(all: &[Self]) -> Values {
        Values::Bool(all.into())
    }
}

#[expect(clippy::cast_possible_truncation, reason = "the nearest is wanted")]
pub(crate) fn single(float: f64) -> f32 {
    float as f32
}
