//! A host's arguments as the settings of a client of its own, for calls that are no events.

use std::path::{Path, PathBuf};

use sonic_client::settings::Layer;
use sonic_client::{Cores, Error, Result, Settings};

use crate::settings::JobSettings;

/// What a job's settings say about a client and its local fallback.
pub struct ClientSettings {
    /// The client's settings, with no fallback yet.
    pub settings: Settings,
    /// The cores that the fallback may use.
    pub cores: Cores,
    /// The model's path, which may be in the repository that `models` names, or else its name.
    pub model: PathBuf,
}

impl JobSettings {
    /// MODEL, or its folder if it is the name of a model in the repository.
    pub(super) fn model_path(&self, model: PathBuf) -> Result<PathBuf> {
        if !model.exists() {
            let listed = self.models.as_ref().map(|all| all.join(&model));
            return Ok(listed.filter(|folder| folder.is_dir()).unwrap_or(model));
        }
        if self.set_by_flag.contains("models") {
            let problem = "`models` applies to nothing, since MODEL is a path and not a name";
            return Err(Error::settings(problem));
        }
        Ok(model)
    }
}

impl ClientSettings {
    /// Reads a settings file, and then assignments such as `timeout=30`.
    ///
    /// # Errors
    ///
    /// If a key or a value is wrong.
    pub fn new(model: PathBuf, config: Option<&Path>, assignments: &[String]) -> Result<Self> {
        let mut job = JobSettings::default();
        if let Some(path) = config {
            job = job.with(&Layer::read(path)?)?;
        }
        for assignment in assignments {
            let argument = Layer::assignment("the argument", Path::new(""), assignment)?;
            job = job.with(&argument)?;
        }
        Ok(Self {
            settings: job.file.settings().stand_ins(job.stand_ins).site_server()?,
            cores: job.cores(),
            model: job.model_path(model)?,
        })
    }
}
