//! The names in a job's products, by which `--resume` notices that their type has changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::job::datum::Datum;

/// One place in the products. A list counts as its first element.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Fields {
    names: Names,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    within: BTreeMap<String, Self>,
    /// Whether this run has met it.
    #[serde(skip)]
    is_met: bool,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Names {
    #[default]
    Unseen,
    /// Empty for a plain value.
    Always(Vec<String>),
    /// A map's keys, or an enum's variants.
    Varying,
}

impl Fields {
    /// Notes a product. With `must_agree`, it fails if a place first shows other names than it had.
    pub(super) fn note(&mut self, value: &Datum, must_agree: bool) -> Result<(), String> {
        let members = match value {
            Datum::Null | Datum::Skipped => return Ok(()),
            Datum::List(items) => {
                return items
                    .first()
                    .map_or(Ok(()), |first| self.note(first, must_agree));
            }
            Datum::Record(members) | Datum::Tuple(members) => members.as_slice(),
            _ => &[],
        };
        let names = members.iter().map(|(name, _)| &**name);
        match &self.names {
            Names::Unseen => self.names = Names::Always(names.map(str::to_owned).collect()),
            Names::Always(known) if names.clone().eq(known) => {}
            Names::Always(known) if must_agree && !self.is_met => {
                let (was, now) = (known.join(", "), names.collect::<Vec<_>>().join(", "));
                return Err(format!(
                    "the product's fields have changed from [{was}] to [{now}]"
                ));
            }
            Names::Always(_) | Names::Varying => {
                self.names = Names::Varying;
                self.within.clear();
                return Ok(());
            }
        }
        self.is_met = true;
        for (name, value) in members {
            if let Some(within) = self.within.get_mut(&**name) {
                within.note(value, must_agree)?;
            } else if matches!(value, Datum::List(_) | Datum::Record(_) | Datum::Tuple(_)) {
                self.within
                    .entry(name.to_string())
                    .or_default()
                    .note(value, must_agree)?;
            }
        }
        Ok(())
    }
}
