//! The inputs of a single call, as a command's arguments give them, and its outputs as JSON.

use sonic_client::untyped::{InputBatch, Model, OutputBatch, Signature, TensorSpec};
use sonic_client::{Error, Result};

use super::tensors::{Given, InputField, Tensors};
use super::{Results, by_datatype};
use crate::data::{Scalar, Tensor, Text};
use crate::event::Problem;
use crate::json;

/// The value of one input: an entry, or a batch of entries.
pub struct Argument(Given);

/// The values of all inputs.
pub struct Arguments(Tensors);

#[expect(clippy::missing_errors_doc, reason = "only our own program uses it")]
impl Argument {
    /// Reads nested lists, as for a field of an event.
    pub fn from_json(spec: &'static TensorSpec, text: &str) -> Result<Self> {
        let given = json::parse_seed(text, InputField(spec, None)).map_err(Error::event)?;
        (given.map(Self)).ok_or_else(|| Error::event("expected a value, found null"))
    }

    /// Converts an array of `shape`, whose `element` is asked for each index in row-major order.
    pub fn from_array<'a>(
        spec: &'static TensorSpec,
        shape: &[usize],
        element: &mut dyn FnMut(usize) -> Scalar<'a>,
    ) -> Result<Self> {
        let given = by_datatype!(
            spec.datatype,
            |E| Tensor::<E>::of_array(spec.dims, shape, element)
                .map(|tensor| Given::new(tensor, |to, (dims, flat)| to.set(dims, flat))),
            Tensor::<Text>::of_array(spec.dims, shape, element)
                .map(|tensor| Given::new(tensor, |to, (dims, flat)| to.set_strings(dims, flat)))
        );
        given
            .map(Self)
            .map_err(|problem: Problem| Error::event(problem))
    }

    /// The number of entries, if the value has a batch axis.
    #[must_use]
    pub fn batch(&self) -> Option<usize> {
        self.0.is_list.then_some(self.0.len)
    }
}

#[expect(clippy::missing_errors_doc, reason = "only our own program uses it")]
impl Arguments {
    /// `given` is in the signature's order, and all must have the same number of entries.
    pub fn new(signature: &Signature, given: Vec<Option<Argument>>) -> Result<Self> {
        let given = given.into_iter().map(|own| Some(own?.0)).collect();
        Tensors::new(signature.inputs, given).map(Self)
    }

    /// A batch of the entries.
    pub fn to_batch(&self, model: &Model) -> Result<InputBatch> {
        let mut inputs = model.inputs();
        self.0.push_to(&mut inputs)?;
        Ok(inputs)
    }

    /// The outputs by name, with a batch axis if the arguments have one.
    pub fn to_json(&self, model: &Model, outputs: &OutputBatch) -> Result<String> {
        let results = Results::new(model.signature(), &[]).asked_of(model);
        let is_list = self.0.batch.is_list() || outputs.len() != 1;
        let result = results.of(outputs, 0..outputs.len(), is_list, |_| false)?;
        if !result.is_finite() {
            tracing::warn!("an output has NaN or infinity, which is written as null");
        }
        serde_json::to_string(&result).map_err(Error::event)
    }
}
