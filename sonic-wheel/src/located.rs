//! A model whose interface is known, with checked settings.

use std::path::PathBuf;

use pyo3::prelude::*;
use sonic::model::{self, Choices};
use sonic_client::untyped::{Signature, TensorSpec};
use sonic_client::{Client, Fallback, Settings};
use sonic_job::host::ClientSettings;
use sonic_python::__private::Class;
use sonic_text::{quoted, suggest};

use crate::arrays;
use crate::connection::Connection;
use crate::errors::{bad_settings, raise};
use crate::task;

#[pyclass(frozen)]
pub(crate) struct Located {
    found: model::Located,
    signature: &'static Signature,
    given: ClientSettings,
}

/// The arguments of `sonic.Model` that are no settings.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Keywords {
    max_batch_size: Option<i32>,
    preprocess: Option<PathBuf>,
    no_preprocess: bool,
    no_labels: bool,
}

/// A tensor's name, datatype, shape and whether it is optional.
type Described = (&'static str, &'static str, Vec<i64>, bool);

#[pymethods]
impl Located {
    #[new]
    fn new(
        py: Python<'_>,
        model: PathBuf,
        keywords: Keywords,
        config: Option<PathBuf>,
        assignments: Vec<String>,
    ) -> PyResult<Self> {
        let given = ClientSettings::new(model, config.as_deref(), &assignments);
        let given = given.map_err(|error| raise(py, error))?;
        let choices = Choices {
            max_batch_size: keywords.max_batch_size,
            preprocess: keywords.preprocess,
            no_preprocess: keywords.no_preprocess,
            no_labels: keywords.no_labels,
            ..Choices::default()
        };
        let (model, settings) = (given.model.clone(), given.settings.clone());
        let find = move || model::Located::find(&model, &settings, &choices);
        let found = task::wait_for_thread(py, find)?;
        let found = found.map_err(|problems| {
            let text = problems.to_string();
            bad_settings(py, text.strip_prefix("error: ").unwrap_or(&text).trim_end())
        })?;
        let mut interface = found.model.interface();
        // A stream's responses often leave outputs out, and its config cannot say so.
        for output in &mut interface.outputs {
            output.optional |= interface.decoupled;
        }
        let located = Self {
            found,
            signature: Signature::of(interface),
            given,
        };
        located.refuse_unused_settings(py)?;
        Ok(located)
    }

    #[getter]
    fn name(&self) -> &str {
        self.signature.name
    }

    #[getter]
    fn max_batch_size(&self) -> usize {
        self.signature.max_batch_size
    }

    #[getter]
    fn inputs(&self) -> Vec<Described> {
        describe(self.signature.inputs)
    }

    #[getter]
    fn outputs(&self) -> Vec<Described> {
        describe(self.signature.outputs)
    }

    fn __str__(&self) -> String {
        let [inputs, outputs] = [self.signature.inputs, self.signature.outputs]
            .map(|specs| arrays::listed(self.signature, specs));
        format!("{inputs} -> {outputs}")
    }

    /// The model as a producer, for events. `library` is this library's file.
    fn producer(&self, library: PathBuf) -> Class {
        Class(sonic::hosted(&self.found, library))
    }

    /// Makes a client, and finds a server.
    fn connect(&self, py: Python<'_>) -> PyResult<Connection> {
        let client = Client::new(self.settings()).map_err(|error| raise(py, error))?;
        task::wait(py, Connection::open(client, self.signature))
    }
}

impl Located {
    fn settings(&self) -> Settings {
        let settings = self.given.settings.clone();
        let Some(mut server) = self.found.local_server() else {
            return settings;
        };
        server.share_cores(&self.given.cores);
        settings.fallback(server)
    }

    /// A file may have settings for other programs, but an argument is for this model.
    fn refuse_unused_settings(&self, py: Python<'_>) -> PyResult<()> {
        let (settings, name) = (self.settings(), self.signature.name);
        let is_unused =
            |table: &&str| *table != name && settings.is_set_by_flag(&format!("model.{table}"));
        if let Some(table) = settings.model_tables().find(is_unused) {
            let (hint, table) = (suggest(table, [name]), quoted(table));
            let problem = format!("the argument model: {table} is another model; {hint}");
            return Err(bad_settings(py, problem));
        }
        (settings.refuse_idle_flags(false)).map_err(|error| raise(py, error))
    }
}

fn describe(specs: &[TensorSpec]) -> Vec<Described> {
    let described = |spec: &TensorSpec| {
        let datatype = spec.datatype.wire_name();
        (spec.name, datatype, spec.dims.to_vec(), spec.optional)
    };
    specs.iter().map(described).collect()
}
