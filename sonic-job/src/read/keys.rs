//! Partition keys: in the layout of Hive and Spark, a folder `year=2018` gives its files a column.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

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

/// Gives each source the keys in its path. A key has one kind for all of them, and for the other
/// partitions of their tables, so that a job over some of the files agrees with one over all.
pub(super) fn add_to(sources: &mut [Source]) {
    let (mut kinds, mut tables) = (BTreeMap::new(), BTreeSet::new());
    let mut note = |key: &Key| {
        let kind = kinds.entry(key.name.clone()).or_insert(key.kind);
        *kind = key.kind.max(*kind);
    };
    for source in sources.iter_mut() {
        source.keys = in_path(&source.path);
        source.keys.iter().for_each(&mut note);
        tables.extend(table_of(&source.path));
    }
    for (table, depth) in tables {
        let walk = WalkDir::new(table).min_depth(1).max_depth(depth);
        let entries = walk.follow_links(true).into_iter();
        let partitions = entries
            .filter_entry(|own| own.file_type().is_dir() && key_of(own.file_name()).is_some());
        for key in partitions
            .flatten()
            .filter_map(|own| key_of(own.file_name()))
        {
            note(&key);
        }
    }
    for key in sources.iter_mut().flat_map(|source| &mut source.keys) {
        key.kind = kinds[&key.name];
    }
}

/// The folder above a file's innermost partitions, and how many levels of them there are.
fn table_of(file: &Path) -> Option<(PathBuf, usize)> {
    let is_partition = |folder: &&Path| folder.file_name().and_then(key_of).is_some();
    let folders = file
        .ancestors()
        .skip(1)
        .skip_while(|own| !is_partition(own));
    let partitions: Vec<_> = folders.take_while(is_partition).collect();
    let table = Path::new(".").join(partitions.last()?.parent()?);
    Some((table, partitions.len()))
}

/// Of two folders with one key, the inner counts.
pub(super) fn in_path(path: &Path) -> Vec<Key> {
    let path = url::shown(path);
    let mut keys = Vec::<Key>::new();
    for key in Path::new(&*path).iter().rev().skip(1).filter_map(key_of) {
        if keys.iter().all(|inner| inner.name != key.name) {
            keys.push(key);
        }
    }
    keys
}

fn key_of(folder: &OsStr) -> Option<Key> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (name, text) = folder.to_str()?.split_once('=')?;
    let (name, text) = (decoded(name), (text != NULL).then(|| decoded(text)));
    let kind = text.as_deref().map_or(KeyKind::Integer, kind_of);
    Some(Key { name, text, kind })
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
