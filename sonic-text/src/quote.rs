//! Text from a file or a server, made safe to show and to paste.

use std::fmt::Write;
use std::path::Path;

/// The text on one line, with nothing in it that a terminal would act on.
#[must_use]
pub fn printable(text: &str) -> String {
    let mut shown = String::new();
    for c in text.chars() {
        match c {
            '"' | '\'' | '\\' => shown.push(c),
            _ => shown.extend(c.escape_debug()),
        }
    }
    shown
}

/// A name as a message shows it: [`printable`], in backticks, and not too long.
#[must_use]
pub fn quoted(text: &str) -> String {
    const MAX_CHARS: usize = 80;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("`{}…`", printable(&text[..end])),
        None => format!("`{}`", printable(text)),
    }
}

/// A path as a message shows it.
#[must_use]
pub fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}

/// A number with its noun, as in "1 model" and "2 models".
#[must_use]
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One word of a POSIX shell, on one line.
///
/// The `shlex` crate leaves line breaks and control characters as they are, which would end a
/// comment that holds the command, or act on the terminal that shows it.
#[must_use]
pub fn shell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.,:/=".contains(c);
    if !text.is_empty() && text.chars().all(is_plain) {
        text.to_owned()
    } else if text.contains(char::is_control) {
        let mut word = String::from("$'");
        for byte in text.bytes() {
            _ = write!(word, "\\x{byte:02x}");
        }
        word + "'"
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}
