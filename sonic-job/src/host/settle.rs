//! Settles the model once for all the tasks of a job that is spread over many processes.

use std::ffi::OsString;
use std::path::Path;

use super::Hosted;
use crate::flags::Flags;
use crate::{Job, Setup};
use sonic_client::untyped::Settled;
use sonic_client::with_sources;
use sonic_client::{AnyModel, BoxError, Cores};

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
            Ok(serde_json::to_string(&self.producer.settle(job, &flags)?)?)
        };
        settle().map_err(|error| with_sources(&*error))
    }
}

pub(super) fn first_server<M: AnyModel>(
    job: Job,
    flags: &Flags,
) -> sonic_client::Result<Option<Settled>> {
    let settings = flags.settings(&job)?;
    let setup = Setup::new(job, &settings, &Cores::all())?;
    let model = setup.client.model_blocking::<M>()?;
    Ok(model.untyped.settled().into_iter().next())
}
