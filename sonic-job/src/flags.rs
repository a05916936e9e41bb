//! The command line, and the settings that it adds up to.

use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgGroup, CommandFactory, FromArgMatches, Parser};

use crate::compare::CompareFlags;
use crate::own_settings::OwnSettings;
use crate::read::Shard;
use crate::read::python_command;
use crate::write::WriteOptions;
use crate::{Job, url};
use sonic_client::settings_file::OnError;
use sonic_client::untyped::Settled;
use sonic_client::{Error, Result, Server, SettingsFile};

#[derive(Parser)]
#[command(about = "Runs a producer on events, and prints one JSON line for each, in order")]
#[command(group(ArgGroup::new("written").multiple(true)))]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(crate) struct Flags {
    /// Files of events: JSON Lines, a JSON array, gzip of either, Parquet or Arrow IPC; `-` is stdin
    pub(crate) events: Vec<PathBuf>,

    /// Run the built-in sample of made-up events
    #[arg(long, conflicts_with_all = ["events", "files_from", "dask"])]
    sample: bool,

    /// Also read the files that this one lists, one a line
    #[arg(long, value_name = "LIST")]
    pub(crate) files_from: Option<PathBuf>,

    /// Do only part I of N, from 0; the parts in order are the whole
    #[arg(long, value_name = "I/N")]
    pub(crate) shard: Option<Shard>,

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
    pub(crate) config: Option<PathBuf>,

    /// Any key of the settings file, such as timeout=30s or producer.NAME=1; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Write the results here, as Parquet if it ends in .parquet, and the progress to FILE.resume
    #[arg(long, value_name = "FILE", group = "written")]
    pub(crate) out: Option<PathBuf>,

    /// Continue --out from where an earlier run stopped
    #[arg(long, requires = "out")]
    pub(crate) resume: bool,

    /// Replace --out and --plot if they exist
    #[arg(long, requires = "written", conflicts_with = "resume")]
    pub(crate) overwrite: bool,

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
    pub(crate) compare: CompareFlags,

    /// Also print each model's signature, and the servers' queue and compute times
    #[arg(long)]
    verbose: bool,

    /// Print only warnings and errors to stderr
    #[arg(long, conflicts_with = "verbose")]
    pub(crate) quiet: bool,

    /// The tree in the ROOT files that are read and written [default: Events]
    #[arg(long, value_name = "NAME", hide = true)]
    pub(crate) tree: Option<String>,

    /// Run each file as a task of this Dask scheduler; {} in --out stands for the file's name
    #[arg(long, value_name = "ADDRESS", hide = true, requires = "out", conflicts_with_all = ["shard", "rejects"])]
    pub(crate) dask: Option<String>,

    /// Whether the job is one file's task inside another program, which has the signals.
    #[arg(skip)]
    pub(crate) is_task: bool,

    /// Whether the task ends once it knows that its output can be resumed, and writes nothing.
    #[arg(skip)]
    pub(crate) only_checks: bool,

    /// The folder in which the flags were given, which is empty for the current one.
    #[arg(skip)]
    folder: PathBuf,

    /// What has been settled for all such tasks.
    #[arg(skip)]
    pub(crate) settled: Option<Settled>,
}

fn binding(text: &str) -> Result<(String, String), &'static str> {
    let (field, column) = text.split_once('=').ok_or("expected FIELD=COLUMN")?;
    Ok((field.trim().to_owned(), column.trim().to_owned()))
}

/// A URL would otherwise be quoted as a missing file, with any token in it.
fn require_paths<const N: usize>(paths: [&Option<PathBuf>; N]) -> Result<()> {
    match (paths.into_iter().flatten()).find(|path| url::of(path).is_some()) {
        Some(path) => Err(Error::settings(format!(
            "{} must be a path: only events can be at a URL",
            url::shown(path)
        ))),
        None => Ok(()),
    }
}

/// Keeps a switch apart from a flag of ours that has its name.
fn switch_id(flag: &str) -> String {
    format!("producer.{}", flag.replace('-', "_"))
}

impl Flags {
    pub(crate) fn of(job: &Job) -> Result<Self, clap::Error> {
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

        let matches = command.try_get_matches_from(job.arguments())?;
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
    pub(crate) fn settings(&self, job: &Job) -> Result<SettingsFile> {
        require_paths([
            &self.config,
            &self.files_from,
            &self.out,
            &self.compare.plot,
        ])?;
        let (own, defaults) = (
            OwnSettings::of(job),
            SettingsFile::over(job.defaults.clone()),
        );
        let mut settings = match &self.config {
            Some(path) => defaults.with_file(path)?,
            None => own.announced().over(defaults)?,
        };
        for assignment in &self.set {
            settings = settings.set_by("--set", &self.folder, assignment)?;
        }
        settings.set_flag("--server", "servers", &self.server)?;
        settings.set_flag(
            "--model-version",
            "model_version",
            self.model_version.as_slice(),
        )?;
        settings.set_flag("--on-error", "on_error", self.on_error.as_slice())?;
        settings.set_flag("--keep", "keep", &self.keep)?;
        settings.draft.client.allow_wrapping |= self.compare.is_on();
        settings.draft.client.settled.clone_from(&self.settled);
        settings.job.columns.extend(self.column.iter().cloned());
        settings.job.tree.clone_from(&self.tree);
        settings.job.rejects = self.rejects.clone().or(settings.job.rejects);
        settings.job.models = self.models.clone().or(settings.job.models);
        if settings.job.models.is_none() && self.config.is_some() && !own.is_lost() {
            settings.job.models = own.over(SettingsFile::default())?.job.models;
        }
        settings.job.models = settings.job.models.or_else(|| job.models.clone());
        require_paths([&settings.job.rejects, &settings.job.models])?;
        for (key, path) in [("models", &self.models), ("rejects", &self.rejects)] {
            (settings.job.set_by_flag).extend(path.as_ref().map(|_| key.to_owned()));
        }
        let job = &settings.job;
        if job.set_by_flag.contains("rejects")
            && job.rejects.is_some()
            && job.on_error != OnError::Skip
        {
            return Err(Error::settings(
                "`rejects` applies to nothing, since no event is skipped: add --on-error skip"
                    .to_owned(),
            ));
        }
        Ok(settings)
    }

    /// The sample, if it is what the job is to run with these `settings`.
    ///
    /// An empty `$(cat list)` or a forgotten `-` also names no events. So unless `--sample` asks for
    /// it, the sample runs only for a command that shows no sign of being meant for real ones.
    pub(crate) fn sample(
        &self,
        job: &Job,
        settings: &SettingsFile,
    ) -> Result<Option<&'static [u8]>, String> {
        const NAME_THEM: &str = "name a file of events, or `-` for stdin";
        if !self.events.is_empty() || self.files_from.is_some() {
            return Ok(None);
        }
        let sample = (job.sample).ok_or_else(|| format!("this job has no sample: {NAME_THEM}"))?;
        if !self.sample {
            if let Some(sign) = self.sign_of_real_events(job, settings) {
                return Err(format!(
                    "the command has {sign} but no events: {NAME_THEM}; --sample runs the \
                     built-in sample"
                ));
            }
            tracing::info!("no events are named, so this is the sample (`-` names stdin)");
        }
        Ok(Some(sample))
    }

    fn sign_of_real_events(&self, job: &Job, settings: &SettingsFile) -> Option<&'static str> {
        let defaults = SettingsFile::over(job.defaults.clone());
        let own = (OwnSettings::of(job).over(defaults.clone())).unwrap_or(defaults);
        let own_models = own.job.models.as_ref().or(job.models.as_ref());
        // A file counts only for what it adds to the program's own settings.
        let (now, own_job) = (&settings.job, &own.job);
        let is_set = |key, by_file: bool| by_file || now.set_by_flag.contains(key);
        let skips = now.on_error == OnError::Skip && own_job.on_error != OnError::Skip;
        let rejects = now.rejects.is_some() && now.rejects != own_job.rejects;
        let binds = !now.columns.is_empty() && now.columns != own_job.columns;
        let keeps = !now.keep.is_empty() && now.keep != own_job.keep;
        let (client, own_client) = (&settings.draft.client, &own.draft.client);
        let version = &client.every_model.version;
        let chooses_version = client.is_set_by_flag("model_version")
            || (version.is_some() && *version != own_client.every_model.version);
        let signs = [
            ("--server", !self.server.is_empty()),
            ("--out", self.out.is_some()),
            ("--shard", self.shard.is_some()),
            ("--column", !self.column.is_empty()),
            ("--tree", self.tree.is_some()),
            ("--compare or --ranges", self.compare.is_on()),
            ("a setting of servers", client.servers != own_client.servers),
            ("a setting of `model_version`", chooses_version),
            (
                "a setting of `models`",
                is_set("models", now.models.as_ref() != own_models),
            ),
            ("a setting of `on_error`", is_set("on_error", skips)),
            ("a setting of `rejects`", is_set("rejects", rejects)),
            ("a setting of `columns`", is_set("columns", binds)),
            ("a setting of `keep`", is_set("keep", keeps)),
            (
                "a setting of `aligned`",
                is_set("aligned", now.aligned && !own_job.aligned),
            ),
        ];
        signs
            .into_iter()
            .find_map(|(sign, is_given)| is_given.then_some(sign))
    }

    /// Makes this the task for one file, in a process whose current folder may not be `folder`.
    #[cfg(feature = "host")]
    pub(crate) fn narrow(&mut self, folder: &Path, input: PathBuf, out: PathBuf) {
        (self.events, self.files_from, self.out) = (vec![input], None, Some(out));
        (self.resume, self.is_task) = (!self.overwrite, true);
        self.start_paths_at(folder);
    }

    /// For a process whose current folder may not be `folder`, where the flags were given.
    #[cfg(feature = "host")]
    pub(crate) fn start_paths_at(&mut self, folder: &Path) {
        for path in [&mut self.config, &mut self.models].into_iter().flatten() {
            *path = folder.join(&*path);
        }
        self.folder = folder.into();
    }

    pub(crate) fn write_options(&self) -> WriteOptions {
        WriteOptions {
            out: self.out.clone(),
            plot: self.compare.plot.clone(),
            shard: self.shard,
            resume: self.resume,
            overwrite: self.overwrite,
            only_checks: self.only_checks,
        }
    }

    /// The files that are read beside the events.
    pub(crate) fn other_inputs(
        &self,
        job: &Job,
        settings: &SettingsFile,
    ) -> impl Iterator<Item = PathBuf> {
        let own = OwnSettings::of(job).file();
        let client = &settings.draft.client;
        let servers = client.servers.iter().chain([&client.every_server]);
        [self.files_from.clone(), self.config.clone(), own]
            .into_iter()
            .flatten()
            .chain(servers.flat_map(Server::files).cloned())
    }

    /// The paths and URLs beside the events, which an error may quote.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Path> {
        let read = [&self.files_from, &self.config, &self.models];
        let written = [&self.out, &self.rejects, &self.compare.plot];
        let paths = read.into_iter().chain(written).filter_map(Option::as_deref);
        paths.chain(self.dask.as_deref().map(Path::new))
    }
}
