//! Free text, made inert for each language that a scaffold is written in.

use std::fmt::Write;
use std::path::Path;

use crate::error::{Error, Result};

pub(super) use sonic_bindings::code;
pub(super) use sonic_text::shell_word as shell;

/// A Rust string literal.
pub(super) fn rust(text: &str) -> String {
    format!("{text:?}")
}

/// A TOML string on one line, so that it is also a key and a comment can hold it.
pub(super) fn toml(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            _ if c == '\'' || c.escape_debug().len() == 1 => quoted.push(c),
            ..='\u{FFFF}' => _ = write!(quoted, "\\u{:04X}", u32::from(c)),
            _ => _ = write!(quoted, "\\U{:08X}", u32::from(c)),
        }
    }
    quoted + "\""
}

/// A Python string literal.
pub(crate) fn python(text: &str) -> String {
    format!("\"{}\"", in_python(text))
}

/// Text for any Python string in double quotes, such as a docstring: one line of printable ASCII.
pub(crate) fn in_python(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '"' | '\\' => escaped.extend(['\\', c]),
            ' '..='~' => escaped.push(c),
            _ => _ = write!(escaped, "\\U{:08x}", u32::from(c)),
        }
    }
    escaped
}

/// Whether the text is safe as it is in a file's name.
pub(super) fn is_plain(text: &str) -> bool {
    (text.chars()).all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
}

/// The shell's command to enter a folder, whose name it must not take for an option.
pub(super) fn cd(folder: &Path) -> String {
    let folder = folder.to_string_lossy();
    let lead = if folder.starts_with('-') { "./" } else { "" };
    format!("cd {}", shell(&format!("{lead}{folder}")))
}

/// The path as text, since TOML and Rust can name no other.
pub(super) fn utf8(path: &Path) -> Result<&str> {
    path.to_str()
        .ok_or_else(|| Error::new(format!("the path {} is not UTF-8", path.display())))
}
