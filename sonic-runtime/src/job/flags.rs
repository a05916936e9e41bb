//! The command line, and the settings that it adds up to.

use std::path::PathBuf;

use clap::{Arg, ArgAction, CommandFactory, FromArgMatches, Parser};

use super::Job;
use crate::{Result, SettingsFile};

#[derive(Parser)]
#[command(about = "Runs a producer on events, and prints one JSON line for each, in order")]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(super) struct Flags {
    /// Files of events: JSON Lines, a JSON array, gzip of either, or Parquet; `-` is stdin
    /// [default: a small sample]
    pub(super) events: Vec<PathBuf>,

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
    config: Option<PathBuf>,

    /// Any key of the settings file, such as timeout=30s or producer.NAME=1; repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,

    /// Write the results here, not to stdout, and the progress to FILE.resume
    #[arg(long, value_name = "FILE")]
    pub(super) out: Option<PathBuf>,

    /// Continue --out from where an earlier run stopped
    #[arg(long, requires = "out")]
    pub(super) resume: bool,

    /// Replace --out if it exists
    #[arg(long, requires = "out", conflicts_with = "resume")]
    pub(super) overwrite: bool,

    /// What a bad event does: stop the job, or go to the rejects file [default: stop]
    #[arg(long, value_name = "stop|skip")]
    on_error: Option<String>,

    /// Where skipped events go [default: FILE.rejects.jsonl, or rejects.jsonl without --out]
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Also print each model's signature, and the servers' queue and compute times
    #[arg(long)]
    verbose: bool,

    /// Print only warnings and errors to stderr
    #[arg(long, conflicts_with = "verbose")]
    pub(super) quiet: bool,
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
        for &(flag, help) in &job.switches {
            command = command.arg(
                Arg::new(flag)
                    .long(flag)
                    .help(help)
                    .action(ArgAction::SetTrue),
            );
        }

        let own = || std::env::args_os().skip(1).collect();
        let matches = command.try_get_matches_from(job.args.clone().unwrap_or_else(own))?;
        let mut flags = Self::from_arg_matches(&matches)?;
        let on = job
            .switches
            .iter()
            .filter(|(flag, _)| matches.get_flag(flag));
        flags
            .set
            .extend(on.map(|(flag, _)| format!("producer.{}=true", flag.replace('-', "_"))));
        if flags.verbose {
            flags.set.push("verbose=true".to_owned());
        }
        Ok(flags)
    }

    /// The job's defaults, under the settings file, under the flags.
    pub(super) fn settings(&self, job: &Job) -> Result<SettingsFile> {
        let own_file = job.config.as_ref().filter(|path| path.exists());
        let mut settings = SettingsFile::over(job.defaults.clone());
        if let Some(path) = self.config.as_ref().or(own_file) {
            settings = settings.with_file(path)?;
        }
        for assignment in &self.set {
            settings = settings.set(assignment)?;
        }
        settings.set_flag("--server", "servers", &self.server)?;
        settings.set_flag(
            "--model-version",
            "model_version",
            self.model_version.as_slice(),
        )?;
        settings.set_flag("--on-error", "on_error", self.on_error.as_slice())?;
        settings.job.rejects = self.rejects.clone().or(settings.job.rejects);
        settings.job.models = self.models.clone().or(settings.job.models);
        if let (None, Some(_), Some(path)) = (&settings.job.models, &self.config, own_file) {
            settings.job.models = SettingsFile::read(path)?.job.models;
        }
        settings.job.models = settings.job.models.or_else(|| job.models.clone());
        Ok(settings)
    }
}
