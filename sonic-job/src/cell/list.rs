//! A cell that holds a list or a record, as JSON or as Python prints one.

use super::{push_scalar, push_text};
use crate::event::{Problem, Result};

const NUMPY: &str = "this is a list as NumPy prints it, with no commas, which rounds its values or \
                     leaves them out; save the column with `.map(numpy.ndarray.tolist)`";

/// Appends `cell`, which starts with a bracket, if it is one value. Tells whether it is.
pub(super) fn push(json: &mut String, cell: &str) -> Result<bool> {
    let start = json.len();
    let pushed = push_tokens(json, cell)?;
    if !pushed {
        json.truncate(start);
    }
    Ok(pushed)
}

/// The parser of JSON checks the grammar. Here it is enough that the value ends with the cell.
fn push_tokens(json: &mut String, mut rest: &str) -> Result<bool> {
    let (mut depth, mut follows_value) = (0_usize, false);
    while let Some(first) = rest.chars().next() {
        let is_separator = matches!(first, ',' | ':');
        let is_closing = matches!(first, ']' | ')' | '}');
        if (follows_value && !is_separator && !is_closing) || starts_numpy_form(rest) {
            return Err(Problem::new(NUMPY));
        }
        let mark = match first {
            '(' => '[',
            ')' => ']',
            other => other,
        };
        let is_opening = matches!(mark, '[' | '{');
        let after = if is_opening || is_closing || is_separator {
            json.push(mark);
            Some(&rest[1..])
        } else if matches!(first, '"' | '\'') {
            push_string(json, &rest[1..], first)
        } else {
            push_word(json, rest)
        };
        let Some(after) = after else { break };
        rest = after.trim_start();
        depth = depth + usize::from(is_opening) - usize::from(is_closing);
        follows_value = !is_opening && !is_separator;
        if depth == 0 {
            return Ok(rest.is_empty());
        }
    }
    Ok(false)
}

fn starts_numpy_form(text: &str) -> bool {
    text.starts_with("...") || text.starts_with("array(")
}

/// Appends the number or the like at the start of `text`, and gives what follows it.
fn push_word<'a>(json: &mut String, text: &'a str) -> Option<&'a str> {
    let ends_word = |c: char| c.is_whitespace() || ",:[](){}".contains(c);
    let (mut word, mut rest) = text.split_at(text.find(ends_word)?);
    // `list(array)` has elements such as `np.float32(1.5)` and `np.True_`.
    if let Some(name) = word.strip_prefix("np.") {
        (word, rest) = match rest.strip_prefix('(') {
            Some(argument) => argument.split_once(')')?,
            None => (name.trim_end_matches('_'), rest),
        };
    }
    // A leading zero is how a thousands separator shows: `[1,024]` is not two numbers.
    let is_padded = matches!(word.as_bytes(), [b'0', b'0'..=b'9', ..]);
    (!is_padded && push_scalar(json, word)).then_some(rest)
}

/// Appends the string whose opening `quote` comes before `text`, and gives what follows it.
fn push_string<'a>(json: &mut String, text: &'a str, quote: char) -> Option<&'a str> {
    let (mut chars, mut units) = (text.chars(), Vec::new());
    // JSON escapes a character beyond 16 bits in two halves, so the text is gathered as UTF-16.
    while let Some(mut c) = chars.next() {
        if c == quote {
            push_text(json, &String::from_utf16(&units).ok()?);
            return Some(chars.as_str());
        }
        if c == '\\' {
            let escape = chars.next()?;
            let mut code = |digits| {
                let (code, rest) = chars.as_str().split_at_checked(digits)?;
                chars = rest.chars();
                u32::from_str_radix(code, 16).ok()
            };
            c = match escape {
                'u' => {
                    units.push(code(4)?.try_into().ok()?);
                    continue;
                }
                'x' => char::from_u32(code(2)?)?,
                'U' => char::from_u32(code(8)?)?,
                'b' => '\u{8}',
                'f' => '\u{c}',
                'n' => '\n',
                'r' => '\r',
                't' => '\t',
                '\\' | '\'' | '"' | '/' => escape,
                _ => return None,
            };
        }
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    None
}
