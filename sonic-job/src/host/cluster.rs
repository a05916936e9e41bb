//! `--dask`: a task for each input, and one report of them all.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{self, Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sonic_client::{BoxError, Cores, with_sources};

use super::Hosted;
use crate::error::JobError;
use crate::flags::{FileTask, Flags};
use crate::outcome::{Outcome, Remedy, Stop, Totals};
use crate::read::{self, BadFile, FIRST_INPUTS, ReadError, Root, Source, is_for_each_input};
use crate::report::Console;
use crate::write::{self, BadFileList};
use crate::{Job, Setup, url};

/// Has [`Hosted::run_task`] called with each of the tasks, on the cluster at the address. As each
/// ends, the function is given its position, what it gave and the warnings that it logged.
pub type RunTasks<'a> = &'a dyn Fn(&str, Vec<String>, TaskEnded<'_>) -> Result<(), BoxError>;

/// See [`RunTasks`].
pub type TaskEnded<'a> = &'a mut dyn FnMut(usize, Result<String, String>, Vec<String>);

#[derive(Serialize, Deserialize)]
enum Task {
    /// Finds the first server, whose version, weights and arithmetic then hold for every file. A
    /// worker asks, since the submitter may not be able to reach the servers. It also looks at
    /// these first inputs.
    Settle(Vec<Source>),
    /// With what has been settled of the servers.
    File(FileTask, serde_json::Value),
}

/// The first server's ways, and the inputs that represent the job.
type Settled = (serde_json::Value, Vec<Source>);

#[derive(Default, Serialize, Deserialize)]
struct Report {
    totals: Totals,
    failure: Option<Failure>,
}

#[derive(Serialize, Deserialize)]
enum Failure {
    BadFile(BadFile),
    Other(String, Option<Remedy>),
}

#[derive(Debug, thiserror::Error)]
enum ClusterError {
    #[error("--dask needs the names of files")]
    NoFiles,
    #[error("with --dask, --out is a folder, or a name with {{}} for each input's")]
    OneOutput,
    #[error(
        "{0} of {1} outputs cannot be resumed, so nothing was written; \
         deleting an output starts that file again"
    )]
    Refused(usize, usize),
    #[error("{0} of {1} files failed{advice}", advice = advice(.2))]
    Failed(usize, usize, BTreeSet<Remedy>),
}

fn advice(remedies: &BTreeSet<Remedy>) -> String {
    let words = remedies.iter().map(|remedy| match remedy {
        Remedy::RunAgain => "; the same command does the rest",
        Remedy::SkipEvents => "; with --on-error skip, it goes on past bad events",
        Remedy::SkipFiles => "; with --on-file-error skip, it lists bad files and succeeds",
    });
    words.collect()
}

impl Hosted {
    /// Runs one task of the job of `args`, which were given in `folder`. It prints nothing, and
    /// leaves signals alone.
    ///
    /// # Errors
    ///
    /// If the job cannot start. How a file has failed is part of the text that it gives.
    pub fn run_task(
        &self,
        root: &dyn Root,
        args: Vec<OsString>,
        folder: &Path,
        task: &str,
    ) -> Result<String, BoxError> {
        let mut job = self.job(args);
        let mut flags = Flags::of(&job)?;
        flags.start_paths_at(folder);
        let settled;
        (flags.task, settled) = match serde_json::from_str(task)? {
            Task::File(task, settled) => (Some(task), settled),
            Task::Settle(first) => {
                job.root = Some(root.for_tree(flags.tree()));
                let whole_job: Vec<_> = read::representatives(&first, &job.root_access()).collect();
                return Ok(serde_json::to_string(&(
                    self.settle(job, &flags)?,
                    whole_job,
                ))?);
            }
        };
        job.defaults = job.defaults.settled(serde_json::from_value(settled)?);
        let Outcome { stop, totals, .. } =
            self.execute(Some(root), job, &flags, &Console::unsubscribed(true));
        let failure = match stop {
            Stop::Failed(JobError::Read(ReadError::Bad(file))) => Some(Failure::BadFile(file)),
            stop => stop
                .error()
                .map(|message| Failure::Other(message, stop.remedy())),
        };
        Ok(serde_json::to_string(&Report { totals, failure })?)
    }

    fn settle(&self, mut job: Job, flags: &Flags) -> Result<serde_json::Value, BoxError> {
        let settings = flags.settings(&job)?;
        let program = self.program(&mut job, flags)?;
        program.check(&settings.file)?;
        if settings.writes_entries {
            return Ok(serde_json::Value::Null);
        }
        let signature = program.signature();
        let setup = Setup::new(&mut job, &settings, &flags.compare, &Cores::all())?;
        let model = pollster::block_on(setup.client.untyped_model(signature))?;
        Ok(serde_json::to_value(model.settled().first())?)
    }
}

pub(super) struct Submitter<'a> {
    pub(super) address: &'a str,
    pub(super) run_tasks: RunTasks<'a>,
    pub(super) flags: &'a Flags,
    pub(super) console: &'a Console,
    /// The workers' warnings that have been shown. Most come from every task.
    pub(super) shown: HashSet<String>,
}

impl Submitter<'_> {
    /// Runs every file, also if some fail.
    pub(super) fn submit(mut self, job: &Job, out: &Path) -> Result<Outcome, BoxError> {
        // A mistake in the settings would otherwise fail every task.
        self.flags.settings(job)?;
        let sources = self.flags.sources(&job.root_access())?;
        let name = name_of_each(out, &sources)?;
        let outs = write::outputs(&sources, &name, &job.root_access())?;
        let first = sources.iter().take(FIRST_INPUTS).map(Source::absolute);
        let mut settled = Ok(Settled::default());
        self.run(
            &[Task::Settle(first.collect::<Result<_, _>>()?)],
            |_, found| settled = found,
        )?;
        let (settled, whole_job) = settled?;
        let task = |index: usize, only_checks| {
            let task = FileTask {
                source: sources[index].absolute()?,
                out: path::absolute(&outs[index])?,
                whole_job: whole_job.clone(),
                only_checks,
            };
            Ok::<_, BoxError>(Task::File(task, settled.clone()))
        };
        let (files, flags) = (sources.len(), self.flags);
        let shown = |index: usize| url::shown(&sources[index].path);

        let is_begun = |&index: &usize| !flags.overwrite && write::is_begun(&outs[index]);
        let begun: Vec<_> = (0..files).filter(is_begun).collect();
        let checks: Vec<_> = begun
            .iter()
            .map(|&index| task(index, true))
            .collect::<Result<_, _>>()?;
        let mut refused = 0;
        self.run_files(&checks, |position, report| {
            if let Some(Failure::Other(message, _)) = report.failure {
                tracing::error!("{}: {message}", shown(begun[position]));
                refused += 1;
            }
        })?;
        if refused > 0 {
            return Err(ClusterError::Refused(refused, files).into());
        }

        let tasks: Vec<_> = (0..files)
            .map(|index| task(index, false))
            .collect::<Result<_, _>>()?;
        let (mut all, mut done, mut failed) =
            (Outcome::from(Stop::Finished), Vec::new(), Vec::new());
        self.run_files(&tasks, |index, report| {
            all.totals.add(report.totals);
            let (message, remedy) = match report.failure {
                None => {
                    done.push(sources[index].listed());
                    return tracing::info!("{} is done ({} of {files})", shown(index), done.len());
                }
                Some(Failure::BadFile(file)) if flags.skips_bad_files() => {
                    let listed = sources[index].listed();
                    return all.totals.bad_files.push(BadFile {
                        input: index,
                        listed,
                        ..file
                    });
                }
                Some(Failure::BadFile(file)) => (file.message, Some(Remedy::SkipFiles)),
                Some(Failure::Other(message, remedy)) => {
                    (format!("{}: {message}", shown(index)), remedy)
                }
            };
            tracing::error!("{message}");
            failed.push(remedy);
        })?;

        let list = BadFileList::of(Some(&name), None);
        all.totals.bad_files.sort_by_key(|file| file.input);
        all.totals.rejects.sort();
        list.update(&all.totals.bad_files, done.into_iter())?;
        self.console.summarise(&all, (files, &list.path), None);
        if !failed.is_empty() {
            return Err(ClusterError::Failed(
                failed.len(),
                files,
                failed.into_iter().flatten().collect(),
            )
            .into());
        }
        all.stop = all.totals.verdict(files);
        Ok(all)
    }

    /// A task with no report has lost its worker, time and again, or could not start there.
    fn run_files(
        &mut self,
        tasks: &[Task],
        mut ended: impl FnMut(usize, Report),
    ) -> Result<(), BoxError> {
        self.run(tasks, |position, report| {
            let lost = |message| Report {
                failure: Some(Failure::Other(message, Some(Remedy::RunAgain))),
                ..Report::default()
            };
            ended(position, report.unwrap_or_else(lost));
        })
    }

    fn run<T: DeserializeOwned>(
        &mut self,
        tasks: &[Task],
        mut ended: impl FnMut(usize, Result<T, String>),
    ) -> Result<(), BoxError> {
        let tasks = tasks
            .iter()
            .map(serde_json::to_string)
            .collect::<Result<_, _>>()?;
        (self.run_tasks)(self.address, tasks, &mut |position, answer, warnings| {
            for warning in warnings {
                if self.shown.insert(warning.clone()) {
                    tracing::warn!("{warning}");
                }
            }
            let parse =
                |text: String| serde_json::from_str(&text).map_err(|error| with_sources(&error));
            ended(position, answer.and_then(parse));
        })
    }
}

/// `--out` as a name with `{}`. In a folder, ROOT files get friend trees and others get Parquet.
fn name_of_each(out: &Path, sources: &[Source]) -> Result<PathBuf, ClusterError> {
    let is_root = |source: &Source| {
        source
            .file_name()
            .extension()
            .is_some_and(|own| own == "root")
    };
    if sources.is_empty() {
        Err(ClusterError::NoFiles)
    } else if is_for_each_input(out) {
        Ok(out.into())
    } else if out.extension().is_some() && !out.is_dir() {
        Err(ClusterError::OneOutput)
    } else if sources.iter().all(is_root) {
        Ok(out.join("{}.root"))
    } else {
        Ok(out.join("{}.parquet"))
    }
}
