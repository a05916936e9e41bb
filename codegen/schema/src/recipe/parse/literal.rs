//! The values of numbers and of quoted text.

use super::Result;
use crate::Place;
use crate::diagnostic::quoted;
use crate::recipe::Constant;

pub(super) fn float(text: &str) -> Constant {
    let number = text.replace('_', "").parse();
    Constant::Float(number.expect("the grammar's floats are among Rust's"))
}

pub(super) fn integer(text: &str, place: &Place) -> Result<Constant> {
    let plain = text.replace('_', "").to_lowercase();
    let (digits, radix) = match plain.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => (&*plain, 10),
    };
    if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
        return Err(place.error(format!("{} is not a number", quoted(text))));
    }
    if radix == 10 && digits.starts_with('0') && !digits.trim_start_matches('0').is_empty() {
        let error = place.error("an integer cannot start with 0");
        return Err(error.help("leave the 0 out, or write `0o` for an octal number"));
    }
    let too_large = |_| place.error("this integer has more than 64 bits");
    let number = u64::from_str_radix(digits, radix).map_err(too_large)?;
    Ok(Constant::Integer(number.into()))
}

/// `quoted` still has its quotes.
pub(super) fn text(quoted: &str, place: &Place) -> Result<Constant> {
    let (mut letters, mut text) = (quoted[1..quoted.len() - 1].chars(), String::new());
    while let Some(letter) = letters.next() {
        text.push(match (letter == '\\').then(|| letters.next()).flatten() {
            None => letter,
            Some('n') => '\n',
            Some('t') => '\t',
            Some(escaped @ ('\\' | '\'' | '"')) => escaped,
            Some(_) => {
                let error = place.error("this text has an unknown escape");
                return Err(error.help(r#"the escapes are \\, \', \", \n and \t"#));
            }
        });
    }
    Ok(Constant::Text(text.into()))
}
