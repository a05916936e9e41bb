//! The evaluator's own sines and cosines, against the C library's.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};

use crate::support::{echo, run};

#[test]
fn sines_and_cosines_are_within_the_last_bit_of_the_librarys() {
    let mut angles: Vec<_> = (-1000..1000).map(|own| f64::from(own) / 9.7).collect();
    for near in (-70..70).map(|quarters| f64::from(quarters) * FRAC_PI_2) {
        angles.extend([
            near.next_down(),
            near,
            near.next_up(),
            near + FRAC_PI_2 / 2.0,
        ]);
    }
    angles.extend([-0.0, 1e-300, -1e-9, 1e9, -1e300, f64::INFINITY, f64::NAN]);
    let column: ArrayRef = Arc::new(Float64Array::from(angles.clone()));
    let table = RecordBatch::try_from_iter([("phi", column)]).unwrap();

    let recipe = "inputs.x = '1'\nresults = { s = 'sin(phi)', c = 'cos(phi)' }";
    let results = run(recipe, &echo(&[("x", "FP64", "[1]")]), &table).unwrap();
    for (angle, result) in angles.into_iter().zip(results) {
        let result = result.unwrap().into_map().unwrap();
        for ((_, found), expected) in result.iter().zip([angle.sin(), angle.cos()]) {
            let found = found.as_float().unwrap();
            let is_near = found.to_bits().abs_diff(expected.to_bits()) <= 1;
            assert!(is_near || (found.is_nan() && expected.is_nan()), "{angle}");
        }
    }
}
