//! A call's outputs as a dict of arrays. Large ones take over the buffers that the reply was put in.

use numpy::{PyArray1, PyArrayDescrMethods, PyArrayMethods, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use sonic_client::tensor::{Element, bf16};
use sonic_client::untyped::{Column, Model, OutputBatch};
use sonic_client::{Datatype, by_datatype};
use sonic_text::quoted;

use super::dtype;
use crate::errors::failure;

/// Up to this size, a copy costs less than handing a buffer over to numpy.
const COPIED_BYTES: usize = 4 << 10;

/// What the caller expects of a call's outputs.
#[derive(Clone)]
pub(crate) struct Layout {
    has_batch_axis: bool,
    /// The outputs that the settings ask for. An answer to no entries cannot show them.
    asked_for: Vec<&'static str>,
}

impl Layout {
    pub(super) fn new(model: &Model, has_batch_axis: bool) -> Self {
        let inputs = model.signature().inputs.len();
        Self {
            has_batch_axis,
            asked_for: model.tensors_in_use().skip(inputs).collect(),
        }
    }

    pub(crate) fn write(&self, py: Python<'_>, mut outputs: OutputBatch) -> PyResult<Py<PyAny>> {
        let arrays = PyDict::new(py);
        for index in 0..outputs.columns().len() {
            let column = &outputs.columns()[index];
            let name = column.spec.name;
            if outputs.has(index) || (outputs.is_empty() && self.asked_for.contains(&name)) {
                let shape = self.shape(py, column)?;
                arrays.set_item(name, array(py, &mut outputs, index, shape)?)?;
            }
        }
        Ok(arrays.into_any().unbind())
    }

    fn shape(&self, py: Python<'_>, column: &Column) -> PyResult<Vec<usize>> {
        let (spec, entries) = (column.spec, column.len());
        let mut shape = Vec::from_iter(self.has_batch_axis.then_some(entries));
        if entries == 0 || spec.stride().is_some() {
            shape.extend(spec.dims.iter().map(|&dim| dim.try_into().unwrap_or(0)));
            return Ok(shape);
        }
        let first = column.entry(0).0;
        let mut others = (1..entries).map(|entry| column.entry(entry).0);
        if let Some(other) = others.find(|&dims| dims != first) {
            let name = quoted(spec.name);
            let problem = format!(
                "the batch took several requests, which gave output {name} the shapes {first:?} \
                 and {other:?}; make calls of at most `max_batch_size` entries"
            );
            return Err(failure(py, problem));
        }
        shape.extend(first);
        Ok(shape)
    }
}

fn array<'py>(
    py: Python<'py>,
    outputs: &mut OutputBatch,
    index: usize,
    shape: Vec<usize>,
) -> PyResult<Bound<'py, PyAny>> {
    let column = &outputs.columns()[index];
    let datatype = column.spec.datatype;
    let dtype = dtype(py, datatype)?;
    let flat = match datatype {
        Datatype::Bytes => {
            let strings = outputs.strings(index).iter().flat_map(|entry| entry.iter());
            let objects = strings.map(|bytes| PyBytes::new(py, bytes).into_any().unbind());
            PyArray1::from_iter(py, objects).into_any()
        }
        Datatype::Bf16 if dtype.itemsize() == size_of::<f32>() => {
            let halves = column.bytes().as_chunks().0.iter();
            let singles = halves.map(|&bytes| bf16::from_le_bytes(bytes).to_f32());
            PyArray1::from_iter(py, singles).into_any()
        }
        _ if datatype != Datatype::Bf16 && column.bytes().len() <= COPIED_BYTES => {
            return by_datatype!(
                datatype,
                |E| PyArray1::from_slice(py, E::cast(column.bytes()))
                    .reshape(shape)
                    .map(Bound::into_any),
                unreachable!("text has an arm of its own")
            );
        }
        _ => {
            let words = PyArray1::from_vec(py, outputs.take_words(index));
            let ndarray = py.get_type::<PyUntypedArray>();
            return ndarray.call1((shape, dtype, words));
        }
    };
    flat.call_method1("reshape", (shape,))
}
