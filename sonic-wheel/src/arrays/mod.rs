//! numpy's arrays as a call's inputs, and its outputs as arrays.

mod elements;
mod inputs;
mod lent;
mod outputs;

use numpy::PyArrayDescr;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use sonic_client::Datatype;
use sonic_client::untyped::{Signature, TensorSpec};
use sonic_text::quoted;

pub(crate) use self::inputs::{Returns, read};
pub(crate) use self::outputs::Layout;

/// The module `_tensors.py`.
fn helpers(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = MODULE.get_or_try_init(py, || py.import("sonic._tensors").map(Bound::unbind))?;
    Ok(module.bind(py))
}

/// The dtype that holds a datatype's values. For BF16 it is float32, unless `ml_dtypes` is at hand.
fn dtype(py: Python<'_>, datatype: Datatype) -> PyResult<&Bound<'_, PyArrayDescr>> {
    static DTYPES: [PyOnceLock<Py<PyArrayDescr>>; Datatype::ALL.len()] =
        [const { PyOnceLock::new() }; _];
    let dtype = DTYPES[datatype as usize].get_or_try_init(py, || {
        let dtype = helpers(py)?.call_method1("dtype", (datatype.wire_name(),))?;
        PyResult::Ok(dtype.cast_into()?.unbind())
    })?;
    Ok(dtype.bind(py))
}

/// A tensor's type, such as `FP32 [batch, 2, -1]`.
fn type_of(signature: &Signature, spec: &TensorSpec) -> String {
    let batch = (signature.max_batch_size > 0).then(|| "batch".to_owned());
    let dims = spec.dims.iter().map(i64::to_string);
    let dims: Vec<_> = batch.into_iter().chain(dims).collect();
    format!("{} [{}]", spec.datatype, dims.join(", "))
}

/// The tensors with their types, for people.
pub(crate) fn listed(signature: &Signature, specs: &[TensorSpec]) -> String {
    let described = specs.iter().map(|spec| {
        let optional = if spec.optional { " (optional)" } else { "" };
        let (name, kind) = (quoted(spec.name), type_of(signature, spec));
        format!("{name} {kind}{optional}")
    });
    described.collect::<Vec<_>>().join(", ")
}
