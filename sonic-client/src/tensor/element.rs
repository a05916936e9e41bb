//! Element types, and the arrays that nest them.

use bytemuck::NoUninit;
use half::{bf16, f16};

use super::sealed::Sealed;
use crate::Datatype;

/// A type that a tensor's elements can have.
pub trait Element: Array<Element = Self> + NoUninit {
    /// The datatype that has the same bits.
    const DATATYPE: Datatype;

    /// Reads an aligned buffer of ours.
    #[doc(hidden)]
    fn cast(bytes: &[u8]) -> &[Self];

    #[doc(hidden)]
    fn cast_mut(bytes: &mut [u8]) -> &mut [Self];
}

/// Evaluates `$plain` with `$E` as the [`Element`] of a datatype, or else `$text`.
#[doc(hidden)]
#[macro_export]
macro_rules! by_datatype {
    ($datatype:expr, |$E:ident| $plain:expr, $text:expr) => {
        $crate::by_datatype!($datatype, $E, $plain, $text; Bool bool, Uint8 u8, Uint16 u16,
            Uint32 u32, Uint64 u64, Int8 i8, Int16 i16, Int32 i32, Int64 i64,
            Fp16 $crate::tensor::f16, Bf16 $crate::tensor::bf16, Fp32 f32, Fp64 f64)
    };
    ($datatype:expr, $E:ident, $plain:expr, $text:expr; $($variant:ident $type:ty),*) => {
        match $datatype {
            $($crate::Datatype::$variant => {
                type $E = $type;
                $plain
            })*
            _ => $text,
        }
    };
}

/// An element, or arrays of one nested to any depth.
pub trait Array: Sealed + Clone + Send + Sync + 'static {
    /// The innermost type: an [`Element`], or a job's `Text`.
    type Element: Array<Element = Self::Element>;

    #[doc(hidden)]
    fn push_sizes(_dims: &mut Vec<i64>) {}

    #[doc(hidden)]
    fn nest(flat: &[Self::Element]) -> &[Self];

    #[doc(hidden)]
    fn nest_mut(flat: &mut [Self::Element]) -> &mut [Self];

    #[doc(hidden)]
    fn flatten(nested: &[Self]) -> &[Self::Element];
}

/// A type of the `fixed` crate, of 8, 16 or 32 bits.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a fixed-point type that a tensor can have",
    note = "use an 8-, 16- or 32-bit type such as `fixed::types::I6F10`, and turn on sonic-runtime's `fixed` feature"
)]
pub trait FixedPoint: Element {
    #[doc(hidden)]
    const SIGNED: bool;

    #[doc(hidden)]
    const INTEGER_BITS: u32;
}

impl<A: Array, const N: usize> Sealed for [A; N] {}

impl<A: Array, const N: usize> Array for [A; N] {
    type Element = A::Element;

    fn push_sizes(dims: &mut Vec<i64>) {
        dims.push(N.try_into().unwrap_or(i64::MAX));
        A::push_sizes(dims);
    }

    fn nest(flat: &[Self::Element]) -> &[Self] {
        A::nest(flat).as_chunks().0
    }

    fn nest_mut(flat: &mut [Self::Element]) -> &mut [Self] {
        A::nest_mut(flat).as_chunks_mut().0
    }

    fn flatten(nested: &[Self]) -> &[Self::Element] {
        A::flatten(nested.as_flattened())
    }
}

macro_rules! element {
    ($type:ty, $datatype:ident, $($cast:ident)::+ $(, $frac:ident: $bound:path)?) => {
        impl$(<$frac: $bound>)? Sealed for $type {}

        impl$(<$frac: $bound + Send + Sync>)? Array for $type {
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

        impl$(<$frac: $bound + Send + Sync>)? Element for $type {
            const DATATYPE: Datatype = Datatype::$datatype;

            fn cast(bytes: &[u8]) -> &[Self] {
                // An empty slice need not be aligned.
                if bytes.is_empty() { &[] } else { $($cast)::+::cast_slice(bytes) }
            }

            fn cast_mut(bytes: &mut [u8]) -> &mut [Self] {
                if bytes.is_empty() { &mut [] } else { $($cast)::+::cast_slice_mut(bytes) }
            }
        }
    };
}

// The checked cast cannot fail: inputs start as zeros, and replies are normalised on arrival.
element!(bool, Bool, bytemuck::checked);
element!(u8, Uint8, bytemuck);
element!(u16, Uint16, bytemuck);
element!(u32, Uint32, bytemuck);
element!(u64, Uint64, bytemuck);
element!(i8, Int8, bytemuck);
element!(i16, Int16, bytemuck);
element!(i32, Int32, bytemuck);
element!(i64, Int64, bytemuck);
element!(f16, Fp16, bytemuck);
element!(f32, Fp32, bytemuck);
element!(f64, Fp64, bytemuck);
element!(bf16, Bf16, bytemuck);

#[cfg(feature = "fixed")]
macro_rules! fixed_point {
    ($($type:ident, $bound:ident, $datatype:ident;)*) => {$(
        element!(fixed::$type<Frac>, $datatype, bytemuck, Frac: fixed::types::extra::$bound);

        impl<Frac: fixed::types::extra::$bound + Send + Sync> FixedPoint for fixed::$type<Frac> {
            const SIGNED: bool = Self::IS_SIGNED;
            const INTEGER_BITS: u32 = Self::INT_NBITS;
        }
    )*};
}

#[cfg(feature = "fixed")]
fixed_point! {
    FixedI8, LeEqU8, Uint8;
    FixedU8, LeEqU8, Uint8;
    FixedI16, LeEqU16, Uint16;
    FixedU16, LeEqU16, Uint16;
    FixedI32, LeEqU32, Uint32;
    FixedU32, LeEqU32, Uint32;
}
