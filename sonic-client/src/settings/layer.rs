//! What one file or flag says, as a tree in which every key and value knows where it was written.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use super::secret::without_tokens;
use crate::{Error, Result};

/// A larger file is a model or events, named by mistake.
const MAX_FILE_MIB: u32 = 4;

/// The top-level items of one file or flag, to be laid over a `SettingsFile`.
#[derive(Default)]
pub struct Layer(pub Vec<Item>);

impl Layer {
    /// Reads a TOML file.
    pub fn read(path: &Path) -> Result<Self> {
        let text = sonic_text::read_file(path, MAX_FILE_MIB).map_err(|error| {
            let path = path.display();
            Error::Settings(format!("cannot read the settings file {path}: {error}"))
        })?;
        Self::parse(path, &text)
    }

    /// Reads TOML as if it were the file at `path`.
    pub fn parse(path: &Path, text: &str) -> Result<Self> {
        let text = sonic_text::unmarked(text);
        let file = Arc::new((path.to_owned(), text.to_owned()));
        let locate = |offset| WrittenAt::File(Arc::clone(&file), offset);
        // The parser's own rendering quotes the line, which may hold a secret.
        let table = DeTable::parse(text).map_err(|error| {
            let place = locate(error.span().map_or(0, |span| span.start));
            place.error(format_args!("this is not TOML: {}", error.message()))
        })?;
        let mut items = Vec::new();
        for item in convert_table(table.into_inner(), &locate)? {
            match item.key.as_str() {
                // CMSSW keeps these keys in a group of that name.
                "Client" | "client" => items.extend_from_slice(item.table()?),
                _ => items.push(item),
            }
        }
        Ok(Self(items))
    }

    /// Reads `KEY=VALUE`. The key may have dots, and a value that is not TOML is text.
    ///
    /// `flag` is what messages call the assignment, and a relative path in it starts at `folder`.
    pub fn assignment(flag: &str, folder: &Path, assignment: &str) -> Result<Self> {
        // In `KEY: VALUE`, the first `=` may be the one that ends a token.
        let has_colon = |path: &str| path.split('"').step_by(2).any(|bare| bare.contains(": "));
        let (path, text) = (assignment.split_once('='))
            .map(|(path, text)| (path.trim(), text.trim()))
            .filter(|(path, _)| !has_colon(path))
            .ok_or_else(|| WrittenAt::flag(flag).error("expected KEY=VALUE"))?;
        let place = WrittenAt::Flag(format!("{flag} {}", without_tokens(path)), folder.into());
        let mut quoted = false;
        let mut keys: Vec<_> = path
            .split(|letter| {
                quoted ^= letter == '"';
                letter == '.' && !quoted
            })
            .map(|key| key.trim_matches('"'))
            .collect();
        let last = keys.pop().unwrap_or_default();
        let value = match DeValue::parse(text) {
            Ok(value) => convert(last, &place, value, &|_| place.clone())?,
            Err(_) => Item::new(last, Value::Text(text.to_owned()), &place),
        };
        let nest = |inner, key| Item::new(key, Value::Table(vec![inner]), &place);
        Ok(Self(vec![keys.into_iter().rfold(value, nest)]))
    }

    /// Sets `key` from a flag of its own, which was given once for each of `values`.
    #[must_use]
    pub fn flag(flag: &str, key: &str, values: &[String]) -> Self {
        let item = |value| Item::new(key, value, &WrittenAt::flag(flag));
        let text = |text: &String| item(Value::Text(text.clone()));
        let texts = values.iter().map(text).collect();
        match values {
            [] | [_] => Self(texts),
            _ => Self(vec![item(Value::List(texts))]),
        }
    }
}

/// A value with its key. The elements of a list have the list's key.
#[derive(Clone)]
pub struct Item {
    /// The last part of a dotted key.
    pub key: String,
    /// What the key is set to.
    pub value: Value,
    pub(super) key_place: WrittenAt,
    pub(super) place: WrittenAt,
}

/// One of TOML's kinds of value.
#[derive(Clone)]
#[expect(missing_docs, reason = "the names are TOML's")]
pub enum Value {
    Text(String),
    Integer(i128),
    Float(f64),
    Bool(bool),
    List(Vec<Item>),
    /// The items are in the order of the text.
    Table(Vec<Item>),
}

impl Item {
    pub(super) fn new(key: &str, value: Value, place: &WrittenAt) -> Self {
        Self {
            key: key.to_owned(),
            value,
            key_place: place.clone(),
            place: place.clone(),
        }
    }

    /// Whether a flag or an argument gave the item. Unlike a file, those are for one run only.
    #[must_use]
    pub fn is_from_flag(&self) -> bool {
        matches!(self.place, WrittenAt::Flag(..))
    }

    /// Lays `over` on top of this item: tables are merged, and all else is replaced.
    pub(super) fn merge(&mut self, over: &Self) {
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

/// Where a key or a value was written.
#[derive(Clone)]
pub(super) enum WrittenAt {
    /// A file's path and text, and an offset. Only a message needs the line, and counting lines
    /// for every value would take quadratic time.
    File(Arc<(PathBuf, String)>, usize),
    /// The flag without its value, which may be a secret that was put there by mistake. Then
    /// the folder in which it was given, which is empty for the current one.
    Flag(String, PathBuf),
}

impl WrittenAt {
    pub(super) fn flag(flag: &str) -> Self {
        Self::Flag(flag.to_owned(), PathBuf::new())
    }

    /// A mistyped setting can put a token anywhere, even in a key.
    pub(super) fn error(&self, problem: impl fmt::Display) -> Error {
        Error::Settings(format!("{self}: {}", without_tokens(&problem.to_string())))
    }

    /// A relative path starts at the file that holds it.
    pub(super) fn resolve(&self, relative: &str) -> PathBuf {
        match self {
            Self::File(file, _) => file.0.parent().unwrap_or(&file.0).join(relative),
            Self::Flag(_, folder) => folder.join(relative),
        }
    }
}

impl fmt::Display for WrittenAt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(file, offset) => {
                let (path, text) = &**file;
                let (line, column) = sonic_text::line_and_column(text, *offset);
                write!(f, "{}:{line}:{column}", path.display())
            }
            Self::Flag(flag, _) => f.write_str(flag),
        }
    }
}

fn convert_table(table: DeTable<'_>, locate: &dyn Fn(usize) -> WrittenAt) -> Result<Vec<Item>> {
    let mut entries: Vec<_> = table.into_iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);
    entries
        .into_iter()
        .map(|(key, value)| convert(key.get_ref(), &locate(key.span().start), value, locate))
        .collect()
}

fn convert(
    key: &str,
    key_place: &WrittenAt,
    value: Spanned<DeValue<'_>>,
    locate: &dyn Fn(usize) -> WrittenAt,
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
        DeValue::Array(elements) => {
            let element = |element| convert(key, key_place, element, locate);
            Value::List(elements.into_iter().map(element).collect::<Result<_>>()?)
        }
    };
    let item = Item::new(key, value, key_place);
    Ok(Item { place, ..item })
}
