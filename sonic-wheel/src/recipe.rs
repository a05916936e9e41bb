//! A recipe's file as a producer.

use std::path::PathBuf;

use pyo3::prelude::*;
use sonic_job::host::{ClientSettings, HostError};
use sonic_python::__private::{Class, waiting};
use sonic_schema::Diagnostics;
use sonic_schema::recipe::Recipe;

use crate::errors::{bad_settings, raise};

fn mistaken(py: Python<'_>, problems: &Diagnostics) -> PyErr {
    let text = problems.to_string();
    bad_settings(py, text.strip_prefix("error: ").unwrap_or(&text).trim_end())
}

#[pyfunction]
pub(crate) fn recipe_parameters(py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
    let recipe = Recipe::read(&path).map_err(|problems| mistaken(py, &problems))?;
    Ok(recipe.parameters().map(str::to_owned).collect())
}

/// `library` is this library's file. The settings have the servers that may be asked for the model.
#[pyfunction]
pub(crate) fn recipe_producer(
    py: Python<'_>,
    path: PathBuf,
    library: PathBuf,
    config: Option<PathBuf>,
    assignments: Vec<String>,
) -> PyResult<Class> {
    let given = ClientSettings::new(path, config.as_deref(), &assignments);
    let given = given.map_err(|error| raise(py, error))?;
    let find = || sonic::hosted_recipe(&given.model, &given.settings, library);
    let found = waiting(py, |_| Ok::<_, HostError>(find()))?;
    found.map(Class).map_err(|problems| mistaken(py, &problems))
}
