//! How the cells of CSV spell values. A cell has no type: what it is depends on who reads it.

mod list;
mod number;

use std::fmt::{Debug, Write};

use sonic_text::quoted;

use crate::event::{Problem, Result};
use crate::json::{self, MISSING};
use crate::product::Datum;

/// Appends a cell that is not meant for a text field, as the value that it looks like.
pub(crate) fn push_value(json: &mut String, cell: &str) -> Result<()> {
    let bare = cell.trim();
    if push_scalar(json, bare) || (bare.starts_with(['[', '{']) && list::push(json, bare)?) {
        return Ok(());
    }
    if number::has_separators(bare) {
        return Err(Problem::new(format!(
            "{} has a decimal comma or a thousands separator; save numbers as in 1234.5",
            quoted(bare)
        )));
    }
    push_text(json, cell);
    Ok(())
}

/// Appends a cell as a string of JSON.
pub(crate) fn push_text(json: &mut String, cell: &str) {
    _ = write!(json, "{}", serde_json::Value::from(cell));
}

/// Appends `word` if it is a number, a truth value or a null, and tells whether it is.
fn push_scalar(json: &mut String, word: &str) -> bool {
    const WORDS: [(&str, &str); 4] = [
        ("true", "true"),
        ("false", "false"),
        ("none", MISSING),
        ("null", MISSING),
    ];
    let mut known = WORDS.iter().filter(|own| word.eq_ignore_ascii_case(own.0));
    number::push(json, word) || known.next().map(|own| json.push_str(own.1)).is_some()
}

/// A cell to keep. It is text unless [`spelling`] gives the same text back, so nothing is lost.
pub(crate) fn copy(cell: &str) -> Datum {
    let value = match (cell, cell.parse::<i64>(), cell.parse::<u64>()) {
        ("", ..) => return Datum::Null,
        ("True" | "False", ..) => Some(Datum::Bool(cell == "True")),
        (_, Ok(number), _) => Some(Datum::integer(number.into())),
        (_, _, Ok(number)) => Some(Datum::integer(number.into())),
        _ => cell.parse().ok().map(Datum::Double),
    };
    let is_exact =
        |value: &Datum| value.is_finite() && spelling(value).is_some_and(|it| it == cell);
    (value.filter(is_exact)).unwrap_or_else(|| Datum::Text(cell.to_owned()))
}

/// Whether reading `cell` into the type of `value` could have given that value.
pub(crate) fn could_give(cell: &str, value: &Datum) -> bool {
    let mut text = String::new();
    match value {
        Datum::Text(own) => own == cell,
        _ if cell.is_empty() => value.is_null(),
        _ => (push_value(&mut text, cell).and_then(|()| json::parse(&text)))
            .is_ok_and(|read| value.repeats(&read)),
    }
}

/// A number or a truth value as pandas writes it.
pub(crate) fn spelling(value: &Datum) -> Option<String> {
    match value {
        Datum::Bool(on) => Some(if *on { "True" } else { "False" }.to_owned()),
        Datum::Integer(number, _) => Some(number.to_string()),
        Datum::Single(number) => Some(float(number)),
        Datum::Double(number) => Some(float(number)),
        _ => None,
    }
}

/// The fewest digits that give the float back, with an exponent as Python writes it.
fn float(number: &impl Debug) -> String {
    let text = format!("{number:?}");
    match text
        .split_once('e')
        .map(|(digits, power)| (digits, power.parse::<i16>()))
    {
        Some((digits, Ok(power))) => format!("{digits}e{power:+03}"),
        _ => text,
    }
}

/// Whether a spreadsheet could take this text for a formula. A negative number is none.
pub(crate) fn is_like_formula(text: &str) -> bool {
    let is_number = || text.ends_with(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok();
    text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '@'])
        || (text.trim_start().starts_with('-') && !is_number())
}
