//! Runs producers inside another language's program. This is for `sonic-python` alone, which pins
//! this crate's version, so nothing here is stable.
//!
//! Columns cross as Arrow's C streams. The host reads and writes ROOT files, and all else is done
//! by the same code as in any job.

mod call;
mod readers;
mod settle;
mod stream;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::Schema;
use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;

pub use self::call::{Called, Failure, Prepared, Session, Tick};
use self::readers::RootFile;
pub use self::stream::ArrowStream;
use crate::event::Field;
use crate::flags::Flags;
use crate::outcome::Stop;
use crate::read::{EventReader, Location, Remote, Root, Wanted, python_command};
use crate::report::Console;
use crate::stage::{AnyStage, Stage, Typed};
use crate::{Job, Setup, run, url};
use sonic_client::settings::key_names;
use sonic_client::untyped::Signature;
use sonic_client::{BoxError, Producer, SettingsFile};

const DEFAULT_TREE: &str = "Events";

/// What the host does for a job. An error is a message for the user.
pub trait Host: Send + Sync + 'static {
    /// The size and the header of the ROOT file at `url`.
    fn find(&self, url: &str) -> Result<(u64, Vec<u8>), String>;

    /// Opens a tree in the ROOT file at a path or a URL.
    fn open_tree(&self, file: &Path, tree: &str) -> Result<Box<dyn Tree>, String>;

    /// Writes a ROOT file with one tree. The first `kept` columns of `results` are the input's.
    fn write_tree(
        &self,
        file: &Path,
        tree: &str,
        results: ArrowStream,
        kept: usize,
    ) -> Result<(), String>;

    /// Fails if a tree cannot have the columns of `results`, which has no rows.
    fn check_branches(&self, results: ArrowStream) -> Result<(), String>;

    /// Has the scheduler at `address` call [`Hosted::run_file`] for each input, which is
    /// given by its name and by what messages may show of that.
    fn distribute(
        &self,
        address: &str,
        inputs: Vec<(String, String)>,
        out: &Path,
        quiet: bool,
    ) -> Result<(), String>;
}

/// An open tree of a ROOT file.
pub trait Tree: Send {
    /// Those of its columns.
    fn names(&self) -> &[String];

    /// How many events it has.
    fn rows(&self) -> u64;

    /// These columns from `first_row` on, read in steps as the stream is.
    ///
    /// # Errors
    ///
    /// If one of them cannot be read.
    fn read(&self, columns: &[String], first_row: u64) -> Result<ArrowStream, String>;

    /// Why such a stream ended before the last row.
    fn problem(&self) -> String;
}

struct HostsRoot {
    host: Arc<dyn Host>,
    tree: String,
}

impl Root for HostsRoot {
    fn find(&self, url: &str) -> Result<Remote, BoxError> {
        let (size, header) = self.host.find(url)?;
        Ok(Remote { size, header })
    }

    fn open(
        &self,
        name: &Path,
        size: u64,
        wanted: &Arc<Wanted>,
    ) -> Result<Box<dyn EventReader>, BoxError> {
        Ok(Box::new(RootFile::new(
            self.host.open_tree(name, &self.tree)?,
            size,
            wanted,
        )?))
    }

    fn check(&self, columns: Schema) -> Result<(), BoxError> {
        let no_rows = RecordBatchIterator::new([], Arc::new(columns));
        Ok(self
            .host
            .check_branches(ArrowStream::new(Box::new(no_rows)))?)
    }

    fn write(
        &self,
        path: &Path,
        results: Box<dyn RecordBatchReader + Send>,
        kept: usize,
    ) -> Result<(), BoxError> {
        Ok((self.host).write_tree(path, &self.tree, ArrowStream::new(results), kept)?)
    }
}

/// A producer and its job, whatever their types.
#[derive(Clone)]
pub struct Hosted {
    job: fn() -> Job,
    /// The library that the host has loaded.
    library: PathBuf,
    signature: &'static Signature,
    event: fn() -> Field,
    parameters: fn() -> Field,
    check_parameters: fn(&SettingsFile) -> sonic_client::Result<()>,
    connect: fn(&Setup) -> LocalBoxFuture<'_, sonic_client::Result<SharedStage>>,
}

type SharedStage = Box<dyn Stage + Send + Sync>;

impl Hosted {
    /// The producer `P`, with what `job` says about its sample, settings and fallback.
    pub fn new<P>(job: fn() -> Job) -> Self
    where
        P: Producer + DeserializeOwned,
        P::Event: DeserializeOwned + Send + 'static,
        P::Product: Serialize,
    {
        Self {
            job,
            library: PathBuf::new(),
            signature: P::SIGNATURE,
            event: Field::of::<P::Event>,
            parameters: Field::of::<P>,
            check_parameters: |settings| settings.parameters::<P>().map(drop),
            connect: |setup| {
                Box::pin(async {
                    let process = setup.process::<P>(setup.own.file.parameters()?).await?;
                    Ok(Box::new(Typed::new(process)) as SharedStage)
                })
            },
        }
    }

    /// Says which file the host has loaded. A folder `models` beside it is the default repository.
    #[must_use]
    pub fn loaded_from(self, library: PathBuf) -> Self {
        Self { library, ..self }
    }

    fn job(&self, args: Vec<OsString>) -> Job {
        let job = (self.job)().args(args);
        let models = Some(self.library.with_file_name("models")).filter(|folder| folder.is_dir());
        Job {
            models: models.or(job.models),
            program: Some(self.library.clone()),
            ..job
        }
    }

    /// JSON with the job's `command` and `about`, the `parameters` and the `event` as trees of
    /// fields, and the names of all `settings`.
    #[must_use]
    pub fn describe(&self) -> String {
        let job = (self.job)();
        let description = json!({
            "command": job.name.split_once(' ').map(|(_, command)| command),
            "about": job.about,
            "parameters": (self.parameters)().describe(),
            "event": (self.event)().describe(),
            "settings": key_names().collect::<Vec<_>>(),
        });
        description.to_string()
    }

    /// Runs the job as a program's `main` does, and gives the exit status.
    pub fn main(&self, host: impl Host, args: Vec<OsString>) -> u8 {
        let (mut job, host) = (self.job(args), Arc::new(host));
        job.name = python_command(&job.name);
        run::command_line(job, |job, flags, console| {
            let Some((address, out)) = flags.dask.as_ref().zip(flags.out.as_ref()) else {
                return self.execute(host, job, flags, console);
            };
            let distribute = || {
                // A mistake in the settings would otherwise fail every task.
                flags.settings(&job).map_err(|error| error.to_string())?;
                let inputs = Location::named(&flags.events, flags.files_from.as_deref())
                    .map_err(|error| error.to_string())?;
                let inputs = inputs
                    .iter()
                    .map(|input| (input.display().to_string(), url::shown(input).into()));
                host.distribute(address, inputs.collect(), out, flags.quiet)
            };
            distribute().map_or_else(|why| BoxError::from(why).into(), |()| Stop::Finished)
        })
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
        host: impl Host,
        args: Vec<OsString>,
        folder: &Path,
        [input, out]: [PathBuf; 2],
        settled: &str,
        only_checks: bool,
    ) -> Result<(), String> {
        let mut job = self.job(args);
        let mut flags = Flags::of(&job).map_err(|error| error.to_string())?;
        if only_checks && flags.overwrite {
            return Ok(());
        }
        flags.narrow(folder, input, out);
        let settled = serde_json::from_str(settled).map_err(|error| error.to_string())?;
        job.defaults = job.defaults.settled(settled);
        (job.takes_signals, job.only_checks) = (false, only_checks);
        let stop = self.execute(Arc::new(host), job, &flags, &Console::silent());
        stop.error().map_or(Ok(()), Err)
    }

    fn execute(&self, host: Arc<dyn Host>, mut job: Job, flags: &Flags, console: &Console) -> Stop {
        let tree = flags.tree.as_deref().unwrap_or(DEFAULT_TREE).to_owned();
        job.root = Some(Arc::new(HostsRoot { host, tree }));
        run::execute(job, flags, console, (self.event)(), async |setup| {
            Ok(AnyStage::Shared((self.connect)(setup).await?))
        })
    }
}
