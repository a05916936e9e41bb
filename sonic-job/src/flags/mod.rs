//! The command line, and the settings that it adds up to.

mod files;
mod model;
mod own_settings;
mod recipe;
mod sample;

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgGroup, Args, CommandFactory, FromArgMatches, Parser};
use sonic_client::settings::Layer;
use sonic_client::{Error, Result};
use sonic_text::quoted;

pub(crate) use self::files::FileTask;
pub use self::model::ModelFlags;
use self::own_settings::OwnSettings;
pub use self::recipe::RecipeFlags;
use crate::compare::CompareFlags;
use crate::read::Shard;
use crate::settings::JobSettings;
use crate::{Job, url};

#[derive(Parser)]
#[command(about = "Runs a producer on events, and prints one JSON line for each, in order")]
#[command(group(ArgGroup::new("written").multiple(true)))]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub(crate) struct Flags {
    /// Files of events: JSON Lines, a JSON array, CSV, TSV, gzip of those, Parquet or Arrow IPC; or folders, or wildcards; `-` is stdin
    pub(crate) events: Vec<PathBuf>,

    /// Run the built-in sample of made-up events
    #[arg(long, conflicts_with_all = ["events", "files_from", "dask", "friend"])]
    sample: bool,

    /// Also read the files that this one lists, one a line
    #[arg(long, value_name = "LIST")]
    pub(crate) files_from: Option<PathBuf>,

    /// Do only part I of N, from 0; the parts in order are the whole
    #[arg(long, value_name = "I/N")]
    pub(crate) shard: Option<Shard>,

    /// Do only the first N events
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    pub(crate) limit: Option<u64>,

    /// Add the columns of this file, whose rows line up with the input's; {} stands for the input's name; repeatable
    #[arg(long, value_name = "FILE")]
    friend: Vec<PathBuf>,

    /// Fill a field from this column, a vector from A,B,C, or a list of records from the lists COLUMN_*; repeatable
    #[arg(long, value_name = "FIELD=COLUMN", value_parser = binding)]
    column: Vec<(String, String)>,

    /// Copy these columns into each result; `*` matches any letters, and NAME=COLUMN renames one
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

    /// Write the results here, as JSON Lines unless it ends in .parquet, .csv or .tsv; with {} for its name, each input gets its own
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

    /// What a missing or damaged file does: stop the job, or go on a list [default: stop]
    #[arg(long, value_name = "stop|skip", value_parser = ["stop", "skip"], hide_possible_values = true)]
    on_file_error: Option<String>,

    /// Where skipped events go [default: beside --out, or rejects.jsonl without --out]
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

    /// Run each file as a task of this Dask scheduler, with an output of its own
    #[arg(long, value_name = "ADDRESS", hide = true, requires = "out", conflicts_with_all = ["shard", "rejects", "limit"])]
    pub(crate) dask: Option<String>,

    /// `None` unless the job is a task inside another program, which has the signals.
    #[arg(skip)]
    pub(crate) task: Option<FileTask>,

    /// The folder in which the flags were given, which is empty for the current one.
    #[arg(skip)]
    folder: PathBuf,

    /// What stands in for `--config`.
    #[arg(skip)]
    own: OwnSettings,

    /// What `--config` holds. It is read once, since it may be a pipe.
    #[arg(skip)]
    read_config: OnceCell<Layer>,

    /// `None` unless the job takes a model.
    #[arg(skip)]
    pub(crate) model: Option<ModelFlags>,
}

/// Parses the value of `--column`.
#[expect(clippy::missing_errors_doc, reason = "clap shows the error")]
pub fn binding(text: &str) -> Result<(String, String), &'static str> {
    let (field, column) = text.split_once('=').ok_or("expected FIELD=COLUMN")?;
    Ok((field.trim().to_owned(), column.trim().to_owned()))
}

pub(crate) fn unique_bindings(flags: &[(String, String)]) -> Result<BTreeMap<String, String>> {
    let mut bindings = BTreeMap::new();
    for (field, column) in flags {
        let earlier = bindings.insert(field.clone(), column.clone());
        if let Some(earlier) = earlier.filter(|own| own != column) {
            let [field, earlier, column] = [field, &earlier, column].map(|own| quoted(own));
            return Err(Error::settings(format!(
                "--column binds {field} twice, to {earlier} and to {column}"
            )));
        }
    }
    Ok(bindings)
}

/// A URL would otherwise be quoted as a missing file, with any token in it.
pub(crate) fn require_paths<const N: usize>(paths: [&Option<PathBuf>; N]) -> Result<()> {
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
        let (file, served) = if job.takes_a_model {
            (" model.onnx", " my_model")
        } else {
            ("", "")
        };
        let mut command = Self::command()
            .bin_name(name)
            .no_binary_name(true)
            .after_help(format!(
                "Examples:\n  {name}{file} events.jsonl\n  \
                 {name}{served} a.jsonl.gz b.jsonl.gz --server gpu1:8001 --server gpu2:8001 \
                 --out results.jsonl --resume"
            ));
        if job.takes_a_model {
            command = RecipeFlags::augment_args(ModelFlags::augment_args(command))
                .mut_arg("events", |events| events.index(2))
                .mut_arg("sample", |sample| sample.hide(true));
        }
        if let Some(about) = &job.about {
            command = command.about(about);
        }
        if job.program.is_some() {
            command = command.mut_args(|flag| match flag.get_long() {
                Some("tree" | "dask") => flag.hide(false),
                _ => flag,
            });
        }
        if job.only_checks {
            command = recipe::for_checking(command, name);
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
            let whose = if job.takes_a_model {
                " in the pip package"
            } else {
                ""
            };
            let command = job.python_command();
            let problem = format!("--tree and --dask are flags of `{command}`{whose}\n");
            return Err(clap::Error::raw(ErrorKind::UnknownArgument, problem));
        }
        if job.takes_a_model {
            flags.model = Some(ModelFlags {
                recipe: RecipeFlags::from_arg_matches(&matches)?,
                ..ModelFlags::from_arg_matches(&matches)?
            });
        }
        let switches = job.switches.iter().map(|(flag, _)| switch_id(flag));
        let switches = switches.filter(|id| matches.get_flag(id));
        flags.set.extend(switches.map(|key| format!("{key}=true")));
        let assignments = [
            flags.verbose.then(|| "verbose=true".to_owned()),
            flags.aligned.then(|| "aligned=true".to_owned()),
            flags.threads.map(|threads| format!("threads={threads}")),
            (flags.compare.is_on()).then(|| "allow_wrapping=true".to_owned()),
        ];
        flags.set.extend(assignments.into_iter().flatten());
        flags.own = OwnSettings::of(job);
        Ok(flags)
    }

    /// The job's defaults, under the settings file, under the flags.
    pub(crate) fn settings(&self, job: &Job) -> Result<JobSettings> {
        require_paths([&self.config, &self.files_from])?;
        require_paths([&self.out, &self.compare.plot])?;
        if let (None, OwnSettings::BuiltIn(..)) = (&self.config, &self.own) {
            tracing::info!("the settings are those built into the program");
        }
        let mut settings = match &self.config {
            Some(path) => JobSettings::over(job.defaults.clone()).with(self.config_layer(path)?)?,
            None => self.own_settings(job)?,
        };
        let version = self.model_version.as_ref();
        settings = settings.with_flags(&self.folder, &self.set, &self.server, version)?;
        for flag in [
            Layer::flag("--on-error", "on_error", self.on_error.as_slice()),
            Layer::flag("--keep", "keep", &self.keep),
        ] {
            settings = settings.with(&flag)?;
        }
        settings.columns.extend(unique_bindings(&self.column)?);
        settings.tree.clone_from(&self.tree);
        settings.limit = self.limit;
        settings.recipe = job.recipe.iter().map(|(_, text)| text.clone()).collect();
        settings.writes_entries = self.model.as_ref().is_some_and(|own| own.recipe.entries);
        // A path need not be UTF-8, which a layer's text is.
        for (key, flag, path) in [
            ("models", &self.models, &mut settings.models),
            ("rejects", &self.rejects, &mut settings.rejects),
        ] {
            if flag.is_some() {
                path.clone_from(flag);
                settings.set_by_flag.insert(key.to_owned());
            }
        }

        let is_lost = matches!(self.own, OwnSettings::Lost(_));
        if settings.models.is_none() && self.config.is_some() && !is_lost {
            settings.models = self.own_settings(job)?.models;
        }
        settings.models = settings.models.or_else(|| job.models.clone());
        require_paths([&settings.rejects, &settings.models])?;
        let names_rejects = settings.set_by_flag.contains("rejects") && settings.rejects.is_some();
        if names_rejects && !settings.skips_bad_events {
            return Err(Error::settings(
                "`rejects` applies to nothing, since no event is skipped: add --on-error skip",
            ));
        }
        let of_one_output = [
            (
                "`rejects`",
                settings.rejects.is_some() && settings.skips_bad_events,
            ),
            ("--compare or --ranges", self.compare.is_on()),
        ];
        match of_one_output.into_iter().find(|(_, is_given)| *is_given) {
            Some((what, _)) if self.has_output_for_each() => Err(Error::settings(format!(
                "{what} needs one output, and this job has one for each input"
            ))),
            _ => Ok(settings),
        }
    }

    fn config_layer(&self, path: &Path) -> Result<&Layer> {
        if let Some(layer) = self.read_config.get() {
            return Ok(layer);
        }
        let layer = Layer::read(path)?;
        Ok(self.read_config.get_or_init(|| layer))
    }

    /// The job's defaults, under the program's own settings.
    fn own_settings(&self, job: &Job) -> Result<JobSettings> {
        JobSettings::over(job.defaults.clone()).with(&self.own.layer()?)
    }

    /// Starts relative paths at `folder`, where the flags were given, and not at the current one.
    pub(crate) fn start_paths_at(&mut self, folder: &Path) {
        for path in [&mut self.config, &mut self.models].into_iter().flatten() {
            *path = folder.join(&*path);
        }
        if let Some(ModelFlags {
            model, preprocess, ..
        }) = &mut self.model
        {
            // What is no file there is the name of a model.
            let model = Some(model).filter(|model| folder.join(model).exists());
            for path in model.into_iter().chain(preprocess) {
                *path = folder.join(&*path);
            }
        }
        self.folder = folder.into();
    }
}
