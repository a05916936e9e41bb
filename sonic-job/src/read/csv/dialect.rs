//! Tells from the first line whether a text is a table, and what parts its cells.

use std::io::{self, BufRead};

use crate::event::Field;
use crate::read::head::BYTE_ORDER_MARK;

const DELIMITERS: [u8; 3] = *b",;\t";

/// So much of a header is enough to show its delimiter.
const SAMPLE_BYTES: usize = 1 << 20;

/// Excel's way to name the delimiter, on a line above the header.
const HINT: &[u8] = b"sep=";

pub(super) struct Dialect {
    pub(super) delimiter: u8,
    /// Whether the first line only names the delimiter.
    pub(super) has_hint: bool,
}

impl Dialect {
    /// The bytes that are read go into `head`, less a byte-order mark. `usual` is the delimiter that
    /// the file's name promises.
    pub(super) fn read(
        reader: &mut impl BufRead,
        head: &mut Vec<u8>,
        usual: u8,
    ) -> io::Result<Self> {
        let (mut counts, mut in_quotes, mut has_text) = ([0_usize; 3], false, false);
        for byte in io::Read::bytes(reader).take(SAMPLE_BYTES) {
            let byte = byte?;
            head.push(byte);
            match DELIMITERS.iter().position(|own| *own == byte) {
                _ if head == BYTE_ORDER_MARK => (*head, has_text) = (Vec::new(), false),
                _ if byte == b'"' => in_quotes = !in_quotes,
                _ if in_quotes => has_text = true,
                Some(index) => counts[index] += 1,
                None if has_text && matches!(byte, b'\r' | b'\n') => break,
                None => has_text |= !byte.is_ascii_whitespace(),
            }
        }
        if let Some(delimiter) = hint(head) {
            let has_hint = true;
            return Ok(Self {
                delimiter,
                has_hint,
            });
        }
        // Names have commas and semicolons more often than tabs.
        let rank = |&(own, count): &(u8, usize)| (own == b'\t' && count > 0, count, own == usual);
        let likeliest = DELIMITERS.into_iter().zip(counts).max_by_key(rank);
        Ok(Self {
            delimiter: likeliest.map_or(usual, |(delimiter, _)| delimiter),
            has_hint: false,
        })
    }
}

fn hint(line: &[u8]) -> Option<u8> {
    let line = line.strip_prefix(b"\"").unwrap_or(line);
    let (start, rest) = line.split_at_checked(HINT.len())?;
    let (&delimiter, rest) = rest.split_first()?;
    let is_delimiter =
        delimiter == b'\t' || (delimiter.is_ascii_punctuation() && delimiter != b'"');
    let is_alone = matches!(rest.trim_ascii(), b"" | b"\"");
    (start.eq_ignore_ascii_case(HINT) && is_delimiter && is_alone).then_some(delimiter)
}

/// Whether a first `line` that is not JSON is the header of a table of such events.
pub(in crate::read) fn is_header(line: &[u8], event: &Field) -> bool {
    let columns = event.possible_columns("");
    let is_column = |cell: &[u8]| {
        let cell = String::from_utf8_lossy(cell);
        let name = cell.trim().trim_matches('"');
        columns.iter().any(|column| column == name)
    };
    let mut cells = line.split(|byte| DELIMITERS.contains(byte) || *byte == b'\r');
    hint(line).is_some() || cells.any(is_column)
}
