//! Runs a producer's job inside a host: as a command, or as the tasks of a cluster.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use sonic_client::{BoxError, Cores};

use super::Hosted;
use crate::flags::Flags;
use crate::outcome::Stop;
use crate::read::{Location, Root};
use crate::report::Console;
use crate::{Job, Setup, run, url};

const DEFAULT_TREE: &str = "Events";

/// Gives the reader and writer of ROOT files for the tree of this name.
type RootFor = fn(String) -> Arc<dyn Root>;

impl Hosted {
    /// Runs the job as a plain program, which has no ROOT files and no cluster, and gives the exit
    /// status.
    #[must_use]
    pub fn run(&self, args: Vec<OsString>) -> u8 {
        run::command_line(self.job(args), |job, flags, console| {
            self.execute(None, job, flags, console)
        })
    }

    /// Runs the job as a program's `main` does, and gives the exit status.
    ///
    /// With `--dask`, `distribute` must have [`run_file`](Self::run_file) called. It is given
    /// the scheduler's address, each input's name with what messages may show of it, `--out` and
    /// `--quiet`.
    pub fn main(
        &self,
        root: RootFor,
        args: Vec<OsString>,
        distribute: impl FnOnce(&str, Vec<(String, String)>, &Path, bool) -> Result<(), BoxError>,
    ) -> u8 {
        let mut job = self.job(args);
        job.name = job.python_command();
        run::command_line(job, |job, flags, console| {
            let dask = flags.dask.as_ref().filter(|_| !job.only_checks);
            let Some((address, out)) = dask.zip(flags.out.as_ref()) else {
                return self.execute(Some(root), job, flags, console);
            };
            let names = |input: &PathBuf| (input.display().to_string(), url::shown(input).into());
            let distribute = || {
                // A mistake in the settings would otherwise fail every task.
                flags.settings(&job)?;
                let inputs = Location::named(&flags.events, flags.files_from.as_deref())?;
                let inputs = inputs.iter().map(names).collect();
                distribute(address, inputs, out, flags.quiet)
            };
            distribute().map_or_else(Stop::from, |()| Stop::Finished)
        })
    }

    /// Finds the first server for the job of `args`, which were given in `folder`. The text that it
    /// gives has [`run_file`](Self::run_file) use only servers that agree with that one.
    ///
    /// # Errors
    ///
    /// Whatever would have stopped the job from starting.
    pub fn settle(&self, args: Vec<OsString>, folder: &Path) -> Result<String, BoxError> {
        let mut job = self.job(args);
        let mut flags = Flags::of(&job)?;
        flags.start_paths_at(folder);
        let settings = flags.settings(&job)?;
        let program = self.program(&mut job, &flags)?;
        program.check(&settings.file)?;
        if settings.writes_entries {
            return Ok(serde_json::Value::Null.to_string());
        }
        let signature = program.signature();
        let setup = Setup::new(&mut job, &settings, &flags.compare, &Cores::all())?;
        let model = pollster::block_on(setup.client.untyped_model(signature))?;
        Ok(serde_json::to_string(&model.settled().first())?)
    }

    /// Runs the job of `args`, which were given in `folder`, on one input. It resumes unless `args`
    /// say to overwrite, prints nothing, and leaves signals alone. `settled` is from
    /// [`settle`](Self::settle). With `only_checks` it finds out whether it could resume, and
    /// writes nothing.
    ///
    /// # Errors
    ///
    /// What the job would have printed as its error.
    pub fn run_file(
        &self,
        root: RootFor,
        args: Vec<OsString>,
        folder: &Path,
        [input, out]: [PathBuf; 2],
        settled: &str,
        only_checks: bool,
    ) -> Result<(), BoxError> {
        let mut job = self.job(args);
        let mut flags = Flags::of(&job)?;
        if only_checks && flags.overwrite {
            return Ok(());
        }
        (flags.events, flags.files_from, flags.out) = (vec![input], None, Some(out));
        flags.resume = !flags.overwrite;
        (flags.is_task, flags.only_checks) = (true, only_checks);
        flags.start_paths_at(folder);
        job.defaults = job.defaults.settled(serde_json::from_str(settled)?);
        let stop = self.execute(Some(root), job, &flags, &Console::unsubscribed(true));
        stop.error().map_or(Ok(()), |message| Err(message.into()))
    }

    fn execute(
        &self,
        root: Option<RootFor>,
        mut job: Job,
        flags: &Flags,
        console: &Console,
    ) -> Stop {
        job.root = root.map(|root| root(flags.tree.as_deref().unwrap_or(DEFAULT_TREE).into()));
        match self.program(&mut job, flags) {
            Ok(program) => program.execute(job, flags, console),
            Err(error) => error.into(),
        }
    }
}
