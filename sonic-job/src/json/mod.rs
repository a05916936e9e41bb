//! Parses one event, as people really save them.
//!
//! `serde_json` and jiter's serde support both refuse `null` for a float and `211.0` for an integer,
//! which pandas writes, and neither names the field in an error. Only jiter reads Python's `NaN`.
//! Putting this module on jiter's tokens would replace just `scanner` and `number`, and make
//! parsing a quarter slower, where parsing is most of what a job from JSON does.

mod access;
mod bound;
mod deserializer;
mod number;
mod scanner;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::iter;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;
use sonic_text::SAVE_AS_UTF8;

pub(crate) use self::bound::parse_bound;
use self::scanner::Scanner;
use crate::event::{Problem, Result, Seed, shortened};

/// A value that is missing, as Python spells it. Like a column's null, it never stands for NaN.
pub(crate) const MISSING: &str = "None";

pub(crate) fn text(bytes: &[u8]) -> Result<&str> {
    str::from_utf8(bytes).map_err(|error| {
        Problem::new(format!("the text is not UTF-8; {SAVE_AS_UTF8}")).at(error.valid_up_to())
    })
}

/// An object's key, and its value's text.
pub(crate) type RawMember<'a> = (Cow<'a, str>, &'a str);

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<T> {
    parse_seed(text, PhantomData)
}

pub(crate) fn parse_seed<T>(text: &str, seed: impl Seed<T>) -> Result<T> {
    Scanner::new(text).whole(seed)
}

/// Gives the event, and the first members of the object that `text` is, as far as they were read.
pub(crate) fn parse_with_members<T>(
    text: &str,
    seed: impl Seed<T>,
) -> (Result<T>, Vec<RawMember<'_>>) {
    let mut scanner = Scanner::new(text);
    scanner.members = Some(Vec::new());
    (scanner.whole(seed), scanner.members.unwrap_or_default())
}

/// The members of the object that `text` is, each with its value's text.
pub(crate) fn members(text: &str) -> impl Iterator<Item = Result<RawMember<'_>>> {
    let mut scanner = Scanner::new(text);
    let mut is_first = true;
    let mut next = move || {
        if std::mem::take(&mut is_first) {
            scanner.expect(b'{', "a JSON object")?;
        } else if scanner.peek() != Some(b'}') {
            scanner.expect(b',', "`,` or `}`")?;
        }
        if scanner.take(b'}') {
            return scanner.end().map(|()| None);
        }
        let key = scanner.string()?;
        scanner.expect(b':', "`:`")?;
        let value = scanner.value().map_err(|problem| problem.in_field(&key))?;
        Ok(Some((key, value)))
    };
    iter::from_fn(move || next().transpose())
}

/// The text of each element of the list that `text` is.
fn elements(text: &str) -> Result<Vec<&str>> {
    let (mut scanner, mut elements) = (Scanner::new(text), Vec::new());
    scanner.expect(b'[', "a list")?;
    while !scanner.take(b']') {
        if !elements.is_empty() {
            scanner.expect(b',', "`,` or `]`")?;
        }
        elements.push(scanner.value()?);
    }
    scanner.end().map(|()| elements)
}
