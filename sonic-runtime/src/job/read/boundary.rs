//! Whether a bad event of a JSON text can be skipped without taking others along.
//!
//! Events are cut apart at line ends, or by counting brackets. A mistake in a value does not move a
//! cut. One in a quote or a bracket does, and a "bad event" may then be the rest of the file.

use std::iter;

/// The quotes, brackets, colons and commas of `text` that are not within strings, with what follows
/// each. A string counts by its closing quote, and one that is not closed on its line is `\n`.
fn marks(mut text: &[u8]) -> impl Iterator<Item = (u8, &[u8])> {
    iter::from_fn(move || {
        let start = text.iter().position(|byte| b"\"{}[]:,".contains(byte))?;
        let mut mark = text[start];
        text = &text[start + 1..];
        if mark == b'"' {
            let mut is_escaped = false;
            let end = text.iter().position(|&byte| {
                let ends = byte == b'\n' || (byte == b'"' && !is_escaped);
                is_escaped = byte == b'\\' && !is_escaped;
                ends
            });
            (mark, text) = end.map_or((b'\n', &[][..]), |end| (text[end], &text[end + 1..]));
        }
        Some((mark, text.trim_ascii_start()))
    })
}

/// Whether the quotes and brackets of `text` are those of one whole value.
pub(super) fn is_one_value(text: &[u8]) -> bool {
    let (mut open, mut previous) = (Vec::new(), b':');
    let is_sound = marks(text).all(|(mark, rest)| {
        let follows_colon = std::mem::replace(&mut previous, mark) == b':';
        match mark {
            // With a quote missing, what lies between two strings passes for one.
            b'"' => rest.first().is_none_or(|next| b":,]}\"".contains(next)),
            b'{' | b'[' => {
                let has_place = follows_colon || open.last() == Some(&b'[');
                open.push(mark);
                has_place
            }
            b'}' => open.pop() == Some(b'{'),
            b']' => open.pop() == Some(b'['),
            b':' => open.last() == Some(&b'{'),
            b',' => !open.is_empty(),
            _ => false,
        }
    });
    is_sound && open.is_empty() && !text.is_empty()
}

/// Whether a line has a whole event and then another, as where a line's end was lost.
pub(super) fn has_two_events(line: &[u8]) -> bool {
    let mut depth = 0_isize;
    let mut brackets = marks(line).filter(|(mark, _)| b"{}[]".contains(mark));
    let first_end = brackets.find(|(mark, _)| {
        depth += if b"{[".contains(mark) { 1 } else { -1 };
        depth == 0
    });
    first_end.is_some_and(|(_, rest)| {
        let mut rest = rest
            .iter()
            .filter(|byte| byte.is_ascii_graphic() && **byte != b',');
        rest.next() == line.first()
    })
}
