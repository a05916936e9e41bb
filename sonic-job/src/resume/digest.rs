//! A few of a result's values, by which a later run tells whether it computes the same.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stamp::Fingerprint;
use crate::error::ResultChange;
use crate::product::{Datum, RESULT};

/// Digests are saved at every checkpoint, so they stay small however large a result is.
const MAX_FIELDS: usize = 256;
const MAX_VALUES: usize = 32;
const MAX_TEXT_BYTES: usize = 64;

/// A sum that cancels has the rounding errors of its terms. So a number counts as at least this
/// share of its field's [`typical`] magnitude.
const LEAST_SCALE: f64 = 0.1;

/// The values under each name, such as `jets.b`. A digest leaves out what the formats of output do
/// not agree on: the types of numbers, the nesting of lists, and whatever JSON writes as null.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Digest(BTreeMap<String, Excerpt>);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Excerpt {
    count: usize,
    /// A few of the values, spread evenly over all.
    some: Vec<Value>,
}

impl Digest {
    pub(super) fn of(product: &Datum) -> Self {
        Self::of_json(serde_json::to_value(product).unwrap_or_default())
    }

    pub(super) fn of_json(product: Value) -> Self {
        let mut fields = BTreeMap::new();
        collect("", product, &mut fields);
        let thinned = fields.into_iter().take(MAX_FIELDS).map(|(name, all)| {
            let count = all.len();
            let some = all.into_iter().step_by(count.div_ceil(MAX_VALUES));
            let some = some.map(shortened).collect();
            (name, Excerpt { count, some })
        });
        Self(thinned.collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

fn collect(name: &str, value: Value, fields: &mut BTreeMap<String, Vec<Value>>) {
    match value {
        Value::Null => {}
        Value::Array(items) => {
            for item in items {
                collect(name, item, fields);
            }
        }
        // A tuple is a list in JSON, and in Arrow a record whose names are positions.
        Value::Object(mut members)
            if (0..members.len()).all(|n| members.contains_key(&n.to_string())) =>
        {
            for position in 0..members.len() {
                collect(name, members[&position.to_string()].take(), fields);
            }
        }
        Value::Object(members) => {
            for (member, value) in members {
                // Arrow gives this name to a product that is no record.
                let path = match (name, member.as_str()) {
                    ("", RESULT) => String::new(),
                    ("", _) => member,
                    _ => format!("{name}.{member}"),
                };
                collect(&path, value, fields);
            }
        }
        plain => {
            let name = if name.is_empty() { RESULT } else { name };
            fields.entry(name.to_owned()).or_default().push(plain);
        }
    }
}

fn shortened(value: Value) -> Value {
    match value {
        Value::String(text) if text.len() > MAX_TEXT_BYTES => {
            let Fingerprint { bytes, crc32 } = Fingerprint::of(text.as_bytes());
            format!("{bytes} bytes with the checksum {crc32:08x}").into()
        }
        short => short,
    }
}

/// The lower median of the distinct magnitudes above zero. Neither an outlier sets that, nor a
/// marker such as -99999 that fills most of a field.
fn typical(mut magnitudes: Vec<f64>) -> f64 {
    magnitudes.retain(|&magnitude| magnitude > 0.0);
    magnitudes.sort_by(f64::total_cmp);
    magnitudes.dedup();
    let middle = magnitudes.len().saturating_sub(1) / 2;
    magnitudes.get(middle).copied().unwrap_or_default()
}

/// How far a float may be from the one that an earlier run computed.
pub(super) struct Tolerance {
    share: f64,
    /// The typical magnitude in each field.
    scales: BTreeMap<String, f64>,
}

impl Tolerance {
    pub(super) fn new<'a>(share: f64, earlier: impl IntoIterator<Item = &'a Digest>) -> Self {
        let mut fields = BTreeMap::<_, Vec<_>>::new();
        for (name, values) in earlier.into_iter().flat_map(|digest| &digest.0) {
            let floats = values.some.iter().filter(|value| value.is_f64());
            let field = fields.entry(name.clone()).or_default();
            field.extend(floats.filter_map(Value::as_f64).map(f64::abs));
        }
        let scales = fields.into_iter().map(|(name, all)| (name, typical(all)));
        Self {
            // JSON has only the digits that tell one `f32` from the next.
            share: share.max(f32::EPSILON.into()),
            scales: scales.collect(),
        }
    }

    /// The first thing that is not as it was.
    pub(super) fn change(&self, was: &Digest, now: &Digest) -> Option<ResultChange> {
        let none = Excerpt::default();
        was.0.keys().chain(now.0.keys()).find_map(|name| {
            let [was, now] = [was, now].map(|digest| digest.0.get(name).unwrap_or(&none));
            if was.count != now.count {
                return Some(ResultChange::Count(name.clone(), was.count, now.count));
            }
            let mut pairs = was.some.iter().zip(&now.some);
            let (was, now) = pairs.find(|(was, now)| !self.allows(name, was, now))?;
            Some(ResultChange::Value(name.clone(), was.clone(), now.clone()))
        })
    }

    fn allows(&self, name: &str, was: &Value, now: &Value) -> bool {
        match was.as_f64().zip(now.as_f64()) {
            Some((a, b)) if was.is_f64() || now.is_f64() => {
                let least = self.scales.get(name).unwrap_or(&0.0) * LEAST_SCALE;
                (a - b).abs() <= self.share * a.abs().max(b.abs()).max(least)
            }
            _ => was == now,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn difference(was: Value, now: Value) -> Option<String> {
        let [was, now] = [was, now].map(Digest::of_json);
        let change = Tolerance::new(1e-3, [&was]).change(&was, &now);
        change.map(|change| change.to_string())
    }

    #[test]
    fn rounding_and_the_format_make_no_difference() {
        for (was, now) in [
            (
                json!([100.0, 80.0, 0.0, 1e-4]),
                json!([100.05, 80.0, 0.0, -1e-4]),
            ),
            (json!({"a": 1.0, "b": null}), json!({"a": 1})),
            (
                json!({"best": [["b", 0.5]]}),
                json!({"best": [{"1": 0.5, "0": "b"}]}),
            ),
            (json!([{"x": 1}]), json!({"result": [{"x": 1}]})),
        ] {
            assert_eq!(difference(was, now), None);
        }
    }

    #[test]
    fn any_other_change_is_named() {
        let text = |last: &str| json!("a".repeat(100) + last);
        for (was, now, expected) in [
            (
                json!(100.0),
                json!(100.2),
                "`result` was 100.0 and is 100.2",
            ),
            (
                json!({"a": 1e9, "b": 0.5}),
                json!({"a": 1e9, "b": 0.6}),
                "`b` was 0.5",
            ),
            (
                json!({"a": {"id": 100_000}}),
                json!({"a": {"id": 100_001}}),
                "`a.id` was 100000",
            ),
            (
                json!([1.0, 2.0]),
                json!([1.0, null]),
                "in `result` was 2 and is 1",
            ),
            (json!([1e9, 0.2, 0.3]), json!([1e9, 0.2, 0.6]), "was 0.3"),
            (
                json!([-999.0, -999.0, -999.0, 0.02]),
                json!([-999.0, -999.0, -999.0, 0.04]),
                "was 0.02",
            ),
            (json!({}), json!({"new": true}), "in `new` was 0 and is 1"),
            (text("b"), text("c"), "was \"101 bytes"),
        ] {
            let found = difference(was, now).unwrap();
            assert!(found.contains(expected), "{found}");
        }
    }

    #[test]
    fn a_large_result_has_a_small_digest() {
        let image = Digest::of_json(json!(vec![vec![0.5; 300]; 300]));
        assert!(serde_json::to_string(&image).unwrap().len() < 200);
    }
}
