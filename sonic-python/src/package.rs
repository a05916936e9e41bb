//! The Python package that this library is part of.

use std::path::Path;
use std::sync::OnceLock;

use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::files;

/// The full name of `MODULE._sonic`, the package's Python half.
static PYTHON_HALF: OnceLock<String> = OnceLock::new();

/// Has the package's Python half give `library`, which is in `file`, a class for each of `natives`.
pub(crate) fn install(
    library: &Bound<'_, PyModule>,
    file: &Path,
    natives: Bound<'_, PyDict>,
) -> PyResult<()> {
    let py = library.py();
    let package: String = library.getattr("__package__")?.extract()?;
    let temporary = if file.with_file_name("_sonic/__init__.py").is_file() {
        None
    } else {
        Some(add_temporary_files(&py.import(&package)?)?)
    };
    py.import(PYTHON_HALF.get_or_init(|| format!("{package}._sonic")))?
        .call_method1("install", (library, natives, temporary))?;
    Ok(())
}

/// The `pyproject.toml` of 0.1.1 puts only the library in a wheel. Such a package gets a second
/// folder, with the files that it lacks.
fn add_temporary_files(package: &Bound<'_, PyModule>) -> PyResult<String> {
    let tempfile = package.py().import("tempfile")?;
    let folder: String = tempfile.call_method1("mkdtemp", ("-sonic",))?.extract()?;
    files::write_to(folder.as_ref())?;
    let search_path = package.getattr("__path__")?;
    search_path.call_method1("append", (&folder,))?;
    Ok(folder)
}

/// Imports a module of the Python half, such as `errors`.
pub(crate) fn import<'py>(py: Python<'py>, module: &str) -> PyResult<Bound<'py, PyModule>> {
    let half = PYTHON_HALF.get().expect("`install` makes every class");
    py.import(format!("{half}.{module}"))
}
