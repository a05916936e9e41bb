//! Checks a call's names and shapes, and puts its arrays into a batch.

use numpy::{PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sonic_client::untyped::{InputBatch, Model, Signature, TensorSpec};
use sonic_text::{closest, quoted};

use super::elements::{self, Refusal};
use super::lent::Lent;
use super::{Layout, helpers, listed, type_of};
use crate::errors::{bad_input, raise};

type Array<'py> = Bound<'py, PyUntypedArray>;

/// When the caller goes on, and so may change its arrays.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Returns {
    AtOnce,
    /// Large arrays then need no copy. A hedged or cancelled request may still read one afterwards,
    /// but nobody takes its reply.
    WithTheReply,
}

pub(crate) fn read(
    model: &Model,
    given: &Bound<'_, PyDict>,
    returns: Returns,
) -> PyResult<(InputBatch, Layout)> {
    let (py, signature) = (given.py(), model.signature());
    let arrays = by_name(signature, given)?;
    let entries = count_entries(py, signature, &arrays)?;

    let mut batch = model.inputs();
    let mut cursor = batch.push_stack(entries.unwrap_or(1));
    for (spec, array) in signature.inputs.iter().zip(&arrays) {
        let Some(array) = array else {
            cursor.skip();
            continue;
        };
        let dims = array.shape()[usize::from(entries.is_some())..].to_vec();
        if returns == Returns::WithTheReply
            && let Some(lent) = Lent::of(array, spec.datatype)?
        {
            cursor.lend(&dims, lent).map_err(|error| raise(py, error))?;
            continue;
        }
        match elements::encode(array, spec.datatype, |bytes| cursor.set(&dims, bytes)) {
            Ok(copied) => copied.map_err(|error| raise(py, error))?,
            Err(Refusal::Unfit(problem)) => return Err(unfit(py, signature, spec, &problem)),
            Err(Refusal::Raised(error)) => return Err(error),
        }
    }
    Ok((batch, Layout::new(model, entries.is_some())))
}

fn unfit(py: Python<'_>, signature: &Signature, spec: &TensorSpec, problem: &str) -> PyErr {
    let (input, model) = (quoted(spec.name), quoted(signature.name));
    let kind = type_of(signature, spec);
    let message = format!("input {input} of model {model} is {kind}, but {problem}");
    bad_input(py, message)
}

/// The array of each input, in the signature's order.
fn by_name<'py>(
    signature: &Signature,
    given: &Bound<'py, PyDict>,
) -> PyResult<Vec<Option<Array<'py>>>> {
    let (py, specs) = (given.py(), signature.inputs);
    let wrong = |problem: String| {
        let (model, inputs) = (quoted(signature.name), listed(signature, specs));
        bad_input(py, format!("model {model} {problem} It takes {inputs}"))
    };
    let mut arrays = vec![None; specs.len()];
    for (key, value) in given {
        let name = key.str()?;
        let name = name.to_cow()?;
        let Some(index) = specs.iter().position(|spec| spec.name == name) else {
            let meant = closest(&name, specs.iter().map(|spec| spec.name));
            let hint = meant.map_or(".".into(), |name| {
                format!("; did you mean {}?", quoted(name))
            });
            return Err(wrong(format!("has no input {}{hint}", quoted(&name))));
        };
        if value.is_exact_instance_of::<PyUntypedArray>() {
            arrays[index] = Some(value.cast_into()?);
        } else if !value.is_none() {
            let array = helpers(py)?.call_method1("as_array", (value,))?;
            let masked = |_| {
                unfit(
                    py,
                    signature,
                    &specs[index],
                    "some of its values are missing",
                )
            };
            arrays[index] = Some(array.cast_into().map_err(masked)?);
        }
    }
    let mut inputs = specs.iter().zip(&arrays);
    match inputs.find(|(spec, array)| array.is_none() && !spec.optional) {
        Some((spec, _)) => Err(wrong(format!("needs the input {}.", quoted(spec.name)))),
        None => Ok(arrays),
    }
}

/// The length of the batch axis, on which all arrays agree, or `None` if they have none.
fn count_entries(
    py: Python<'_>,
    signature: &Signature,
    arrays: &[Option<Array<'_>>],
) -> PyResult<Option<usize>> {
    let mut first = None;
    for (spec, array) in signature.inputs.iter().zip(arrays) {
        let Some(shape) = array.as_ref().map(PyUntypedArrayMethods::shape) else {
            continue;
        };
        let (entries, dims) = match shape.split_first() {
            Some((&entries, dims)) if signature.max_batch_size > 0 && fits(spec, dims) => {
                (Some(entries), dims)
            }
            _ => (None, shape),
        };
        let (other, expected) = *first.get_or_insert((spec.name, entries));
        let problem = if !fits(spec, dims) {
            format!("the array's shape is {shape:?}")
        } else if entries != expected {
            let has = |entries: Option<usize>| {
                entries.map_or("no batch axis".into(), |len| format!("a batch of {len}"))
            };
            let (own, expected, other) = (has(entries), has(expected), quoted(other));
            format!("the array has {own}, while that of {other} has {expected}")
        } else {
            continue;
        };
        return Err(unfit(py, signature, spec, &problem));
    }
    Ok(first.and_then(|(_, entries)| entries))
}

fn fits(spec: &TensorSpec, dims: &[usize]) -> bool {
    let agree =
        |(&own, &size): (&i64, &usize)| usize::try_from(own).map_or(true, |own| own == size);
    dims.len() == spec.dims.len() && spec.dims.iter().zip(dims).all(agree)
}
