//! What `bindings` and `inspect` share when they are given a whole model repository.

use std::path::{Path, PathBuf};

use sonic_text::count;

use crate::args::ModelArgs;
use crate::console;
use crate::error::{Error, Result};

impl ModelArgs {
    /// The models' folders, if MODEL is a repository.
    pub(crate) fn repository(&self) -> Option<Vec<PathBuf>> {
        let path = self.model.as_deref().filter(|_| self.from_server.is_none());
        let path = path.filter(|path| sonic_repository::is_repository(path))?;
        sonic_repository::strays(path).for_each(|warning| console::show(&warning));
        sonic_repository::models(path).ok()
    }
}

/// Does `work` on every model, so that one's mistakes do not hide another's. `failure` ends the
/// sentence that counts the models that failed.
pub(crate) fn for_each(
    folders: &[PathBuf],
    failure: &str,
    mut work: impl FnMut(&Path) -> Result,
) -> Result {
    let mut failed = 0;
    for folder in folders {
        match work(folder) {
            Ok(()) => {}
            Err(closed @ Error::Output(_)) => return Err(closed),
            Err(problems) => {
                console::report(&problems);
                failed += 1;
            }
        }
    }
    if failed == 0 {
        return Ok(());
    }
    let models = count(folders.len(), "model");
    Err(Error::new(format!("{failed} of {models} {failure}")))
}

/// The name that Triton knows a model's folder by.
pub(crate) fn name_of(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}
