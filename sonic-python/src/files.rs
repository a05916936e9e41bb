//! What a job leaves to Python: ROOT files and Dask.

use std::path::Path;

use pyo3::prelude::*;
use sonic_job::host::{ArrowStream, Host, Tree};

use crate::stream::{self, Export};

/// An instance of `Host` in `command.py`.
pub(crate) struct PythonHost(pub(crate) Py<PyAny>);

/// Runs Python code, whose exception becomes a message without its traceback.
fn in_python<T>(
    object: &Py<PyAny>,
    run: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>,
) -> Result<T, String> {
    Python::attach(|py| run(object.bind(py)).map_err(|error| error.value(py).to_string()))
}

impl Host for PythonHost {
    fn find(&self, url: &str) -> Result<(u64, Vec<u8>), String> {
        in_python(&self.0, |host| host.call_method1("find", (url,))?.extract())
    }

    fn open_tree(&self, file: &Path, tree: &str) -> Result<Box<dyn Tree>, String> {
        in_python(&self.0, |host| {
            let tree = host.call_method1("open_tree", (file.as_os_str(), tree))?;
            Ok(Box::new(PythonTree {
                names: tree.getattr("names")?.extract()?,
                rows: tree.getattr("rows")?.extract()?,
                tree: tree.unbind(),
            }) as Box<dyn Tree>)
        })
    }

    fn write_tree(
        &self,
        file: &Path,
        tree: &str,
        results: ArrowStream,
        kept: usize,
    ) -> Result<(), String> {
        let arguments = (file, tree, Export::new(results), kept);
        in_python(&self.0, |host| {
            host.call_method1("write_tree", arguments).map(drop)
        })
    }

    fn check_branches(&self, results: ArrowStream) -> Result<(), String> {
        in_python(&self.0, |host| {
            host.call_method1("check_branches", (Export::new(results),))
                .map(drop)
        })
    }

    fn distribute(
        &self,
        address: &str,
        inputs: Vec<(String, String)>,
        out: &Path,
        quiet: bool,
    ) -> Result<(), String> {
        let arguments = (address, inputs, out.as_os_str(), quiet);
        in_python(&self.0, |host| {
            host.call_method1("distribute", arguments).map(drop)
        })
    }
}

/// An instance of `Tree` in `trees.py`.
struct PythonTree {
    tree: Py<PyAny>,
    names: Vec<String>,
    rows: u64,
}

impl Tree for PythonTree {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn read(&self, columns: &[String], first_row: u64) -> Result<ArrowStream, String> {
        in_python(&self.tree, |tree| {
            stream::import(&tree.call_method1("read", (columns, first_row))?)
        })
    }

    fn problem(&self) -> String {
        in_python(&self.tree, |tree| tree.getattr("problem")?.extract()).unwrap_or_else(|why| why)
    }
}
