//! Reads an item as the kind of value that its key takes.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use sonic_text::{closest, suggest};

use super::{Item, Secret, Server, Value};
use crate::{Error, Result};

const TIME_UNITS: &[(&str, f64)] = &[
    ("us", 1e-6),
    ("µs", 1e-6),
    ("ms", 1e-3),
    ("s", 1.0),
    ("m", 60.0),
    ("min", 60.0),
    ("h", 3600.0),
];

const SIZE_UNITS: &[(&str, usize)] = &[
    ("", 1),
    ("B", 1),
    ("kB", 1_000),
    ("MB", 1_000_000),
    ("GB", 1_000_000_000),
    ("KiB", 1 << 10),
    ("MiB", 1 << 20),
    ("GiB", 1 << 30),
];

impl Item {
    /// The error for a value that is not `what`. Text is not repeated, since it may be a secret
    /// under the wrong key.
    pub fn expected(&self, what: impl fmt::Display) -> Error {
        match &self.value {
            Value::Text(_) => self.error(format_args!("must be {what}")),
            value => self.error(format_args!("must be {what}, not {value}")),
        }
    }

    /// An error at the value's place, for a sentence whose subject is the key.
    fn error(&self, problem: impl fmt::Display) -> Error {
        self.place.error(format_args!("`{}` {problem}", self.key))
    }

    /// Reads `true` or `false`.
    pub fn bool(&self) -> Result<bool> {
        match self.value {
            Value::Bool(on) => Ok(on),
            _ => Err(self.expected("true or false")),
        }
    }

    /// Reads text. A name such as `2` need not be quoted.
    pub fn text(&self) -> Result<String> {
        match &self.value {
            Value::Text(text) => Ok(text.clone()),
            Value::Integer(number) => Ok(number.to_string()),
            _ => Err(self.expected("text in quotes")),
        }
    }

    /// CMSSW writes empty text for a setting that is not set.
    pub(super) fn optional_text(&self) -> Result<Option<String>> {
        Ok(Some(self.text()?).filter(|text| !text.is_empty()))
    }

    /// Reads a path, which starts where the item was written. Empty text is none.
    pub fn path(&self) -> Result<Option<PathBuf>> {
        let text = self.optional_text()?;
        if text.iter().any(|text| text.contains("-----BEGIN")) {
            return Err(self.error("takes a file's path, not its contents"));
        }
        Ok(text.map(|text| self.place.resolve(&text)))
    }

    /// Reads a whole number from `least` to `most`.
    pub fn integer<T: TryFrom<i128>>(&self, least: i128, most: i128) -> Result<T> {
        match self.value {
            Value::Integer(number) if (least..=most).contains(&number) => number.try_into().ok(),
            _ => None,
        }
        .ok_or_else(|| self.expected(format_args!("a whole number from {least} to {most}")))
    }

    pub(super) fn version(&self) -> Result<String> {
        let is_version = |text: &String| !text.contains(char::is_control);
        (self.text().ok().filter(is_version)).ok_or_else(|| {
            self.expected(
                "a version such as 1 or \"v0.1\", \"latest\", or \"\" for the server's choice",
            )
        })
    }

    /// A bare number counts in units of `unit` seconds.
    pub(super) fn duration_in(&self, unit: f64) -> Result<Duration> {
        let seconds = match self.value {
            Value::Float(number) => Some(number * unit),
            _ => self.text().ok().and_then(|text| {
                let bare = text.parse().ok().map(|number| (number, unit));
                let (number, unit) = bare.or_else(|| with_unit::<f64, _>(&text, TIME_UNITS))?;
                Some(number * unit)
            }),
        };
        // Longer times would overflow the clock that they are added to.
        seconds
            .filter(|&seconds| seconds <= f64::from(u32::MAX))
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
            .ok_or_else(|| self.expected("a time such as 30, \"250ms\", \"10s\" or \"5min\""))
    }

    pub(super) fn duration(&self) -> Result<Duration> {
        self.duration_in(1.0)
    }

    pub(super) fn size(&self) -> Result<usize> {
        let text = self.text().unwrap_or_default();
        with_unit::<usize, _>(&text, SIZE_UNITS)
            .and_then(|(number, unit)| number.checked_mul(unit))
            .filter(|&bytes| bytes > 0)
            .ok_or_else(|| self.expected("a size such as 4096, \"500kB\" or \"64MiB\""))
    }

    /// Reads one of `choices`. Case, `_` and `-` make no difference, as in `PseudoAsync`.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let plain = |text: &str| text.replace(['_', '-'], "").to_lowercase();
        let text = self.text().ok();
        let wanted = text.as_deref().map(plain);
        if let Some((_, choice)) = choices.iter().find(|(name, _)| Some(plain(name)) == wanted) {
            return Ok(*choice);
        }
        let names = choices.iter().map(|(name, _)| *name);
        let names = names.filter(|name| !name.is_empty());
        let hint = suggest(&text.unwrap_or_default(), names);
        Err(self.error(format_args!("has no such value; {hint}")))
    }

    /// The elements of a list. A single value is a list of one.
    #[must_use]
    pub fn list(&self) -> &[Self] {
        match &self.value {
            Value::List(elements) => elements,
            _ => std::slice::from_ref(self),
        }
    }

    /// The items of a table.
    pub fn table(&self) -> Result<&[Self]> {
        match &self.value {
            Value::Table(items) => Ok(items),
            // Not `expected`: under `headers`, the value may be a secret.
            _ => Err(self.error("must be a table")),
        }
    }

    /// A server at the address that the item gives.
    pub(super) fn server(&self) -> Result<Server> {
        let server = Server::new(self.text()?);
        match server.parsed_address() {
            Ok(_) => Ok(server),
            Err(problem) => Err(self.place.error(server.invalid(&problem))),
        }
    }

    /// No message repeats what was written, which may be the secret itself.
    pub(super) fn secret(&self) -> Result<Secret> {
        let mut meant = None;
        if let Ok([source]) = self.table()
            && let Value::Text(name) = &source.value
        {
            match source.key.as_str() {
                "file" => return Ok(Secret::File(source.place.resolve(name))),
                "env" => return Ok(Secret::Env(name.clone())),
                other => meant = closest(other, ["file", "env"]),
            }
        }
        let help = meant.map_or(String::new(), |key| format!("; did you mean `{key}`?"));
        Err(self.error(format_args!(
            "is a secret, so say where it is kept: \
             {{ file = \"PATH\" }} or {{ env = \"VARIABLE\" }}{help}"
        )))
    }
}

fn with_unit<N: std::str::FromStr, U: Copy>(text: &str, units: &[(&str, U)]) -> Option<(N, U)> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let suffix = &text[number.len()..];
    let (_, unit) = units.iter().find(|(name, _)| *name == suffix)?;
    Some((number.trim().parse().ok()?, *unit))
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "{text:?}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "{number:?}"),
            Self::Bool(on) => write!(f, "{on}"),
            Self::List(_) => f.write_str("a list"),
            Self::Table(_) => f.write_str("a table"),
        }
    }
}
