//! Values as the text of cells.

use std::borrow::Cow;
use std::io::{self, Write};

use crate::cell;
use crate::product::Datum;

/// Writes the lines of a table. `csv_core` knows what to quote, and how.
pub(super) struct Lines<W> {
    pub(super) out: W,
    delimiter: u8,
    rules: csv_core::Writer,
}

impl<W: Write> Lines<W> {
    pub(super) fn new(out: W, delimiter: u8) -> Self {
        let rules = csv_core::WriterBuilder::new().delimiter(delimiter).build();
        Self {
            out,
            delimiter,
            rules,
        }
    }

    pub(super) fn write(&mut self, cells: &[&Datum]) -> io::Result<()> {
        for (index, value) in cells.iter().enumerate() {
            if index > 0 {
                self.out.write_all(&[self.delimiter])?;
            }
            let text = text_of(value);
            // Readers pass over a blank line, and some over the blanks around a cell.
            let would_be_lost = text != text.trim() || (text.is_empty() && cells.len() == 1);
            // A spreadsheet may cut at another delimiter than ours, and so find a formula.
            if would_be_lost
                || text.contains([',', ';', '\t'])
                || self.rules.should_quote(text.as_bytes())
            {
                let mut quoted = vec![b'"'; 2 * text.len() + 2];
                let (.., len) =
                    csv_core::quote(text.as_bytes(), &mut quoted[1..], b'"', b'"', true);
                self.out.write_all(&quoted[..len + 2])?;
            } else {
                self.out.write_all(text.as_bytes())?;
            }
        }
        self.out.write_all(b"\n")
    }
}

fn text_of(value: &Datum) -> Cow<'_, str> {
    match value {
        Datum::Null | Datum::Skipped => "".into(),
        Datum::Text(text) if cell::is_like_formula(text) => format!("'{text}").into(),
        Datum::Text(text) => text.into(),
        _ => Cow::Owned(cell::spelling(value).unwrap_or_else(|| {
            let mut json = String::new();
            push_json(&mut json, value);
            json
        })),
    }
}

/// Appends JSON as Python writes it, in which NaN and the infinities stay apart from null.
pub(super) fn push_json(json: &mut String, value: &Datum) {
    match value {
        Datum::List(items) => push_all(json, ['[', ']'], items.iter().map(|item| (None, item))),
        Datum::Tuple(items) => {
            push_all(json, ['[', ']'], items.iter().map(|(_, item)| (None, item)));
        }
        Datum::Record(members) => {
            let given = members.iter().filter(|(_, value)| *value != Datum::Skipped);
            push_all(
                json,
                ['{', '}'],
                given.map(|(name, value)| (Some(&**name), value)),
            );
        }
        Datum::Single(_) | Datum::Double(_) => {
            json.push_str(
                &cell::spelling(value)
                    .unwrap_or_default()
                    .replace("inf", "Infinity"),
            );
        }
        _ => json.push_str(&serde_json::to_string(value).expect("a datum has a JSON form")),
    }
}

fn push_all<'a>(
    json: &mut String,
    [opening, closing]: [char; 2],
    items: impl Iterator<Item = (Option<&'a str>, &'a Datum)>,
) {
    json.push(opening);
    for (index, (name, value)) in items.enumerate() {
        json.extend((index > 0).then_some(','));
        if let Some(name) = name {
            cell::push_text(json, name);
            json.push(':');
        }
        push_json(json, value);
    }
    json.push(closing);
}
