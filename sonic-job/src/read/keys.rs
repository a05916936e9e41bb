//! Partition keys: in the layout of Hive and Spark, a folder `year=2018` gives its files a column.

use std::collections::BTreeMap;
use std::path::Path;

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};

use super::Source;
use crate::{json, url};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Key {
    pub(crate) name: String,
    /// `None` for a null.
    pub(super) text: Option<String>,
    pub(super) kind: KeyKind,
}

/// Each kind can hold the values of those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum KeyKind {
    Integer,
    Float,
    Text,
}

/// Gives each source the keys in its path. A key has one kind for all of them.
pub(super) fn add_to(sources: &mut [Source]) {
    let mut kinds = BTreeMap::new();
    for source in sources.iter_mut() {
        source.keys = in_path(&source.path);
        for key in &source.keys {
            let kind = kinds.entry(key.name.clone()).or_insert(key.kind);
            *kind = key.kind.max(*kind);
        }
    }
    for key in sources.iter_mut().flat_map(|source| &mut source.keys) {
        key.kind = kinds[&key.name];
    }
}

/// Of two folders with one key, the inner counts.
fn in_path(path: &Path) -> Vec<Key> {
    let path = url::shown(path);
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut keys = Vec::<Key>::new();
    for folder in Path::new(&*path).iter().rev().skip(1) {
        let Some((name, text)) = folder.to_str().and_then(|own| own.split_once('=')) else {
            continue;
        };
        let (name, text) = (decoded(name), (text != NULL).then(|| decoded(text)));
        if keys.iter().all(|inner| inner.name != name) {
            let kind = text.as_deref().map_or(KeyKind::Integer, kind_of);
            keys.push(Key { name, text, kind });
        }
    }
    keys
}

fn kind_of(text: &str) -> KeyKind {
    if text.parse::<i64>().is_ok() {
        KeyKind::Integer
    } else if text.contains('.') && text.parse().is_ok_and(f64::is_finite) {
        KeyKind::Float
    } else {
        KeyKind::Text
    }
}

impl Key {
    pub(super) fn value<T: std::str::FromStr>(&self) -> Option<T> {
        self.text.as_ref()?.parse().ok()
    }

    fn json(&self) -> serde_json::Value {
        match self.kind {
            KeyKind::Integer => self.value::<i64>().into(),
            KeyKind::Float => self.value::<f64>().into(),
            KeyKind::Text => self.text.clone().into(),
        }
    }

    /// Adds the key to the object that `text` has from `start` on, unless that has such a member
    /// or is broken.
    pub(super) fn add_to_json(&self, text: &mut Vec<u8>, start: usize) {
        let (Ok(event), mut comma) = (json::text(&text[start..]), "") else {
            return;
        };
        for member in json::members(event) {
            if !member.is_ok_and(|(name, _)| name != self.name) {
                return;
            }
            comma = ",";
        }
        text.pop();
        let name = serde_json::Value::from(&*self.name);
        text.extend(format!("{comma}{name}:{}}}", self.json()).bytes());
    }

    /// The value as a cell of CSV.
    pub(super) fn cell(&self) -> String {
        match (&self.text, self.kind) {
            (Some(_), KeyKind::Integer | KeyKind::Float) => self.json().to_string(),
            (text, _) => text.clone().unwrap_or_default(),
        }
    }
}
