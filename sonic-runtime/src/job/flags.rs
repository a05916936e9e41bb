//! The command line, and the settings that it adds up to.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgGroup, CommandFactory, FromArgMatches, Parser};

use super::Job;
use super::read::Shard;
use super::root::python_command;
use super::watch::WatchFlags;
use crate::pool::Settled;
use crate::{Result, SettingsFile};

#[derive(Parser)]
#[command(about = "Runs a producer on events, and prints one JSON line for each, in order")]
#[command(group(ArgGroup::new("written").multiple(true)))]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(super) struct Flags {
    /// Files of events: JSON Lines, a JSON array, gzip of either, Parquet or Arrow IPC; `-` is stdin
    /// [default: a small sample]
    pub(super) events: Vec<PathBuf>,

    /// Also read the files that this one lists, one a line
    #[arg(long, value_name = "LIST")]
    pub(super) files_from: Option<PathBuf>,

    /// Do only part I of N, from 0; the parts in order are the whole
    #[arg(long, value_name = "I/N")]
    pub(super) shard: Option<Shard>,

    /// Fill a field from this column, or a list of records from the lists COLUMN_*; repeatable
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = binding)]
    column: Vec<(String, String)>,

    /// Copy these columns into each result; NAME=COLUMN renames one
    #[arg(long, value_name = "A,B")]
    keep: Vec<String>,

    /// Write a null result for each dropped or rejected event, to stay in line with the input
    #[arg(long)]
    aligned: bool,

    /// A server, as HOST:PORT; repeat it for a pool [default: the local fallback]
    #[arg(long, value_name = "ADDR")]
    server: Vec<String>,

    /// The model repository that the local fallback serves
    #[arg(long, value_name = "DIR")]
    models: Option<PathBuf>,

    /// The version of the model
    #[arg(long, value_name = "V")]
    model_version: Option<String>,

    /// The settings file, which flags override
    #[arg(long, value_name = "FILE.toml")]
    pub(super) config: Option<PathBuf>,

    /// Any key of the settings file, such as timeout=30s or producer.NAME=1; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Write the results here, as Parquet if it ends in .parquet, and the progress to FILE.resume
    #[arg(long, value_name = "FILE", group = "written")]
    pub(super) out: Option<PathBuf>,

    /// Continue --out from where an earlier run stopped
    #[arg(long, requires = "out")]
    pub(super) resume: bool,

    /// Replace --out and --plot if they exist
    #[arg(long, requires = "written", conflicts_with = "resume")]
    pub(super) overwrite: bool,

    /// What a bad event does: stop the job, or go to the rejects file [default: stop]
    #[arg(long, value_name = "stop|skip")]
    on_error: Option<String>,

    /// Where skipped events go [default: FILE.rejects.jsonl, or rejects.jsonl without --out]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// The most cores to keep busy, the local fallback's included [default: all]
    #[arg(long, value_name = "N")]
    threads: Option<u16>,

    #[command(flatten)]
    pub(super) watch: WatchFlags,

    /// Also print each model's signature, and the servers' queue and compute times
    #[arg(long)]
    verbose: bool,

    /// Print only warnings and errors to stderr
    #[arg(long, conflicts_with = "verbose")]
    pub(super) quiet: bool,

    /// The tree in the ROOT files that are read and written [default: Events]
    #[arg(long, value_name = "NAME", hide = true)]
    pub(super) tree: Option<String>,

    /// Run each file as a task of this Dask scheduler; {} in --out stands for the file's name
    #[arg(long, value_name = "ADDRESS", hide = true, requires = "out", conflicts_with_all = ["shard", "rejects"])]
    pub(super) dask: Option<String>,

    /// Whether the job is one file's task inside another program, which has the signals.
    #[arg(skip)]
    pub(super) is_task: bool,

    /// What has been settled for all such tasks.
    #[arg(skip)]
    pub(super) settled: Option<Settled>,
}

fn binding(text: &str) -> Result<(String, String), &'static str> {
    let (field, column) = text.split_once('=').ok_or("expected FIELD=COLUMN")?;
    Ok((field.trim().to_owned(), column.trim().to_owned()))
}

/// Keeps a switch apart from a flag of ours that has its name.
fn switch_id(flag: &str) -> String {
    format!("producer.{}", flag.replace('-', "_"))
}

impl Flags {
    pub(super) fn of(job: &Job) -> Result<Self, clap::Error> {
        let name = &job.name;
        let mut command = Self::command()
            .bin_name(name)
            .no_binary_name(true)
            .after_help(format!(
                "Examples:\n  {name} events.jsonl\n  \
                 {name} a.jsonl.gz b.jsonl.gz --server gpu1:8001 --server gpu2:8001 \
                 --out results.jsonl --resume"
            ));
        if let Some(about) = &job.about {
            command = command.about(about);
        }
        if job.program.is_some() {
            command = command.mut_args(|flag| flag.hide(false));
        }
        for &(flag, help) in &job.switches {
            // A program may have had its switch before we had a flag of that name.
            command = command.mut_args(|ours| match ours.get_long() {
                Some(long) if long == flag => ours.long(format!("job-{flag}")),
                _ => ours,
            });
            let switch = Arg::new(switch_id(flag)).long(flag).help(help);
            command = command.arg(switch.action(ArgAction::SetTrue));
        }

        let own = || std::env::args_os().skip(1).collect();
        let matches = command.try_get_matches_from(job.args.clone().unwrap_or_else(own))?;
        let mut flags = Self::from_arg_matches(&matches)?;
        if job.program.is_none() && flags.tree.as_ref().or(flags.dask.as_ref()).is_some() {
            let problem = format!(
                "--tree and --dask are flags of `{}`\n",
                python_command(name)
            );
            return Err(clap::Error::raw(ErrorKind::UnknownArgument, problem));
        }
        let switches = job.switches.iter().map(|(flag, _)| switch_id(flag));
        let own = [("verbose", flags.verbose), ("aligned", flags.aligned)];
        let own = own
            .into_iter()
            .filter(|(_, on)| *on)
            .map(|(key, _)| key.to_owned());
        let on = switches.filter(|id| matches.get_flag(id)).chain(own);
        flags.set.extend(on.map(|key| format!("{key}=true")));
        flags
            .set
            .extend(flags.threads.map(|threads| format!("threads={threads}")));
        Ok(flags)
    }

    /// The job's defaults, under the settings file, under the flags.
    pub(super) fn settings(&self, job: &Job) -> Result<SettingsFile> {
        let mut settings = SettingsFile::over(job.defaults.clone());
        settings = match &self.config {
            Some(path) => settings.with_file(path)?,
            None => own_settings(job, settings, true)?,
        };
        settings = assign(settings, "--set", &self.set, self.models.clone())?;
        settings.set_flag("--server", "servers", &self.server)?;
        settings.set_flag(
            "--model-version",
            "model_version",
            self.model_version.as_slice(),
        )?;
        settings.set_flag("--on-error", "on_error", self.on_error.as_slice())?;
        settings.set_flag("--keep", "keep", &self.keep)?;
        settings.draft.client.allow_wrapping |= self.watch.is_on();
        settings.draft.client.settled.clone_from(&self.settled);
        settings.job.columns.extend(self.column.iter().cloned());
        settings.job.tree.clone_from(&self.tree);
        settings.job.rejects = self.rejects.clone().or(settings.job.rejects);
        if settings.job.models.is_none() && self.config.is_some() {
            settings.job.models = own_settings(job, SettingsFile::default(), false)?
                .job
                .models;
        }
        settings.job.models = settings.job.models.or_else(|| job.models.clone());
        Ok(settings)
    }

    /// Makes this the task for one file, in a process whose current folder may not be `folder`.
    #[cfg(feature = "host")]
    pub(super) fn narrow(&mut self, folder: &std::path::Path, input: PathBuf, out: PathBuf) {
        (self.events, self.files_from, self.out) = (vec![input], None, Some(out));
        (self.resume, self.is_task) = (!self.overwrite, true);
        self.start_paths_at(folder);
    }

    /// For a process whose current folder may not be `folder`, where the flags were given.
    #[cfg(feature = "host")]
    pub(super) fn start_paths_at(&mut self, folder: &std::path::Path) {
        for path in [&mut self.config, &mut self.models].into_iter().flatten() {
            *path = folder.join(&*path);
        }
    }

    /// The files that are read beside the events.
    pub(super) fn other_inputs<'a>(&'a self, job: &'a Job) -> impl Iterator<Item = &'a PathBuf> {
        [&self.files_from, &self.config, &job.config]
            .into_iter()
            .flatten()
    }
}

/// Lays `assignments`, which messages call `by`, and then the repository `models` over `settings`.
pub(super) fn assign(
    mut settings: SettingsFile,
    by: &str,
    assignments: &[String],
    models: Option<PathBuf>,
) -> Result<SettingsFile> {
    let models_before = settings.job.models.clone();
    for assignment in assignments {
        settings = settings.set_by(by, assignment)?;
    }
    // Naming a repository asks for it to stand in for the servers. Every scaffold's file names
    // one, so a file does not count.
    if models.is_some() || settings.job.models != models_before {
        settings.draft.client.ask_for_fallback();
    }
    settings.job.models = models.or(settings.job.models);
    Ok(settings)
}

/// Lays the program's own settings file over `settings`, or else its built-in copy of that.
fn own_settings(job: &Job, settings: SettingsFile, tell: bool) -> Result<SettingsFile> {
    let Some(path) = &job.config else {
        return Ok(settings);
    };
    if path.exists() {
        return settings.with_file(path);
    }
    let Some(text) = job.built_in_config else {
        // A relative path is a convention, but an absolute one is where the program was built.
        if tell && path.is_absolute() {
            let path = path.display();
            tracing::warn!(
                "{path} is missing, so the job runs on default settings; --config names another file"
            );
        }
        return Ok(settings);
    };
    let beside = job
        .program()
        .with_file_name(path.file_name().unwrap_or_default());
    if beside.exists() {
        return settings.with_file(&beside);
    }
    if tell {
        tracing::info!(
            "{} is missing, so the settings are those built into the program",
            path.display()
        );
    }
    settings.with_text(&beside, text)
}
