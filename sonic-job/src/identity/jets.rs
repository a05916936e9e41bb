//! Reads an event that holds the named features of jets.
//!
//! It has a field for each feature, with one jet's values or a list of jets. Or, as for a scaffold,
//! it has `jets`: a list of records of the features.

use std::{fmt, iter};

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::names::Position;
use crate::data::{Batch, Tensor};

pub(super) const JETS: &str = "jets";

/// The shape of one jet's values of a feature.
pub(super) const SHAPE: &[i64] = &[-1];

/// The jets of one event.
pub(crate) struct Jets {
    /// For each jet, each feature's values.
    pub(super) values: Vec<Vec<Vec<f32>>>,
    pub(super) is_list: bool,
}

/// Reads an event.
#[derive(Clone, Copy)]
pub(super) struct FeatureNames {
    /// The features, and then `jets`.
    pub(super) fields: &'static [&'static str],
    pub(super) features: &'static [&'static str],
    /// Whether a feature's column is a list of jets, if a schema tells.
    pub(super) are_lists: Option<bool>,
}

/// Reads one feature's column.
#[derive(Clone, Copy)]
struct Values(Option<bool>);

/// Reads `jets`.
struct JetList(&'static [&'static str]);

/// Reads one record of `jets`.
struct Jet(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for FeatureNames {
    type Value = Jets;

    fn deserialize<D: Deserializer<'de>>(self, event: D) -> Result<Jets, D::Error> {
        event.deserialize_struct("Event", self.fields, self)
    }
}

impl<'de> Visitor<'de> for FeatureNames {
    type Value = Jets;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "an object with `{JETS}`, or with a field for each feature"
        )
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Jets, A::Error> {
        let (mut columns, mut jets) = (vec![None; self.features.len()], None);
        while let Some(position) = map.next_key_seed(Position(self.fields))? {
            let Ok(index) = position else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            let is_repeated = match columns.get_mut(index) {
                Some(own) => own
                    .replace(map.next_value_seed(Values(self.are_lists))?)
                    .is_some(),
                None => jets
                    .replace(map.next_value_seed(JetList(self.features))?)
                    .is_some(),
            };
            if is_repeated {
                return Err(de::Error::duplicate_field(self.fields[index]));
            }
        }
        if let Some(values) = jets {
            return Ok(Jets {
                values,
                is_list: true,
            });
        }
        let (columns, mut batch) = (all_given(columns, self.features)?, Batch::new());
        for (name, column) in self.features.iter().zip(&columns) {
            let added = batch.add(name, column.len(), column.is_list);
            batch = added.map_err(de::Error::custom)?;
        }
        let jet = |jet| {
            columns
                .iter()
                .map(|own| own.entry(jet).1.to_vec())
                .collect()
        };
        Ok(Jets {
            values: batch.indices().map(jet).collect(),
            is_list: batch.is_list(),
        })
    }
}

fn all_given<T, E: de::Error>(fields: Vec<Option<T>>, names: &[&'static str]) -> Result<Vec<T>, E> {
    let given =
        |(field, name): (Option<T>, &&'static str)| field.ok_or_else(|| E::missing_field(name));
    fields.into_iter().zip(names).map(given).collect()
}

impl<'de> DeserializeSeed<'de> for Values {
    type Value = Tensor<f32>;

    fn deserialize<D: Deserializer<'de>>(self, field: D) -> Result<Self::Value, D::Error> {
        Tensor::read(SHAPE, self.0, field)
    }
}

impl<'de> DeserializeSeed<'de> for JetList {
    type Value = Vec<Vec<Vec<f32>>>;

    fn deserialize<D: Deserializer<'de>>(self, list: D) -> Result<Self::Value, D::Error> {
        list.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for JetList {
    type Value = Vec<Vec<Vec<f32>>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of jets")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        iter::from_fn(|| list.next_element_seed(Jet(self.0)).transpose()).collect()
    }
}

impl<'de> DeserializeSeed<'de> for Jet {
    type Value = Vec<Vec<f32>>;

    fn deserialize<D: Deserializer<'de>>(self, jet: D) -> Result<Self::Value, D::Error> {
        jet.deserialize_struct("Jet", self.0, self)
    }
}

impl<'de> Visitor<'de> for Jet {
    type Value = Vec<Vec<f32>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a list for each feature")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut features = vec![None; self.0.len()];
        while let Some(position) = map.next_key_seed(Position(self.0))? {
            let Ok(index) = position else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            if features[index].replace(map.next_value()?).is_some() {
                return Err(de::Error::duplicate_field(self.0[index]));
            }
        }
        all_given(features, self.0)
    }
}
