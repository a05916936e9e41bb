//! Settles the model once for all the tasks of a job that is spread over many processes.

use std::ffi::OsString;
use std::path::Path;

use super::Hosted;
use crate::Setup;
use crate::flags::Flags;
use sonic_client::with_sources;
use sonic_client::{BoxError, Cores};

impl Hosted {
    /// Finds the first server for the job of `args`, which were given in `folder`. The text that it
    /// gives has [`run_file`](Self::run_file) use only servers that agree with that one.
    ///
    /// # Errors
    ///
    /// What the job would have printed as its error.
    pub fn settle(&self, args: Vec<OsString>, folder: &Path) -> Result<String, String> {
        let settle = || -> Result<_, BoxError> {
            let job = self.job(args);
            let mut flags = Flags::of(&job)?;
            flags.start_paths_at(folder);
            let settings = flags.settings(&job)?;
            let setup = Setup::new(job, &settings, &Cores::all())?;
            let model = pollster::block_on(setup.client.untyped_model(self.signature))?;
            Ok(serde_json::to_string(&model.settled().first())?)
        };
        settle().map_err(|error| with_sources(&*error))
    }
}
