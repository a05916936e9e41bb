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

pub(super) fn encode<const SIZE: usize>(
    format: Format,
    values: &[f32],
    wire: &mut [[u8; SIZE]],
) -> Losses {
    // One loop per mode lets the compiler vectorise each. Scaling an `f32` in `f64` is exact, and
    // adding a half is inexact only where that cannot carry it past a whole number.
    match format.rounding {
        Rounding::Trn => quantise(format, values, wire, f64::floor),
        Rounding::TrnZero => quantise(format, values, wire, f64::trunc),
        Rounding::Rnd => quantise(format, values, wire, |x| (x + 0.5).floor()),
        Rounding::RndZero => quantise(format, values, wire, |x| (x.abs() - 0.5).ceil().copysign(x)),
        Rounding::RndMinInf => quantise(format, values, wire, |x| (x - 0.5).ceil()),
        Rounding::RndInf => quantise(format, values, wire, f64::round),
        Rounding::RndConv => quantise(format, values, wire, f64::round_ties_even),
    }
}

fn quantise<const SIZE: usize>(
    format: Format,
    values: &[f32],
    wire: &mut [[u8; SIZE]],
    round: impl Fn(f64) -> f64,
) -> Losses {
    let scale = f64::from(format.scale());
    let (lowest, highest) = format.range();
    let mask = u32::MAX >> format.spare_bits();
    let mut losses = Losses::default();
    for (&value, element) in values.iter().zip(wire) {
        // The cast turns NaN into zero.
        let steps = round(f64::from(value) * scale).clamp(-FAR, FAR) as i64;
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
