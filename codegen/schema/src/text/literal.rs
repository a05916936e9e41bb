//! The values of number and string tokens.

/// The value of a decimal, octal (`010`) or hexadecimal token. One too large saturates, which
/// puts it outside the range of every field.
pub(super) fn integer(token: &str) -> Option<i128> {
    let (digits, radix) = match token.as_bytes() {
        [b'0', b'x' | b'X', ..] => (&token[2..], 16),
        [b'0', _, ..] => (token, 8),
        _ => (token, 10),
    };
    let is_valid = !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    is_valid.then(|| i128::from_str_radix(digits, radix).unwrap_or(i128::MAX))
}

/// The value of a token such as `2`, `.5`, `1e-3f` or `inf`. Only decimal ones are floats.
pub(super) fn float(token: &str) -> Option<f64> {
    match token.as_bytes() {
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9' | b'.', ..] => token.strip_suffix(['f', 'F']).unwrap_or(token).parse().ok(),
        // Rust knows the same words as protobuf: inf, infinity and nan, in any case.
        _ => token.parse().ok(),
    }
}

/// Appends the bytes of a string token, or gives its first bad escape.
pub(super) fn unescape<'a>(token: &'a str, bytes: &mut Vec<u8>) -> Result<(), &'a str> {
    let mut rest = &token[1..token.len() - 1];
    while let Some(start) = rest.find(['\\', '\0']) {
        let (plain, escaped) = rest.split_at(start);
        bytes.extend(plain.bytes());
        rest = escape(escaped, bytes).ok_or_else(|| &escaped[..escaped.ceil_char_boundary(2)])?;
    }
    bytes.extend(rest.bytes());
    Ok(())
}

/// Appends what the escape at the start of `text` stands for, and gives the text after it.
fn escape<'a>(text: &'a str, bytes: &mut Vec<u8>) -> Option<&'a str> {
    let body = text.strip_prefix('\\')?;
    let (letter, after) = body.split_at_checked(1)?;
    let (value, rest) = match letter.as_bytes()[0] {
        b'a' => (0x07, after),
        b'b' => (0x08, after),
        b't' => (0x09, after),
        b'n' => (0x0a, after),
        b'v' => (0x0b, after),
        b'f' => (0x0c, after),
        b'r' => (0x0d, after),
        itself @ (b'\\' | b'?' | b'\'' | b'"') => (itself.into(), after),
        b'0'..=b'7' => digits(body, 8, 1, 3)?,
        b'x' | b'X' => digits(after, 16, 1, 2)?,
        letter @ (b'u' | b'U') => {
            let (c, rest) = code_point(after, if letter == b'u' { 4 } else { 8 })?;
            bytes.extend(c.encode_utf8(&mut [0; 4]).bytes());
            return Some(rest);
        }
        _ => return None,
    };
    // Three octal digits can pass 255, and protobuf keeps the low byte.
    bytes.push(value.to_le_bytes()[0]);
    Some(rest)
}

/// Reads a code point, which may be written as two escapes that make a surrogate pair.
fn code_point(text: &str, width: usize) -> Option<(char, &str)> {
    let (code, rest) = digits(text, 16, width, width)?;
    let next = rest
        .strip_prefix("\\u")
        .and_then(|text| digits(text, 16, 4, 4));
    let (code, rest) = match (code, next) {
        (0xd800..0xdc00, Some((low @ 0xdc00..0xe000, rest))) => {
            (0x1_0000 + ((code - 0xd800) << 10) + (low - 0xdc00), rest)
        }
        (0x20_0000.., _) => return None,
        _ => (code, rest),
    };
    let c = char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER);
    Some((c, rest))
}

fn digits(text: &str, radix: u32, min: usize, max: usize) -> Option<(u32, &str)> {
    let start = text.chars().take(max);
    let count = start.take_while(|c| c.is_digit(radix)).count();
    let (digits, rest) = text.split_at(count);
    let value = u32::from_str_radix(digits, radix).ok()?;
    (count >= min).then_some((value, rest))
}
