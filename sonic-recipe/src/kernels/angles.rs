//! Sines and cosines of whole columns, to within one unit of the last place.
//!
//! The C library branches on each angle's size, and azimuths are as good as random. The series here has
//! no branch and is vectorised, which makes it several times as fast.

use std::f64::consts::FRAC_2_PI;
use std::rc::Rc;

use crate::column::{Column, Values, map};
use crate::wide;

/// Larger angles are left to the library, since [`QUARTER_TURN`] has too few digits for them.
const LARGEST: f64 = 100.0;

/// The parts of π/2. The first two have 33 bits, so that their multiples are exact.
const QUARTER_TURN: [f64; 3] = [
    1.570_796_326_734_125_6,
    6.077_100_506_303_966e-11,
    2.022_266_248_795_950_6e-21,
];

/// A sum with this is rounded to an integer, which is then in its last bits.
const ROUNDER: f64 = 1.5 / f64::EPSILON;

/// A tuple of each angle's sine and cosine.
pub(crate) fn sine_and_cosine(angles: &[f64]) -> Column {
    let mut both = [(); 2].map(|()| map(angles, |_| 0.0));
    let [sines, cosines] = both.each_mut().map(Rc::make_mut);
    wide::for_each(
        sines,
        cosines.iter_mut().zip(angles),
        #[inline(always)]
        |sine, (cosine, &angle)| {
            (*sine, *cosine) = by_series(angle);
        },
    );
    // The series would lose the sign of a zero.
    let suits = |angle: &f64| (angle.abs() >= f64::MIN_POSITIVE) & (angle.abs() <= LARGEST);
    if !wide::all(angles, suits) {
        for (row, angle) in angles.iter().enumerate().filter(|(_, own)| !suits(own)) {
            (sines[row], cosines[row]) = angle.sin_cos();
        }
    }
    Values::Tuple(
        angles.len(),
        both.map(|own| Values::Float(own).into()).into(),
    )
    .into()
}

#[inline(always)]
#[expect(clippy::inline_always, reason = "only then is it vectorised")]
fn by_series(angle: f64) -> (f64, f64) {
    let rounded = angle * FRAC_2_PI + ROUNDER;
    let [first, second, third] = QUARTER_TURN.map(|part| (rounded - ROUNDER) * part);
    // What is left is at most an eighth of a turn: `x`, and a `tail` that did not fit in that.
    let (coarse, fine) = (angle - first, angle - first - second);
    let lost = third - (coarse - fine - second);
    let x = fine - lost;
    let (tail, square) = (fine - x - lost, x * x);

    // Two terms at a time, so that fewer operations wait for each other.
    let series = |terms: [f64; 8]| {
        let pair = |first: usize| terms[first] + terms[first + 1] * square;
        let fourth = square * square;
        pair(0) + fourth * (pair(2) + fourth * (pair(4) + fourth * pair(6)))
    };
    let half = square / 2.0;
    let sine = x + (x * square * series(const { terms(3) }) + (tail - tail * half));
    let rest = square * square * series(const { terms(4) }) - x * tail;
    let cosine = (1.0 - half) + (1.0 - (1.0 - half) - half + rest);

    let turned = |quarters: u64| {
        let is_odd = (quarters & 1).wrapping_neg();
        let bits = (sine.to_bits() & !is_odd) | (cosine.to_bits() & is_odd);
        f64::from_bits(bits ^ ((quarters & 2) << 62))
    };
    let quarters = rounded.to_bits() % 4;
    (turned(quarters), turned(quarters + 1))
}

/// The factors of the Taylor series, for the power `lowest` and every second one above it.
const fn terms(lowest: u32) -> [f64; 8] {
    let (mut terms, mut power, mut factorial) = ([0.0; 8], 1, 1.0);
    while power < lowest + 14 {
        power += 1;
        factorial *= power as f64;
        if power >= lowest && power % 2 == lowest % 2 {
            let sign = if power % 4 < 2 { 1.0 } else { -1.0 };
            terms[(power - lowest) as usize / 2] = sign / factorial;
        }
    }
    terms
}
