//! Finds the models that can be served in the repository's folder.

use std::path::{Path, PathBuf};

use sonic_schema::CONFIG_FILE;

use crate::config::HOW_TO_COMPLETE;
use crate::error::Error;

/// The names of the repository's folders, in order and without the hidden ones.
fn subfolders(repository: &Path) -> Result<Vec<String>, Error> {
    let folders = sonic_repository::subfolders(repository).map_err(|e| Error::at(repository, e))?;
    let names = folders.iter().filter_map(|path| path.file_name()?.to_str());
    let visible = names.filter(|name| !name.starts_with('.'));
    Ok(visible.map(str::to_owned).collect())
}

pub(crate) fn model_names(repository: &Path) -> Result<Vec<String>, Error> {
    let mut names = subfolders(repository)?;
    names.retain(|name| repository.join(name).join(CONFIG_FILE).exists());
    if !names.is_empty() {
        Ok(names)
    } else if repository.join(CONFIG_FILE).exists() {
        let reason = "this is one model's folder; the repository is the folder that holds it";
        Err(Error::at(repository, reason))
    } else {
        let reason = format!(
            "no folder here has a {CONFIG_FILE}, so there is no model to serve. {HOW_TO_COMPLETE}"
        );
        Err(Error::at(repository, reason))
    }
}

/// Finds a model among the listed folders, so that no name can lead outside the repository.
pub(crate) fn model_folder(repository: &Path, model: &str) -> Result<PathBuf, Error> {
    if subfolders(repository)?.iter().any(|name| name == model) {
        return Ok(repository.join(model));
    }
    let names = model_names(repository)?.join(", ");
    let reason = format!("there is no model `{model}` here, only {names}");
    Err(Error::at(repository, reason))
}
