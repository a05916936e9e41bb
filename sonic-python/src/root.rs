//! ROOT files, which a job has uproot read and write.

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatchIterator;
use arrow_schema::Schema;
use pyo3::prelude::*;
use sonic_runtime::BoxError;
use sonic_runtime::job::host::{BatchReader, Remote, Root, Tree};

use crate::errors::in_python;
use crate::package;
use crate::stream::{self, Export};

pub(crate) struct Uproot {
    tree: String,
    /// Whether the job is `python -m MODULE`. A Dask task is only a guest in its process.
    owns_process: bool,
}

impl Uproot {
    /// The job names the tree.
    pub(crate) fn new(owns_process: bool) -> Self {
        let tree = String::new();
        Self { tree, owns_process }
    }

    /// Imports `trees.py`. If the process is the job's, this function of `tuning.py` runs first.
    fn trees<'py>(&self, py: Python<'py>, tuning: &str) -> PyResult<Bound<'py, PyModule>> {
        if self.owns_process {
            package::import(py, "tuning")?.call_method0(tuning)?;
        }
        package::import(py, "trees")
    }
}

impl Root for Uproot {
    fn for_tree(&self, name: &str) -> Arc<dyn Root> {
        let tree = name.to_owned();
        Arc::new(Self { tree, ..*self })
    }

    fn find(&self, url: &str) -> Result<Remote, BoxError> {
        in_python(|py| {
            let trees = self.trees(py, "prepare_for_urls")?;
            let (size, header) = trees.call_method1("find", (url,))?.extract()?;
            Ok(Remote { size, header })
        })
    }

    fn open(&self, file: &Path) -> Result<Box<dyn Tree>, BoxError> {
        in_python(|py| {
            let trees = self.trees(py, "import_libraries")?;
            let tree = trees.call_method1("Tree", (file.as_os_str(), &self.tree))?;
            Ok(Box::new(UprootTree {
                names: tree.getattr("names")?.extract()?,
                rows: tree.getattr("rows")?.extract()?,
                tree: tree.unbind(),
            }) as Box<dyn Tree>)
        })
    }

    fn check(&self, columns: Schema) -> Result<(), BoxError> {
        let no_rows = Export::new(Box::new(RecordBatchIterator::new([], columns.into())));
        in_python(|py| {
            let writer = package::import(py, "friend_tree")?;
            writer.call_method1("check_branches", (no_rows,)).map(drop)
        })
    }

    fn write(&self, file: &Path, results: BatchReader, kept: usize) -> Result<(), BoxError> {
        let arguments = (file, &self.tree, Export::new(results), kept);
        in_python(|py| {
            let writer = package::import(py, "friend_tree")?;
            writer.call_method1("write_tree", arguments).map(drop)
        })
    }
}

/// An instance of `Tree` in `trees.py`.
struct UprootTree {
    tree: Py<PyAny>,
    names: Vec<String>,
    rows: u64,
}

impl Tree for UprootTree {
    fn names(&self) -> &[String] {
        &self.names
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn read(&self, columns: &[String], first_row: u64) -> Result<BatchReader, BoxError> {
        let arguments = (columns, first_row);
        in_python(|py| stream::import(&self.tree.bind(py).call_method1("read", arguments)?))
    }

    fn problem(&self) -> BoxError {
        let problem = in_python(|py| self.tree.getattr(py, "problem")?.extract::<String>(py));
        problem.map_or_else(|error| error, BoxError::from)
    }
}
