//! Identifiers for free text. They are ASCII, and depend only on their own text and the language.

use heck::{ToSnakeCase, ToUpperCamelCase};

use super::target::Language;

impl Language {
    /// The name of a field or method. `noun` goes in front of one that would start with a digit,
    /// and `_` behind a reserved word or one of `taken`.
    pub(super) fn member(&self, text: &str, noun: &str, taken: &[&str]) -> String {
        let name = spell_in_ascii(text).to_snake_case();
        if name.is_empty() {
            noun.to_owned()
        } else if name.starts_with(|c: char| c.is_ascii_digit()) {
            format!("{noun}_{name}")
        } else if self.is_free(&name, taken) {
            name
        } else {
            name + "_"
        }
    }

    /// Whether a user's own choice of name can be used as it is, without a compiler's warning.
    pub(super) fn is_member(&self, name: &str, taken: &[&str]) -> bool {
        name.starts_with(|c: char| c.is_ascii_lowercase())
            && name
                .bytes()
                .all(|c| matches!(c, b'a'..=b'z' | b'0'..=b'9' | b'_'))
            && !name.contains("__")
            && self.is_free(name, taken)
    }

    fn is_free(&self, name: &str, taken: &[&str]) -> bool {
        !taken.contains(&name) && self.reserved.split(' ').all(|word| word != name)
    }
}

/// A part of a type's name, which may start with a digit.
pub(super) fn camel_case(text: &str) -> String {
    spell_in_ascii(text).to_upper_camel_case()
}

/// The start of a type's name. One that is already fit, such as `DeepMET`, is kept.
pub(super) fn prefix(text: &str) -> String {
    let starts_well = |name: &str| name.starts_with(|c: char| c.is_ascii_uppercase());
    if starts_well(text) && text.bytes().all(|c| c.is_ascii_alphanumeric()) {
        return text.to_owned();
    }
    let name = camel_case(text);
    if starts_well(&name) {
        name
    } else {
        format!("Model{name}")
    }
}

/// Writes each letter that is not ASCII as a word such as `u394`. Punctuation only separates
/// words, unless there is nothing else.
fn spell_in_ascii(text: &str) -> String {
    let has_words = text.chars().any(char::is_alphanumeric);
    let spell = |c: char| match c {
        _ if c.is_ascii_alphanumeric() => c.to_string(),
        _ if c.is_alphanumeric() || !has_words => format!(" u{:x} ", u32::from(c)),
        _ => " ".to_owned(),
    };
    text.chars().map(spell).collect()
}
