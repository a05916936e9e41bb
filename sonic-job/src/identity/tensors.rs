//! Reads an event that holds the tensors of a signature that is known only at run time.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use sonic_client::Result;
use sonic_client::untyped::{EntryCursor, InputBatch, TensorSpec};

use super::names::Position;
use super::{by_datatype, fit};
use crate::data::{Batch, Tensor, Text, Value};

/// Reads an event as a struct with a field for each input would.
#[derive(Clone, Copy)]
pub(super) struct InputNames {
    pub(super) specs: &'static [TensorSpec],
    pub(super) names: &'static [&'static str],
    /// Whether the fields are lists of entries, if a schema tells.
    pub(super) are_lists: Option<bool>,
}

/// One event's inputs, in the signature's order.
pub(crate) struct Tensors {
    given: Vec<Option<Given>>,
    pub(super) batch: Batch,
}

/// The entries that an event gives for one input.
pub(super) struct Given {
    pub(super) len: usize,
    pub(super) is_list: bool,
    #[expect(clippy::type_complexity, reason = "an alias would only hide it")]
    set: Box<dyn Fn(usize, &mut EntryCursor<'_>) -> Result<()> + Send>,
}

impl Tensors {
    /// Fails unless all that are `given` have the same number of entries.
    pub(super) fn new(specs: &[TensorSpec], given: Vec<Option<Given>>) -> Result<Self> {
        let mut batch = Batch::new();
        for (spec, given) in specs.iter().zip(&given) {
            if let Some(given) = given {
                batch = batch.add(spec.name, given.len, given.is_list)?;
            }
        }
        Ok(Self { given, batch })
    }

    /// Appends all the entries or none, and tells how many.
    pub(super) fn push_to(&self, inputs: &mut InputBatch) -> Result<usize> {
        let before = inputs.len();
        for index in self.batch.indices() {
            let mut entry = inputs.push();
            for given in &self.given {
                let Some(given) = given else {
                    entry.skip();
                    continue;
                };
                if let Err(error) = (given.set)(index, &mut entry) {
                    inputs.truncate(before);
                    return Err(error);
                }
            }
        }
        Ok(inputs.len() - before)
    }
}

impl<'de> DeserializeSeed<'de> for InputNames {
    type Value = Tensors;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Tensors, D::Error> {
        deserializer.deserialize_struct("Event", self.names, self)
    }
}

impl<'de> Visitor<'de> for InputNames {
    type Value = Tensors;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object with a field for each input")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Tensors, A::Error> {
        let mut fields: Vec<_> = self.specs.iter().map(|_| None).collect();
        let mut others = Vec::new();
        while let Some(position) = map.next_key_seed(Position(self.names))? {
            let Ok(index) = position.map_err(|other| others.push(other)) else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            let given = map.next_value_seed(InputField(&self.specs[index], self.are_lists))?;
            if fields[index].replace(given).is_some() {
                return Err(de::Error::duplicate_field(self.names[index]));
            }
        }
        let given: Vec<_> = fields.into_iter().map(Option::flatten).collect();
        // A missing input comes first, since a probe asks for it with entries of any number.
        let mut inputs = self.specs.iter().zip(&given);
        if let Some((spec, _)) = inputs.find(|(spec, given)| given.is_none() && !spec.optional) {
            // A probe has no other fields, and needs serde's own error.
            return Err(if others.is_empty() {
                de::Error::missing_field(spec.name)
            } else {
                de::Error::custom(fit::missing("input", spec, &others))
            });
        }
        Tensors::new(self.specs, given).map_err(de::Error::custom)
    }
}

/// Reads the field of one input, which may be null if the input is optional.
#[derive(Clone, Copy)]
pub(super) struct InputField(pub(super) &'static TensorSpec, pub(super) Option<bool>);

impl<'de> DeserializeSeed<'de> for InputField {
    type Value = Option<Given>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.0.optional {
            deserializer.deserialize_option(self)
        } else {
            self.visit_some(deserializer)
        }
    }
}

impl<'de> Visitor<'de> for InputField {
    type Value = Option<Given>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a tensor or null")
    }

    fn visit_none<E>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, field: D) -> Result<Self::Value, D::Error> {
        let given = by_datatype!(
            self.0.datatype,
            |E| Given::read::<E, D>(self, field, |to, (dims, flat)| to.set(dims, flat)),
            Given::read::<Text, D>(self, field, |to, (dims, flat)| to.set_strings(dims, flat))
        );
        given.map(Some)
    }
}

/// Copies the dimensions and the elements of one entry to its input.
type Setter<V> = fn(&mut EntryCursor<'_>, (&[usize], &[V])) -> Result<()>;

impl Given {
    pub(super) fn new<V: Value>(tensor: Tensor<V>, set: Setter<V>) -> Self {
        Self {
            len: tensor.len(),
            is_list: tensor.is_list,
            set: Box::new(move |index, to| set(to, tensor.entry(index))),
        }
    }

    fn read<'de, V: Value, D: Deserializer<'de>>(
        InputField(spec, is_list): InputField,
        field: D,
        set: Setter<V>,
    ) -> Result<Self, D::Error> {
        Ok(Self::new(Tensor::read(spec.dims, is_list, field)?, set))
    }
}
