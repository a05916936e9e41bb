//! The arguments of `Model.with_options`.

use std::collections::BTreeMap;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyString};
use sonic_client::untyped::Model;
use sonic_client::{CallOptions, Parameter};
use sonic_text::quoted;

use crate::errors::bad_settings;

/// Layers of options, the earliest first.
#[pyclass(frozen)]
pub(crate) struct Options(Vec<CallOptions>);

/// One layer, with its times in seconds.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Layer<'py> {
    deadline: Option<f64>,
    priority: Option<u32>,
    request_id: Option<String>,
    queue_timeout: Option<f64>,
    parameters: BTreeMap<String, Bound<'py, PyAny>>,
    headers: BTreeMap<String, String>,
}

#[pymethods]
impl Options {
    #[new]
    fn new(py: Python<'_>, layers: Vec<Layer<'_>>) -> PyResult<Self> {
        let layers = layers.into_iter().map(|layer| layer.into_options(py));
        layers.collect::<PyResult<_>>().map(Self)
    }
}

impl Options {
    pub(crate) fn apply(options: Option<&Self>, model: Model) -> Model {
        let layers = options.into_iter().flat_map(|options| &options.0);
        layers.fold(model, |model, layer| model.with(layer.clone()))
    }
}

impl Layer<'_> {
    fn into_options(self, py: Python<'_>) -> PyResult<CallOptions> {
        let time = |name, seconds| {
            let wrong = |_| bad_settings(py, format!("`{name}` cannot be {seconds} seconds"));
            Duration::try_from_secs_f64(seconds).map_err(wrong)
        };
        let mut options = CallOptions::new();
        if let Some(seconds) = self.deadline {
            options = options.deadline(time("deadline", seconds)?);
        }
        if let Some(seconds) = self.queue_timeout {
            options = options.queue_timeout(time("queue_timeout", seconds)?);
        }
        if let Some(level) = self.priority {
            options = options.priority(level);
        }
        if let Some(id) = self.request_id {
            options = options.request_id(id);
        }
        for (name, value) in &self.parameters {
            let wrong = |_| {
                let kinds = "a bool, an integer of 64 bits, a float or text";
                bad_settings(
                    py,
                    format!("the parameter {} must be {kinds}", quoted(name)),
                )
            };
            options = options.parameter(name, parameter(value).map_err(wrong)?);
        }
        for (name, value) in &self.headers {
            options = options.header(name, value);
        }
        Ok(options)
    }
}

fn parameter(value: &Bound<'_, PyAny>) -> PyResult<Parameter> {
    Ok(if value.is_instance_of::<PyBool>() {
        value.extract::<bool>()?.into()
    } else if value.is_instance_of::<PyFloat>() {
        value.extract::<f64>()?.into()
    } else if value.is_instance_of::<PyString>() {
        value.extract::<String>()?.into()
    } else {
        value.extract::<i64>()?.into()
    })
}
