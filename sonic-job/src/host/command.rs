//! Runs a job as a command, inside a host or with none.

use std::collections::HashSet;
use std::ffi::OsString;

use super::Hosted;
use super::cluster::{RunTasks, Submitter};
use crate::flags::Flags;
use crate::outcome::Outcome;
use crate::read::Root;
use crate::report::Console;
use crate::{Job, run};

impl Hosted {
    /// Runs the job as a plain program, which has no ROOT files and no cluster, and gives the exit
    /// status.
    #[must_use]
    pub fn run(&self, args: Vec<OsString>) -> u8 {
        run::command_line(self.job(args), |job, flags, console| {
            self.execute(None, job, flags, console)
        })
    }

    /// Runs the job as a program's `main` does, and gives the exit status. `run_tasks` is for
    /// `--dask`.
    pub fn main(&self, root: &dyn Root, args: Vec<OsString>, run_tasks: RunTasks<'_>) -> u8 {
        let mut job = self.job(args);
        job.name = job.python_command();
        run::command_line(job, |mut job, flags, console| {
            let dask = flags.dask.as_ref().filter(|_| !job.only_checks);
            let Some((address, out)) = dask.zip(flags.out.as_ref()) else {
                return self.execute(Some(root), job, flags, console);
            };
            job.root = Some(root.for_tree(flags.tree()));
            let submitter = Submitter {
                address,
                run_tasks,
                flags,
                console,
                shown: HashSet::new(),
            };
            submitter.submit(&job, out).unwrap_or_else(Outcome::from)
        })
    }

    pub(super) fn execute(
        &self,
        root: Option<&dyn Root>,
        mut job: Job,
        flags: &Flags,
        console: &Console,
    ) -> Outcome {
        job.root = root.map(|root| root.for_tree(flags.tree()));
        match self.program(&mut job, flags) {
            Ok(program) => program.execute(job, flags, console),
            Err(error) => error.into(),
        }
    }
}
