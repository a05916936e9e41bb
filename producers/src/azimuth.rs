//! Sines and cosines of many azimuths at once.
//!
//! Candidates come in no order, so the branches of `f32::sin_cos` are mispredicted, and it takes
//! longer than the rest of DeepMET's `acquire`. The series here has none, and is vectorised.

/// An azimuth is within ±π, but for rounding.
const LARGEST: f32 = 3.2;

/// The terms of Taylor's series are `x^n / n!`. These are the `n!` with their signs, last first.
const SINE: [f64; 6] = [-39_916_800.0, 362_880.0, -5_040.0, 120.0, -6.0, 1.0];
const COSINE: [f64; 7] = [
    479_001_600.0,
    -3_628_800.0,
    40_320.0,
    -720.0,
    24.0,
    -2.0,
    1.0,
];

pub(crate) fn sines_and_cosines(angles: &[f32]) -> Vec<(f32, f32)> {
    if angles.iter().all(|angle| angle.abs() <= LARGEST) {
        angles.iter().copied().map(by_series).collect()
    } else {
        angles.iter().copied().map(f32::sin_cos).collect()
    }
}

/// Sums the series for a quarter of the angle, where it converges quickly, and doubles that twice.
#[inline]
#[expect(clippy::cast_possible_truncation, reason = "that is the one rounding")]
fn by_series(angle: f32) -> (f32, f32) {
    let x = f64::from(angle) / 4.0;
    let add_term = |sum: f64, factorial: f64| sum * (x * x) + factorial.recip();
    let doubled = |(sin, cos): (f64, f64)| (2.0 * sin * cos, cos * cos - sin * sin);
    let quarter = (
        x * SINE.into_iter().fold(0.0, add_term),
        COSINE.into_iter().fold(0.0, add_term),
    );
    let (sin, cos) = doubled(doubled(quarter));
    (sin as f32, cos as f32)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_angle_is_as_exact_as_a_float_can_be() {
        let azimuths: Vec<_> = (-32_000..=32_000_i16)
            .map(|step| f32::from(step) / 1e4)
            .collect();
        for angles in [&azimuths[..], &[1.0, 6.2, -1e9]] {
            for (&angle, (sin, cos)) in angles.iter().zip(sines_and_cosines(angles)) {
                let exact = f64::from(angle).sin_cos();
                let error = (f64::from(sin) - exact.0)
                    .abs()
                    .max((f64::from(cos) - exact.1).abs());
                assert!(error < 3.4e-8, "{angle}: {error}");
            }
        }
        assert_eq!(sines_and_cosines(&[0.0]), [(0.0, 1.0)]);
        assert!(sines_and_cosines(&[f32::NAN])[0].0.is_nan());
    }
}
