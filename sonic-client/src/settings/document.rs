//! Settings as a tree, in which every key and value knows where it was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::secret::without_tokens;
use crate::{Error, Result};

/// Where a key or a value was written.
#[derive(Clone)]
pub(crate) enum Place {
    /// Only a message needs the line, and counting lines for every value would take quadratic time.
    File {
        path: Arc<Path>,
        text: Arc<str>,
        offset: usize,
    },
    /// The flag without its value, which may be a secret that was put there by mistake. Then
    /// the folder in which it was given, which is empty for the current one.
    Flag(Arc<str>, PathBuf),
}

impl Place {
    pub(crate) fn flag(flag: &str) -> Self {
        Self::Flag(flag.into(), PathBuf::new())
    }

    /// A mistyped setting can put a token anywhere, even in a key.
    pub(crate) fn error(&self, problem: impl fmt::Display) -> Error {
        Error::Settings(format!("{self}: {}", without_tokens(&problem.to_string())))
    }

    /// A relative path starts at the file that holds it.
    pub(crate) fn resolve(&self, relative: &str) -> PathBuf {
        match self {
            Self::File { path, .. } => path.parent().unwrap_or(path).join(relative),
            Self::Flag(_, folder) => folder.join(relative),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, text, offset } => {
                let (line, column) = sonic_text::line_and_column(text, *offset);
                write!(f, "{}:{line}:{column}", path.display())
            }
            Self::Flag(flag, _) => f.write_str(flag),
        }
    }
}

/// Leaves out the file's text, which may hold a secret.
impl fmt::Debug for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A value with its key. The elements of a list have the list's key.
#[derive(Clone)]
pub(crate) struct Item {
    pub(crate) key: String,
    pub(crate) key_place: Place,
    pub(crate) value: Value,
    pub(crate) place: Place,
}

#[derive(Clone)]
pub(crate) enum Value {
    Text(String),
    Integer(i128),
    Float(f64),
    Bool(bool),
    List(Vec<Item>),
    /// In the order of the text.
    Table(Vec<Item>),
}

impl Item {
    pub(crate) fn new(key: &str, value: Value, place: Place) -> Self {
        Self {
            key: key.to_owned(),
            key_place: place.clone(),
            value,
            place,
        }
    }

    /// Reads `KEY=VALUE`. The key may have dots, and a value that is not TOML is text.
    pub(crate) fn from_assignment(flag: &str, folder: &Path, assignment: &str) -> Result<Self> {
        let Some((path, text)) = assignment.split_once('=') else {
            return Err(Place::flag(flag).error("expected KEY=VALUE"));
        };
        let (path, text) = (path.trim(), text.trim());
        // In `KEY: VALUE`, the first `=` may be the one that ends a token.
        if path
            .split('"')
            .step_by(2)
            .any(|unquoted| unquoted.contains(": "))
        {
            return Err(Place::flag(flag).error("expected KEY=VALUE"));
        }
        let place = Place::Flag(
            format!("{flag} {}", without_tokens(path)).into(),
            folder.into(),
        );
        let mut quoted = false;
        let mut keys: Vec<_> = path
            .split(|letter| {
                quoted ^= letter == '"';
                letter == '.' && !quoted
            })
            .map(|key| key.trim_matches('"'))
            .collect();
        let last = keys.pop().unwrap_or_default();
        let item = match DeValue::parse(text) {
            Ok(value) => convert(last, place.clone(), value, &|_| place.clone())?,
            Err(_) => Self::new(last, Value::Text(text.to_owned()), place.clone()),
        };
        Ok(keys.into_iter().rev().fold(item, |inner, key| {
            Self::new(key, Value::Table(vec![inner]), place.clone())
        }))
    }

    /// Lays `over` on top of this: tables are merged, and all else is replaced.
    pub(crate) fn merge(&mut self, over: &Self) {
        let (Value::Table(own), Value::Table(others)) = (&mut self.value, &over.value) else {
            return self.clone_from(over);
        };
        for other in others {
            match own.iter_mut().find(|item| item.key == other.key) {
                Some(item) => item.merge(other),
                None => own.push(other.clone()),
            }
        }
    }
}

/// The top-level items of a TOML file.
pub(crate) fn parse(path: &Path, text: &str) -> Result<Vec<Item>> {
    let text = sonic_text::unmarked(text);
    let (path, shared_text) = (Arc::<Path>::from(path), Arc::<str>::from(text));
    let locate = |offset| Place::File {
        path: Arc::clone(&path),
        text: Arc::clone(&shared_text),
        offset,
    };
    // The parser's own rendering quotes the line, which may hold a secret.
    let table = DeTable::parse(text).map_err(|error| {
        let place = locate(error.span().map_or(0, |span| span.start));
        place.error(format_args!("this is not TOML: {}", error.message()))
    })?;
    convert_table(table.into_inner(), &locate)
}

fn convert_table(table: DeTable<'_>, locate: &dyn Fn(usize) -> Place) -> Result<Vec<Item>> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
        .into_iter()
        .map(|(key, value)| convert(key.get_ref(), locate(key.span().start), value, locate))
        .collect()
}

fn convert(
    key: &str,
    key_place: Place,
    value: Spanned<DeValue<'_>>,
    locate: &dyn Fn(usize) -> Place,
) -> Result<Item> {
    let place = locate(value.span().start);
    let too_large = || place.error(format_args!("`{key}` is too large"));
    let value = match value.into_inner() {
        DeValue::String(text) => Value::Text(text.into_owned()),
        DeValue::Datetime(moment) => Value::Text(moment.to_string()),
        DeValue::Boolean(on) => Value::Bool(on),
        DeValue::Integer(digits) => Value::Integer(
            i128::from_str_radix(digits.as_str(), digits.radix()).map_err(|_| too_large())?,
        ),
        DeValue::Float(digits) => Value::Float(digits.as_str().parse().map_err(|_| too_large())?),
        DeValue::Table(table) => Value::Table(convert_table(table, locate)?),
        DeValue::Array(elements) => Value::List(
            elements
                .into_iter()
                .map(|element| convert(key, key_place.clone(), element, locate))
                .collect::<Result<_>>()?,
        ),
    };
    Ok(Item {
        key: key.to_owned(),
        key_place,
        value,
        place,
    })
}
