//! The files that the flags name.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Flags, OwnSettings};
use crate::Job;
use crate::read::{self, Location, ReadError, RootAccess, Source, is_for_each_input};
use crate::settings::JobSettings;

const DEFAULT_TREE: &str = "Events";

/// One input of a job on a cluster.
#[derive(Serialize, Deserialize)]
pub(crate) struct FileTask {
    pub(crate) source: Source,
    pub(crate) out: PathBuf,
    /// Some of the job's first inputs.
    pub(crate) whole_job: Vec<Source>,
    /// Whether the task ends once it knows that its output can be resumed, and writes nothing.
    pub(crate) only_checks: bool,
}

impl Flags {
    /// The inputs in order, each with its friends.
    pub(crate) fn sources(&self, root: &RootAccess) -> Result<Vec<Source>, ReadError> {
        let mut sources = read::sources(&self.events, self.files_from.as_deref())?;
        read::befriend(&mut sources, &self.friend, root)?;
        Ok(sources)
    }

    pub(crate) fn tree(&self) -> &str {
        self.tree.as_deref().unwrap_or(DEFAULT_TREE)
    }

    pub(crate) fn skips_bad_files(&self) -> bool {
        self.on_file_error.as_deref() == Some("skip")
    }

    /// `--out`, if it has `{}`.
    pub(crate) fn name_of_each(&self) -> Option<&Path> {
        self.out.as_deref().filter(|out| is_for_each_input(out))
    }

    pub(crate) fn has_output_for_each(&self) -> bool {
        self.dask.is_some() || self.name_of_each().is_some()
    }

    /// The files that are read beside the events.
    pub(crate) fn other_inputs(&self, job: &Job, settings: &JobSettings) -> Vec<Location> {
        let mut files: Vec<_> = settings.client().files().cloned().collect();
        files.extend(self.files_from.iter().chain(&self.config).cloned());
        if let OwnSettings::File(path) = &self.own {
            files.push(path.clone());
        }
        files.extend(job.recipe.iter().map(|(path, _)| path.clone()));
        if let Some(model) = &job.local_model {
            files.extend(model.files.iter().cloned().chain(model.weights.all_files()));
        }
        files.iter().flat_map(|path| Location::at(path)).collect()
    }

    /// The paths and URLs beside the events, which an error may quote.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let read = [&self.files_from, &self.config, &self.models];
        let written = [&self.out, &self.rejects, &self.compare.plot];
        let paths = read.into_iter().chain(written).filter_map(Option::as_deref);
        let paths = paths.chain(self.model.iter().map(|flags| &*flags.model));
        paths.chain(self.dask.as_deref().map(Path::new))
    }
}
