//! Xilinx's `ap_fixed`, `ap_ufixed`, `ap_int` and `ap_uint`.

use std::fmt;

#[cfg(target_arch = "x86_64")]
use super::avx2::{decode, encode};
#[cfg(not(target_arch = "x86_64"))]
use super::portable::{decode, encode};
use super::{Converter, Losses, assert_sizes};
use crate::Datatype;

/// Which neighbour a value between two steps becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rounding {
    /// The lower.
    Trn,
    /// The one toward zero.
    TrnZero,
    /// The nearer, and in a tie the higher.
    Rnd,
    /// The nearer, and in a tie the one toward zero.
    RndZero,
    /// The nearer, and in a tie the lower.
    RndMinInf,
    /// The nearer, and in a tie the one away from zero.
    RndInf,
    /// The nearer, and in a tie the even one.
    RndConv,
}

impl Rounding {
    pub(super) const NAMES: [(Self, &str); 7] = [
        (Self::Trn, "TRN"),
        (Self::TrnZero, "TRN_ZERO"),
        (Self::Rnd, "RND"),
        (Self::RndZero, "RND_ZERO"),
        (Self::RndMinInf, "RND_MIN_INF"),
        (Self::RndInf, "RND_INF"),
        (Self::RndConv, "RND_CONV"),
    ];
}

/// What a rounded value outside the range becomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Overflow {
    /// The value's low bits.
    Wrap,
    /// The nearer end of the range.
    Sat,
    /// Zero.
    SatZero,
    /// The nearer end of a range that leaves out the most negative value.
    SatSym,
}

impl Overflow {
    pub(super) const NAMES: [(Self, &str); 4] = [
        (Self::Wrap, "WRAP"),
        (Self::Sat, "SAT"),
        (Self::SatZero, "SAT_ZERO"),
        (Self::SatSym, "SAT_SYM"),
    ];
}

/// A fixed-point type. Its values are a whole number of steps of 2^(`integer_bits` - `width`).
#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    pub signed: bool,
    pub width: u32,
    /// The integer bits include the sign.
    pub integer_bits: i32,
    pub rounding: Rounding,
    pub overflow: Overflow,
    /// An `ap_int` has no fraction, and one oddity of Xilinx's header: every value between -0.5 and
    /// 0 becomes +1. A host program that uses the header sends that to the chip.
    pub is_ap_int: bool,
}

impl Format {
    pub(super) const fn wire_type(self) -> Datatype {
        match self.width {
            ..=8 => Datatype::Uint8,
            9..=16 => Datatype::Uint16,
            _ => Datatype::Uint32,
        }
    }

    pub(super) fn has_default_modes(self) -> bool {
        (self.rounding, self.overflow) == (Rounding::Trn, Overflow::Wrap)
    }

    /// The number of steps in 1.0.
    pub(super) fn scale(self) -> f32 {
        // Built from its bits because `powi` does not promise an exact result.
        let exponent = (f32::MAX_EXP - 1) + self.width.cast_signed() - self.integer_bits;
        f32::from_bits(exponent.cast_unsigned() << (f32::MANTISSA_DIGITS - 1))
    }

    /// The lowest and highest values, in steps.
    pub(super) fn range(self) -> (i64, i64) {
        let half = 1 << (self.width - 1);
        match (self.signed, self.overflow) {
            (false, _) => (0, 2 * half - 1),
            (true, Overflow::SatSym) => (-half | 1, half - 1),
            (true, _) => (-half, half - 1),
        }
    }

    /// How many bits of a 32-bit word the value leaves unused.
    pub(super) fn spare_bits(self) -> u32 {
        u32::BITS - self.width
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.signed { "" } else { "u" };
        if self.is_ap_int {
            return write!(f, "ap_{sign}int<{}>", self.width);
        }
        write!(f, "ap_{sign}fixed<{},{}", self.width, self.integer_bits)?;
        if !self.has_default_modes() {
            let (_, rounding) = Rounding::NAMES[self.rounding as usize];
            let (_, overflow) = Overflow::NAMES[self.overflow as usize];
            write!(f, ",AP_{rounding},AP_{overflow}")?;
        }
        f.write_str(">")
    }
}

/// Converts to and from one [`Format`], with the fastest kernel that this CPU has.
pub(super) struct FixedPoint {
    name: String,
    format: Format,
}

impl FixedPoint {
    pub(super) fn new(format: Format) -> Self {
        let name = format.to_string();
        Self { name, format }
    }
}

impl Converter for FixedPoint {
    fn name(&self) -> &str {
        &self.name
    }

    fn wire_type(&self) -> Datatype {
        self.format.wire_type()
    }

    fn encode(&self, values: &[f32], wire: &mut [u8]) -> Losses {
        assert_sizes(self.wire_type(), values, wire);
        let losses = match self.wire_type() {
            Datatype::Uint8 => encode::<1>(self.format, values, wire.as_chunks_mut().0),
            Datatype::Uint16 => encode::<2>(self.format, values, wire.as_chunks_mut().0),
            _ => encode::<4>(self.format, values, wire.as_chunks_mut().0),
        };
        if self.format.is_ap_int {
            let size = self.wire_type().size().unwrap_or(1);
            for (&value, element) in values.iter().zip(wire.chunks_exact_mut(size)) {
                element[0] |= u8::from(-0.5 < value && value < 0.0);
            }
        }
        losses
    }

    fn decode(&self, wire: &[u8], values: &mut [f32]) {
        assert_sizes(self.wire_type(), values, wire);
        match self.wire_type() {
            Datatype::Uint8 => decode::<1>(self.format, wire.as_chunks().0, values),
            Datatype::Uint16 => decode::<2>(self.format, wire.as_chunks().0, values),
            _ => decode::<4>(self.format, wire.as_chunks().0, values),
        }
    }

    fn saturates(&self) -> bool {
        self.format.overflow != Overflow::Wrap
    }
}
