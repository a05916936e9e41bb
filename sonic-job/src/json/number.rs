//! Numbers: one pass for the usual ones, and the standard library for the rest.

use super::scanner::Scanner;
use super::{Problem, Result};
use crate::event::{Number, shortened};

/// The powers of ten that a float holds exactly, as far as [`MAX_DIGITS`] needs them.
const POWERS: [f64; 20] = [
    1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16,
    1e17, 1e18, 1e19,
];

/// So many digits cannot overflow an `i64`.
const MAX_DIGITS: usize = 18;

impl Scanner<'_> {
    /// Reads the number that starts at the offset.
    ///
    /// A number that is too large for a double is an error, unless nothing reads it.
    #[expect(clippy::inline_always, reason = "a third of the time goes here")]
    #[inline(always)]
    pub(super) fn number(&mut self, is_read: bool) -> Result<Number> {
        let negative = self.byte_at(self.offset) == Some(b'-');
        let start = self.offset + usize::from(negative);
        let (mut mantissa, point) = self.digits(0, start);
        let mut end = point;
        let has_point = self.byte_at(point) == Some(b'.');
        if has_point {
            (mantissa, end) = self.digits(mantissa, point + 1);
        }
        let decimals = end - point - usize::from(has_point);
        // A leading zero is how a thousands separator shows: `[1,024]` is not two numbers.
        let is_padded = point - start > 1 && self.byte_at(start) == Some(b'0');
        if is_padded || (has_point && (point == start || decimals == 0)) {
            return Err(self.unexpected("a number as JSON writes it"));
        }
        let is_plain = point > start
            && point - start + decimals <= MAX_DIGITS
            && !matches!(self.byte_at(end), Some(b'e' | b'E'));
        // A quotient of two exact floats is rounded once, and so correctly.
        if !is_plain || (has_point && mantissa > 1 << f64::MANTISSA_DIGITS) {
            return self.unusual_number(start, end, is_read);
        }
        self.offset = end;
        Ok(if has_point || (negative && mantissa == 0) {
            let size = Number::Signed(mantissa).rounded() / POWERS[decimals];
            Number::Float(f64::from_bits(size.to_bits() | u64::from(negative) << 63))
        } else {
            Number::Signed(if negative { -mantissa } else { mantissa })
        })
    }

    #[inline]
    fn digits(&self, mut value: i64, mut offset: usize) -> (i64, usize) {
        while let Some(digit @ b'0'..=b'9') = self.byte_at(offset) {
            value = value.wrapping_mul(10).wrapping_add((digit - b'0').into());
            offset += 1;
        }
        (value, offset)
    }

    /// `start` is behind the sign, and `end` behind the digits that have been seen.
    fn unusual_number(&mut self, start: usize, mut end: usize, is_read: bool) -> Result<Number> {
        let rest = &self.text[start..];
        let mut words = ["NaN", "Infinity"].into_iter();
        if let Some(word) = words.find(|word| rest.starts_with(word)) {
            end = start + word.len();
        } else if matches!(self.byte_at(end), Some(b'e' | b'E')) {
            let sign = matches!(self.byte_at(end + 1), Some(b'+' | b'-'));
            end = self.digits(0, end + 1 + usize::from(sign)).1;
        }
        let text = &self.text[self.offset..end];
        let float = || text.parse().map(Number::Float).ok();
        let number = if text.contains('.') {
            float()
        } else {
            let signed = text.parse().map(Number::Signed).ok();
            signed
                .or_else(|| text.parse().map(Number::Unsigned).ok())
                .or_else(float)
        };
        let number = number.ok_or_else(|| self.unexpected("a value"))?;
        if is_read && number.rounded().is_infinite() && !text.ends_with("Infinity") {
            let text = shortened(text);
            return Err(Problem::new(format!("{text} is too large for any float")));
        }
        self.offset = end;
        Ok(number)
    }
}

/// The integer that text such as `211.0` or `2.11e2` spells exactly, if it does.
#[cold]
pub(super) fn exact_integer(text: &str) -> Option<i128> {
    let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let fraction = fraction.trim_end_matches('0');
    let digits: i128 = format!("{whole}{fraction}").parse().ok()?;
    let exponent: i32 = exponent.parse().ok()?;
    let shift = exponent.checked_sub(fraction.len().try_into().ok()?)?;
    let scale = 10_i128.checked_pow(shift.unsigned_abs())?;
    if shift < 0 {
        (digits % scale == 0).then(|| digits / scale)
    } else {
        digits.checked_mul(scale)
    }
}
