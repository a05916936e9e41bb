//! Lends a job's settings, readers and rules for numbers to commands that call a model but are no
//! job.

mod capture;
mod flags;
mod session;

use std::path::{Path, PathBuf};
use std::time::Duration;

use sonic_client::settings::PROGRAM_KEYS;
use sonic_client::untyped::Signature;
use sonic_client::{BoxError, Fallback, Result, Settings};

pub use self::capture::Capture;
pub use self::flags::ServerFlags;
pub use self::session::{Interrupted, Interruption, Session};
pub use crate::compare::svg_file;
use crate::error::OutError;
pub use crate::flags::binding;
pub use crate::identity::{Argument, Arguments};
use crate::read::Location;
use crate::report::Console;
use crate::settings::JobSettings;
use crate::write::check_apart;

/// Someone is waiting for the command, so it gives up sooner than a job does.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A command's settings, before any server is asked.
pub struct Tool {
    job: JobSettings,
    config: Option<PathBuf>,
}

impl Tool {
    /// Reads the settings, and has the client's warnings printed. Of a job's own keys, a flag may
    /// set only `job_keys`.
    pub fn new(flags: &ServerFlags, job_keys: &[&str]) -> Result<Self> {
        Console::new(false);
        let job = flags.settings(Settings::new().connect_timeout(CONNECT_TIMEOUT))?;
        let is_idle = |key: &&&str| job.set_by_flag.contains(**key) && !job_keys.contains(key);
        if let Some(key) = PROGRAM_KEYS.iter().chain(&["producer"]).find(is_idle) {
            let problem = format!("`{key}` applies to nothing, since this command is no job");
            return Err(job.client().invalid(key, &problem));
        }
        let config = flags.config.clone();
        Ok(Self { job, config })
    }

    /// The settings of the command's client.
    pub fn settings(&self) -> Settings {
        self.job.client()
    }

    /// Sets `KEY=VALUE`, whatever a file says. A flag that sets the key is refused, for `reason`.
    pub fn impose(&mut self, assignment: &str, reason: &str) -> Result<()> {
        let (key, settings) = (assignment.split('=').next(), self.settings());
        if let Some(key) = key.filter(|key| settings.is_set_by_flag(key)) {
            let problem = format!("`{key}` applies to nothing, since {reason}");
            return Err(settings.invalid(key, &problem));
        }
        self.job.file = self.job.file.clone().set(assignment)?;
        Ok(())
    }

    /// Fails unless a picture may be written to `path`, by a command that also reads `inputs`.
    pub fn check_plot<'a>(
        &'a self,
        path: &Path,
        overwrite: bool,
        inputs: impl Iterator<Item = &'a PathBuf>,
    ) -> Result<(), BoxError> {
        let mut files: Vec<_> = self.settings().files().cloned().collect();
        files.extend(inputs.chain(&self.config).cloned());
        let read: Vec<_> = files.iter().flat_map(|path| Location::at(path)).collect();
        check_apart(&[path.to_owned()], true, &read)?;
        if path.exists() && !overwrite {
            return Err(OutError::PlotExists(path.to_owned()).into());
        }
        Ok(())
    }

    /// Finds the model on the servers of `settings`. Only if there are none does `local` run it.
    pub fn connect(
        self,
        mut settings: Settings,
        signature: &'static Signature,
        local: Option<impl Fallback>,
    ) -> Result<Session, BoxError> {
        if let Some(mut local) = local.filter(|_| settings.servers().is_empty()) {
            local.share_cores(&self.job.cores());
            settings = settings.fallback(local);
        }
        Session::open(self.job, settings, signature)
    }
}
