//! The responses of a decoupled model to one request.

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use pyo3::prelude::*;
use sonic_client::Result;
use sonic_client::untyped::{Flow, OutputBatch};

use crate::arrays::Layout;
use crate::slot::Slot;
use crate::task::Task;

#[pyclass(frozen)]
pub(crate) struct Responses {
    outputs: Slot<BoxStream<'static, Result<OutputBatch>>>,
    layout: Layout,
}

impl Responses {
    pub(crate) fn opened_by(
        opening: impl Future<Output = Result<Flow<'static>>> + Send + 'static,
        layout: Layout,
    ) -> Task {
        Task::new(opening, |py, flow| {
            let outputs = Slot::new("stream", flow.outputs);
            Ok(Py::new(py, Self { outputs, layout })?.into_any())
        })
    }
}

#[pymethods]
impl Responses {
    /// The next response, or None after the last. Cancelling the task loses none.
    fn next(&self, py: Python<'_>) -> PyResult<Task> {
        let (mut outputs, layout) = (self.outputs.lend(py)?, self.layout.clone());
        let next = async move {
            let next = outputs.get().try_next().await;
            if !matches!(next, Ok(Some(_))) {
                // That frees the request's place, and its sequence.
                *outputs.get() = stream::empty().boxed();
            }
            next
        };
        Ok(Task::new(next, move |py, next| match next {
            Some(outputs) => layout.write(py, outputs),
            None => Ok(py.None()),
        }))
    }

    fn close(&self) {
        self.outputs.close();
    }
}
