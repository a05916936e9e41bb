//! What the bits of a fixed-point type mean.

use std::ops::RangeInclusive;

use super::builtin::{self, Builtin};
use super::fixed_point::Format;

/// Reads and writes fixed point as `f64`. A [`Converter`](super::Converter) works in `f32`, which
/// rounds the values of a type that is wider than 24 bits.
#[derive(Clone, Copy, Debug)]
pub struct FixedLayout(Format);

impl FixedLayout {
    /// The layout of the built-in converter of this name, if that is fixed point.
    #[must_use]
    pub fn of(converter: &str) -> Option<Self> {
        match builtin::parse(converter) {
            Ok(Builtin::Fixed(format)) => Some(Self(format)),
            _ => None,
        }
    }

    /// The value of a wire element. Bits above the width are ignored.
    #[must_use]
    pub fn value(self, bits: u32) -> f64 {
        let spare = self.0.spare_bits();
        let steps = if self.0.signed {
            f64::from((bits << spare).cast_signed() >> spare)
        } else {
            f64::from(bits << spare >> spare)
        };
        steps / f64::from(self.0.scale())
    }

    /// The wire element of a value that the type holds exactly.
    #[must_use]
    #[expect(
        clippy::cast_possible_truncation,
        clippy::cast_sign_loss,
        reason = "the low bits of the two's complement are wanted"
    )]
    pub fn bits(self, value: f64) -> u32 {
        let steps = (value * f64::from(self.0.scale())) as i64;
        steps as u32 & (u32::MAX >> self.0.spare_bits())
    }

    /// The range from the lowest value to the highest.
    #[must_use]
    #[expect(clippy::cast_precision_loss, reason = "the steps have 33 bits at most")]
    pub fn range(self) -> RangeInclusive<f64> {
        let ((lowest, highest), scale) = (self.0.range(), f64::from(self.0.scale()));
        lowest as f64 / scale..=highest as f64 / scale
    }
}
