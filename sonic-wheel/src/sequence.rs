//! One sequence of a stateful model.

use pyo3::prelude::*;
use pyo3::types::PyDict;
use sonic_client::untyped;

use crate::arrays;
use crate::responses::Responses;
use crate::slot::Slot;
use crate::task::Task;

#[pyclass(frozen)]
pub(crate) struct Sequence {
    steps: Slot<untyped::Sequence>,
    #[pyo3(get)]
    id: u64,
    #[pyo3(get)]
    is_decoupled: bool,
}

impl Sequence {
    pub(crate) fn new(steps: untyped::Sequence) -> Self {
        Self {
            id: steps.id,
            is_decoupled: steps.model.signature().decoupled,
            steps: Slot::new("sequence", steps),
        }
    }
}

#[pymethods]
impl Sequence {
    /// The caller polls a step itself, so that one whose answer it never sees loses the sequence.
    fn step(&self, inputs: &Bound<'_, PyDict>, is_last: bool) -> PyResult<Task> {
        let mut steps = self.steps.lend(inputs.py())?;
        let (batch, layout) = arrays::read(&steps.get().model, inputs, arrays::Returns::AtOnce)?;
        if is_last {
            self.close();
        }
        if self.is_decoupled {
            let opening = untyped::Sequence::step_stream(steps, batch, is_last);
            return Ok(Responses::opened_by(opening, layout));
        }
        let step = async move { steps.get().step(batch, is_last).await };
        Ok(Task::new(step, move |py, outputs| {
            layout.write(py, outputs)
        }))
    }

    fn close(&self) {
        self.steps.close();
    }
}
