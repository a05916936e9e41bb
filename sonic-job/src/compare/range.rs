//! The values that one tensor has taken.

use std::fmt;

use sonic_client::untyped::Column;

use super::values::{Brief, values};

pub(super) struct Range {
    role: &'static str,
    tensor: &'static str,
    /// The ends of the finite values. While there is none, `lowest` is above `highest`.
    lowest: f64,
    highest: f64,
    not_finite: u64,
}

impl Range {
    pub(super) fn new(role: &'static str, tensor: &'static str) -> Self {
        Self {
            role,
            tensor,
            lowest: f64::INFINITY,
            highest: f64::NEG_INFINITY,
            not_finite: 0,
        }
    }

    pub(super) fn add(&mut self, column: &Column) {
        for value in values(column.spec, column.bytes()) {
            if value.is_finite() {
                (self.lowest, self.highest) = (self.lowest.min(value), self.highest.max(value));
            } else {
                self.not_finite += 1;
            }
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`: ", self.role, self.tensor.escape_debug())?;
        if self.lowest > self.highest {
            f.write_str("no numbers")?;
        } else {
            let bits = integer_bits(self.lowest, self.highest);
            let (lowest, highest) = (Brief(self.lowest), Brief(self.highest));
            write!(f, "{lowest} to {highest}, which ap_fixed<W,{bits}> holds")?;
        }
        match self.not_finite {
            0 => Ok(()),
            count => write!(f, "; {count} not finite"),
        }
    }
}

/// The least `I` whose range, from -2^(I-1) to just under 2^(I-1), has both ends. Zero fits any
/// type, and gets the sign bit alone.
fn integer_bits(lowest: f64, highest: f64) -> i32 {
    if lowest == 0.0 && highest == 0.0 {
        return 1;
    }
    // The search starts at the fewest bits that a converter can have.
    let (mut bits, mut end) = (-64, 0.5_f64.powi(65));
    while lowest < -end || highest >= end {
        (bits, end) = (bits + 1, end * 2.0);
    }
    bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lower_end_of_a_type_is_in_it_and_the_upper_end_is_not() {
        for (lowest, highest, bits) in [
            (-32.0, 31.999, 6),
            (0.0, 32.0, 7),
            (-32.001, 0.0, 7),
            (0.0, 1.0, 2),
            (-1.0, 0.0, 1),
            (0.0, 0.2, -1),
            (0.0, 0.0, 1),
            (0.0, 1e-300, -64),
            (0.0, f64::MAX, 1025),
        ] {
            assert_eq!(integer_bits(lowest, highest), bits, "{lowest} to {highest}");
        }
    }
}
