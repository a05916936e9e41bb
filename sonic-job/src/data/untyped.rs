//! Events and results that hold the tensors of a signature that is known only at run time.

use std::fmt;

use half::{bf16, f16};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use sonic_client::untyped::{Column, EntryCursor, InputBatch, OutputBatch, Signature, TensorSpec};
use sonic_client::{Datatype, Error, Result};

use super::nesting::Tensor;
use super::{Batch, Text, Value};
use crate::product::Datum;

/// Evaluates `$plain` with `$E` as the Rust type of a datatype, or else `$text`.
macro_rules! by_datatype {
    ($datatype:expr, |$E:ident| $plain:expr, $text:expr) => {
        by_datatype!($datatype, $E, $plain, $text; Bool bool, Uint8 u8, Uint16 u16, Uint32 u32,
            Uint64 u64, Int8 i8, Int16 i16, Int32 i32, Int64 i64, Fp16 f16, Bf16 bf16, Fp32 f32, Fp64 f64)
    };
    ($datatype:expr, $E:ident, $plain:expr, $text:expr; $($variant:ident $type:ty),*) => {
        match $datatype {
            $(Datatype::$variant => {
                type $E = $type;
                $plain
            })*
            _ => $text,
        }
    };
}

/// Reads an event as a struct with a field for each input would.
#[derive(Clone, Copy)]
pub(crate) struct InputNames {
    specs: &'static [TensorSpec],
    names: &'static [&'static str],
}

impl InputNames {
    pub(crate) fn of(signature: &Signature) -> Self {
        let specs = signature.inputs;
        // Serde wants a struct's fields for good.
        let names: &[_] = Box::leak(specs.iter().map(|spec| spec.name).collect());
        Self { specs, names }
    }
}

/// One event's inputs, in the signature's order.
pub(crate) struct Tensors {
    given: Vec<Option<Given>>,
    batch: Batch,
}

/// The entries that an event gives for one input.
struct Given {
    len: usize,
    is_list: bool,
    #[expect(clippy::type_complexity, reason = "an alias would only hide it")]
    set: Box<dyn Fn(usize, &mut EntryCursor<'_>) -> Result<()> + Send>,
}

impl Tensors {
    pub(crate) fn push_to(&self, inputs: &mut InputBatch) -> Result<()> {
        for index in self.batch.indices() {
            let mut entry = inputs.push();
            for given in &self.given {
                match given {
                    Some(given) => (given.set)(index, &mut entry)?,
                    None => entry.skip(),
                }
            }
        }
        Ok(())
    }

    /// A record of the outputs by name, with null for one that the reply does not have.
    pub(crate) fn result(&self, outputs: &OutputBatch) -> Result<Datum> {
        let batch = self.batch;
        let mut members = Vec::new();
        for (index, &Column { spec, .. }) in outputs.columns().iter().enumerate() {
            let value = if outputs.has(index) || outputs.is_empty() {
                by_datatype!(
                    spec.datatype,
                    |E| Datum::of(&batch.output(outputs.shaped::<[E]>(index)).shaped_as(spec)),
                    Datum::of(&batch.output(outputs.strings(index)))
                )
            } else {
                Ok(Datum::Null)
            };
            members.push((spec.name.into(), value.map_err(Error::event)?));
        }
        Ok(Datum::Record(members))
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
        while let Some(key) = map.next_key::<String>()? {
            let Some(index) = self.names.iter().position(|name| *name == key) else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            let given = map.next_value_seed(InputField(&self.specs[index]))?;
            if fields[index].replace(given).is_some() {
                return Err(de::Error::duplicate_field(self.names[index]));
            }
        }
        let given: Vec<_> = fields.into_iter().map(Option::flatten).collect();
        // A missing input comes first, since a probe asks for it with entries of any number.
        let mut inputs = self.specs.iter().zip(&given);
        if let Some((spec, _)) = inputs.find(|(spec, given)| given.is_none() && !spec.optional) {
            return Err(de::Error::missing_field(spec.name));
        }
        let mut batch = Batch::new();
        for (name, given) in self.names.iter().zip(&given) {
            if let Some(given) = given {
                let added = batch.add(name, given.len, given.is_list);
                batch = added.map_err(de::Error::custom)?;
            }
        }
        Ok(Tensors { given, batch })
    }
}

/// Reads the field of one input, which may be null if the input is optional.
struct InputField(&'static TensorSpec);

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
        let TensorSpec { datatype, dims, .. } = *self.0;
        let given = by_datatype!(
            datatype,
            |E| Given::read::<E, D>(dims, field, |to, (dims, flat)| to.set(dims, flat)),
            Given::read::<Text, D>(dims, field, |to, (dims, flat)| to.set_strings(dims, flat))
        );
        given.map(Some)
    }
}

/// Copies the dimensions and the elements of one entry to its input.
type Setter<V> = fn(&mut EntryCursor<'_>, (&[usize], &[V])) -> Result<()>;

impl Given {
    fn read<'de, V: Value, D: Deserializer<'de>>(
        shape: &[i64],
        field: D,
        set: Setter<V>,
    ) -> Result<Self, D::Error> {
        let tensor = Tensor::read(shape, field)?;
        Ok(Self {
            len: tensor.len(),
            is_list: tensor.is_list,
            set: Box::new(move |index, to| set(to, tensor.entry(index))),
        })
    }
}
