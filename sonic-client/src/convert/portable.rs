//! Fixed-point kernels for every format and every CPU. They define what the vector kernels do.

#![expect(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    clippy::cast_sign_loss,
    reason = "dropping bits is what these kernels are for"
)]

use super::Losses;
use super::fixed_point::{Format, Overflow, Rounding};

/// Beyond this many steps a value is outside every range and its low 32 bits are zero, so all
/// larger ones, infinity too, can stand for it.
const FAR: f64 = (1_u64 << 62) as f64;

/// The smallest fractions of a step that take a positive and a negative value away from zero.
///
/// Comparing with these avoids `floor`, which is a library call on baseline x86-64.
fn thresholds(rounding: Rounding, is_odd: bool) -> (f64, f64) {
    const ANY: f64 = f64::MIN_POSITIVE;
    const HALF: f64 = 0.5;
    const OVER_HALF: f64 = HALF.next_up();
    const NEVER: f64 = 1.0;
    match (rounding, is_odd) {
        (Rounding::Trn, _) => (NEVER, ANY),
        (Rounding::TrnZero, _) => (NEVER, NEVER),
        (Rounding::Rnd, _) => (HALF, OVER_HALF),
        (Rounding::RndMinInf, _) => (OVER_HALF, HALF),
        (Rounding::RndInf, _) | (Rounding::RndConv, true) => (HALF, HALF),
        (Rounding::RndZero, _) | (Rounding::RndConv, false) => (OVER_HALF, OVER_HALF),
    }
}

pub(super) fn encode<const SIZE: usize>(
    format: Format,
    values: &[f32],
    wire: &mut [[u8; SIZE]],
) -> Losses {
    let by_parity = [false, true].map(|is_odd| thresholds(format.rounding, is_odd));
    let scale = f64::from(format.scale());
    let (lowest, highest) = format.range();
    let mask = u32::MAX >> format.spare_bits();
    let mut losses = Losses::default();
    for (&value, element) in values.iter().zip(wire) {
        // Scaling an `f32` in `f64` is exact. The cast truncates, and turns NaN into zero.
        let scaled = (f64::from(value) * scale).clamp(-FAR, FAR);
        let whole = scaled as i64;
        let fraction = scaled - whole as f64;
        let (up, down) = by_parity[(whole & 1) as usize];
        let steps = whole + i64::from(fraction >= up) - i64::from(-fraction >= down);
        let nearest = steps.max(lowest).min(highest);
        let fits = nearest == steps;
        losses.overflowed += u64::from(value.is_finite() && !fits);
        losses.not_finite += u64::from(!value.is_finite());
        let kept = match format.overflow {
            Overflow::Wrap => steps,
            Overflow::Sat | Overflow::SatSym => nearest,
            Overflow::SatZero => steps * i64::from(fits),
        };
        element.copy_from_slice(&(kept as u32 & mask).to_le_bytes()[..SIZE]);
    }
    losses
}

/// Ignores the bits above the width, so a server may fill them with zeros or with the sign.
pub(super) fn decode<const SIZE: usize>(format: Format, wire: &[[u8; SIZE]], values: &mut [f32]) {
    let step = format.scale().recip();
    let spare = format.spare_bits();
    for (element, value) in wire.iter().zip(values) {
        let mut word = [0; 4];
        word[..SIZE].copy_from_slice(element);
        let top = u32::from_le_bytes(word) << spare;
        let steps = if format.signed {
            (top.cast_signed() >> spare) as f32
        } else {
            (top >> spare) as f32
        };
        *value = steps * step;
    }
}
