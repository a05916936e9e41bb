//! A model that a server has been found for.

use std::mem::ManuallyDrop;

use parking_lot::Mutex;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use sonic_client::untyped::{Model, OutputBatch, Signature};
use sonic_client::{Client, Result};
use sonic_text::quoted;

use crate::arrays::{self, Layout, Returns};
use crate::errors::failure;
use crate::options::Options;
use crate::responses::Responses;
use crate::sequence::Sequence;
use crate::task::{self, Task};

/// Only `close` frees the client: in the child of a fork, a drop would wait for threads that do not
/// exist.
#[pyclass(frozen)]
pub(crate) struct Connection(ManuallyDrop<Mutex<Option<(Client, Model)>>>);

impl Connection {
    pub(crate) async fn open(client: Client, signature: &'static Signature) -> Result<Self> {
        let model = client.untyped_model(signature).await?;
        Ok(Self(ManuallyDrop::new(Mutex::new(Some((client, model))))))
    }

    fn handles(&self, py: Python<'_>) -> PyResult<(Client, Model)> {
        let handles = self.0.lock().clone();
        handles.ok_or_else(|| failure(py, "the model is closed"))
    }

    /// The handles, if `way` is the way to call this kind of model.
    fn handles_for(
        &self,
        py: Python<'_>,
        way: Way,
        options: Option<&Options>,
    ) -> PyResult<(Client, Model)> {
        let (client, model) = self.handles(py)?;
        let signature = model.signature();
        let (right, advice) = match (signature.sequence, signature.decoupled) {
            (Some(_), _) => (Way::Sequence, "takes sequences: use `sequence()`"),
            (None, true) => (Way::Stream, "is decoupled: use `stream(...)`"),
            (None, false) => (Way::Call, "answers each request once: call it"),
        };
        if way != right {
            let name = quoted(signature.name);
            return Err(PyTypeError::new_err(format!("model {name} {advice}")));
        }
        Ok((client, Options::apply(options, model)))
    }

    fn plain_call(
        &self,
        inputs: &Bound<'_, PyDict>,
        options: Option<&Options>,
        returns: Returns,
    ) -> PyResult<(impl Future<Output = Result<OutputBatch>> + use<>, Layout)> {
        let (client, model) = self.handles_for(inputs.py(), Way::Call, options)?;
        let (batch, layout) = arrays::read(&model, inputs, returns)?;
        // On the client's thread, a call wakes its caller only once.
        let call = Box::pin(async move { model.infer(batch, None).await });
        Ok((async move { client.run(call).await }, layout))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Call,
    Stream,
    Sequence,
}

#[pymethods]
impl Connection {
    fn call(&self, inputs: &Bound<'_, PyDict>, options: Option<&Options>) -> PyResult<Py<PyAny>> {
        let (call, layout) = self.plain_call(inputs, options, Returns::WithTheReply)?;
        layout.write(inputs.py(), task::wait(inputs.py(), call)?)
    }

    fn call_async(&self, inputs: &Bound<'_, PyDict>, options: Option<&Options>) -> PyResult<Task> {
        let (call, layout) = self.plain_call(inputs, options, Returns::AtOnce)?;
        Ok(Task::new(call, move |py, outputs| {
            layout.write(py, outputs)
        }))
    }

    fn stream(&self, inputs: &Bound<'_, PyDict>, options: Option<&Options>) -> PyResult<Task> {
        let (_, model) = self.handles_for(inputs.py(), Way::Stream, options)?;
        let (batch, layout) = arrays::read(&model, inputs, Returns::AtOnce)?;
        let opening = async move { model.infer_stream(batch).await };
        Ok(Responses::opened_by(opening, layout))
    }

    fn sequence(&self, py: Python<'_>, options: Option<&Options>) -> PyResult<Sequence> {
        let (_, model) = self.handles_for(py, Way::Sequence, options)?;
        Ok(Sequence::new(model.sequence()))
    }

    fn version(&self, py: Python<'_>) -> PyResult<Option<String>> {
        Ok(self.handles(py)?.1.version())
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| {
            let handles = self.0.lock().take();
            if let Some((client, _model)) = handles {
                client.close_blocking();
            }
        });
    }
}
