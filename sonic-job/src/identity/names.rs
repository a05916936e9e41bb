//! Names that are known only at run time, in the forms that serde and a datum want.

use std::collections::BTreeMap;
use std::fmt;

use parking_lot::Mutex;
use serde::de::{DeserializeSeed, Deserializer, Visitor};

/// The same names for good. Equal lists share one copy, so a host that asks again does not grow.
pub(crate) fn lasting<'a>(names: impl IntoIterator<Item = &'a str>) -> &'static [&'static str] {
    static KNOWN: Mutex<BTreeMap<Vec<String>, &[&str]>> = Mutex::new(BTreeMap::new());
    let leak = |names: &Vec<String>| {
        let leaked: Vec<_> = names.iter().map(|own| &*own.clone().leak()).collect();
        &*leaked.leak()
    };
    let names = names.into_iter().map(str::to_owned).collect();
    KNOWN.lock().entry(names).or_insert_with_key(leak)
}

/// Reads a record's key as its position among these names, or else as itself.
#[derive(Clone, Copy)]
pub(super) struct Position(pub(super) &'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Position {
    type Value = Result<usize, String>;

    fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
        key.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Position {
    type Value = Result<usize, String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a field")
    }

    fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
        let position = self.0.iter().position(|name| *name == key);
        Ok(position.ok_or_else(|| key.to_owned()))
    }
}
