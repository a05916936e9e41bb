//! Joins the rustdoc JSON of a crate with that of the crates that it re-exports.
//!
//! `public-api` follows a `pub use` only within one file, and would show none of the runtime.

use std::collections::HashMap;

use serde_json::{Map, Value};

/// Each crate numbers its items from 0, and has far fewer than this.
const IDS_PER_CRATE: u64 = 1 << 24;

/// The first crate, with the items of the others in its index.
pub(crate) fn join(crates: &[Value]) -> Value {
    let numbered = || {
        (0..)
            .map(|number| number * IDS_PER_CRATE)
            .zip(crates.iter())
    };
    let mut defined = HashMap::new();
    for (offset, json) in numbered() {
        let own = summaries(json).filter(|(_, summary)| summary["crate_id"] == 0);
        defined.extend(own.map(|(id, summary)| (identity(summary), id + offset)));
    }

    let (mut index, mut paths) = (Map::new(), Map::new());
    for (offset, json) in numbered() {
        let foreign: HashMap<_, _> = summaries(json)
            .filter(|(_, summary)| summary["crate_id"] != 0)
            .filter_map(|(id, summary)| Some((id, *defined.get(&identity(summary))?)))
            .collect();
        let new_id = |id| foreign.get(&id).copied().unwrap_or(id + offset);
        for (id, summary) in summaries(json) {
            paths.insert(new_id(id).to_string(), summary.clone());
        }
        for (id, item) in by_id(&json["index"]).filter(|(id, _)| !foreign.contains_key(id)) {
            let mut item = item.clone();
            item["id"] = new_id(id).into();
            renumber(&mut item["inner"], &new_id);
            index.insert(new_id(id).to_string(), item);
        }
    }

    let mut joined = crates[0].clone();
    joined["index"] = index.into();
    joined["paths"] = paths.into();
    joined
}

fn by_id(table: &Value) -> impl Iterator<Item = (u64, &Value)> {
    let entries = table.as_object().unwrap().iter();
    entries.map(|(id, entry)| (id.parse().unwrap(), entry))
}

/// Where each item that a crate defines or mentions is defined.
fn summaries(json: &Value) -> impl Iterator<Item = (u64, &Value)> {
    by_id(&json["paths"])
}

/// What all crates agree on about an item.
fn identity(summary: &Value) -> String {
    format!("{} {}", summary["kind"], summary["path"])
}

/// Within an item's `inner`, every number is an id.
fn renumber(value: &mut Value, new_id: &impl Fn(u64) -> u64) {
    match value {
        Value::Number(id) => *id = new_id(id.as_u64().unwrap()).into(),
        Value::Array(values) => values.iter_mut().for_each(|value| renumber(value, new_id)),
        Value::Object(fields) => fields
            .values_mut()
            .for_each(|value| renumber(value, new_id)),
        _ => {}
    }
}
