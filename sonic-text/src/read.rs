//! Turns bytes into text. Every text file is UTF-8, and no other encoding is guessed at.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

/// The advice that ends each message about bytes that are not UTF-8.
pub const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// The text that `bytes` are.
///
/// # Errors
///
/// If they are not UTF-8. The message names the line, but quotes nothing, as it may hold a secret.
pub fn decode(bytes: &[u8]) -> io::Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()].split(|&b| b == b'\n').count();
        let problem = format!("line {line} is not UTF-8; {SAVE_AS_UTF8}");
        io::Error::new(io::ErrorKind::InvalidData, problem)
    })
}

/// The text less the byte-order mark that Windows programs put at its start.
#[must_use]
pub fn unmarked(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// The line, and the column in characters, of a byte offset. Both are counted from 1.
#[must_use]
pub fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_start = before.rfind('\n').map_or(0, |newline| newline + 1);
    let line = before.matches('\n').count() + 1;
    (line, before[line_start..].chars().count() + 1)
}

/// Reads [`unmarked`] text, and stops as soon as there is more than `limit_mib` MiB of it.
///
/// # Errors
///
/// If it cannot be read, is past the limit, or is not UTF-8.
pub fn read(reader: impl Read, limit_mib: u32) -> io::Result<String> {
    let (limit, mut bytes) = (u64::from(limit_mib) << 20, Vec::new());
    if reader.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        let problem = format!("it is larger than the limit of {limit_mib} MiB");
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
    }
    Ok(unmarked(decode(&bytes)?).to_owned())
}

/// Opens a file, and [`read`]s it.
///
/// # Errors
///
/// If it cannot be opened, or as [`read`].
pub fn read_file(path: &Path, limit_mib: u32) -> io::Result<String> {
    read(File::open(path)?, limit_mib)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_dropped() {
        assert_eq!(read("\u{feff}é\r\n".as_bytes(), 1).unwrap(), "é\r\n");
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        for (bytes, line) in [(&b"a\nb\ncaf\xe9\n"[..], 3), (b"\xff\xfea\0", 1)] {
            assert_eq!(
                read(bytes, 1).unwrap_err().to_string(),
                format!("line {line} is not UTF-8; save the file as UTF-8")
            );
        }
    }

    #[test]
    fn reading_stops_at_the_limit() {
        let endless = || io::repeat(b'#');
        assert_eq!(read(endless().take(1 << 20), 1).unwrap().len(), 1 << 20);
        assert_eq!(
            read(endless(), 1).unwrap_err().to_string(),
            "it is larger than the limit of 1 MiB"
        );
    }
}
