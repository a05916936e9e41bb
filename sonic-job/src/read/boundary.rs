//! Whether a bad event of a JSON text can be skipped without taking others along.
//!
//! Events are cut apart at line ends, or by counting brackets. A mistake in a value does not move a
//! cut. One in a quote or a bracket does, and a "bad event" may then be the rest of the file.
//! Where a stretch of the file was lost, it may be what is left of several events.

use std::collections::HashSet;
use std::iter;

use serde::de::IgnoredAny;

use crate::json;

/// Whether a `text` that is no event may be more or less than one.
///
/// `is_line` tells that `text` was cut at a line's end, and `is_event` tries another text.
pub(super) fn may_hold_others(text: &[u8], is_line: bool, is_event: impl Fn(&str) -> bool) -> bool {
    let has_wrong_ends = if is_line {
        has_two_events(text) || ends_with_another(text, is_event)
    } else {
        !is_one_value(text)
    };
    // A crash leaves zeros in the place of the blocks that were not written.
    has_wrong_ends || text.contains(&0) || repeats_a_key(text)
}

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
fn is_one_value(text: &[u8]) -> bool {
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
fn has_two_events(line: &[u8]) -> bool {
    let mut depth = 0_isize;
    let mut brackets = marks(line).filter(|(mark, _)| b"{}[]".contains(mark));
    let first_end = brackets.find(|(mark, _)| {
        depth += if b"{[".contains(mark) { 1 } else { -1 };
        depth == 0
    });
    first_end.is_some_and(|(_, rest)| {
        let is_token = |byte: &&u8| byte.is_ascii_graphic() && **byte != b',';
        rest.iter().find(is_token) == line.first()
    })
}

/// Whether a line was cut short, and the next event was written straight after it.
///
/// A line that is only cut short may end with a whole value too, but that is unlike an event.
fn ends_with_another(line: &[u8], is_event: impl Fn(&str) -> bool) -> bool {
    let Some((before, last)) = start_of_last_value(line).map(|start| line.split_at(start)) else {
        return false;
    };
    let first_key = (line.iter().position(|&byte| byte == b':')).map(|colon| &line[..=colon]);
    let starts_alike = first_key.is_some_and(|key| last.starts_with(key));
    before.iter().any(|byte| b"\"{}[]".contains(byte))
        && json::text(last).is_ok_and(|last| {
            is_event(last) || (starts_alike && json::parse::<IgnoredAny>(last).is_ok())
        })
}

/// Where the line's last bracket was opened, counting from the end, since a cut may be in a string.
fn start_of_last_value(line: &[u8]) -> Option<usize> {
    let (mut depth, mut in_string) = (0_isize, false);
    (0..line.len()).rev().find(|&at| {
        match line[at] {
            b'"' => {
                let backslashes = line[..at].iter().rev().take_while(|&&byte| byte == b'\\');
                in_string ^= backslashes.count() % 2 == 0;
            }
            b'}' | b']' if !in_string => depth += 1,
            b'{' | b'[' if !in_string => depth -= 1,
            _ => {}
        }
        depth <= 0
    })
}

/// Whether the outermost object has a key twice, as where the braces between two events were lost.
fn repeats_a_key(text: &[u8]) -> bool {
    let (mut keys, mut depth) = (HashSet::new(), 0_isize);
    marks(text).any(|(mark, rest)| {
        depth += isize::from(b"{[".contains(&mark)) - isize::from(b"}]".contains(&mark));
        let is_key = mark == b'"' && depth == 1 && rest.starts_with(b":");
        let mut strings = text[..text.len() - rest.len()].rsplit(|&byte| byte == b'"');
        is_key && !keys.insert(strings.nth(1))
    })
}
