//! The command-line runner that every producer gets: events in, one result for each out.
//!
//! ```no_run
//! use std::process::ExitCode;
//!
//! use serde::{Deserialize, Serialize};
//! use sonic_runtime::job::Job;
//! use sonic_runtime::{Producer, Result, SonicModel};
//!
//! /// Its fields are the keys of `[producer]` in the settings.
//! #[derive(SonicModel, Deserialize)]
//! #[sonic(config = "../models/facile_all_v2/config.pbtxt")]
//! struct FacileProducer;
//!
//! #[derive(Deserialize)]
//! struct Event {
//!     charge: f32,
//! }
//!
//! impl Producer for FacileProducer {
//!     type Event = Event;
//!     type State = ();
//!     type Product = f32;
//!
//!     fn acquire(&self, event: &Event, inputs: &mut FacileInputs) -> Result<()> {
//!         inputs.push().input.fill(event.charge);
//!         Ok(())
//!     }
//!
//!     fn produce(&self, _: &Event, (): (), outputs: &FacileOutputs) -> Result<f32> {
//!         Ok(outputs.output_bias_add()[0][0])
//!     }
//! }
//!
//! fn main() -> ExitCode {
//!     Job::new("facile").sample(r#"{"charge": 1.5}"#).run::<FacileProducer>()
//! }
//! ```

mod advice;
#[cfg(feature = "parquet")]
mod columnar;
pub mod data;
mod datum;
mod endings;
mod event;
mod flags;
#[cfg(feature = "host")]
#[doc(hidden)]
pub mod host;
mod json;
mod keep;
mod own_settings;
mod pipeline;
mod read;
mod report;
mod rerun;
mod root;
mod run;
mod sample;
mod setup;
mod signals;
mod unused;
mod url;
mod watch;
mod window;
mod workers;
mod write;

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::setup::Setup;
use sonic_client::{Cores, Error, Fallback, Producer, Result, Settings};

type MakeFallback = Box<dyn FnOnce(PathBuf, &Cores) -> Arc<dyn Fallback>>;

/// A program that runs producers over files of events. Its `--help` lists the flags.
///
/// Flags override the settings file, which overrides the [`defaults`](Self::defaults).
#[must_use]
pub struct Job {
    name: String,
    about: Option<String>,
    args: Option<Vec<OsString>>,
    /// Each flag with its help.
    switches: Vec<(&'static str, &'static str)>,
    sample: Option<&'static [u8]>,
    config: Option<PathBuf>,
    built_in_config: Option<&'static str>,
    models: Option<PathBuf>,
    fallback: Option<MakeFallback>,
    defaults: Settings,
    /// The library that holds the producer, if a host's program has loaded it.
    program: Option<PathBuf>,
    root: Option<Arc<dyn root::Root>>,
}

impl Job {
    /// A job that `--help` calls `name`.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            about: None,
            args: None,
            switches: Vec::new(),
            sample: None,
            config: None,
            built_in_config: None,
            models: None,
            fallback: None,
            defaults: Settings::new(),
            program: None,
            root: None,
        }
    }

    /// The first line of `--help`.
    pub fn about(mut self, about: impl Into<String>) -> Self {
        self.about = Some(about.into());
        self
    }

    /// The events of `--sample` and of the bare command, as JSON Lines or gzip of them.
    pub fn sample(mut self, events: &'static (impl AsRef<[u8]> + ?Sized)) -> Self {
        self.sample = Some(events.as_ref());
        self
    }

    /// The settings file to read when there is no `--config`. A relative path may be missing.
    ///
    /// A file in a crate is read only while the program is where cargo put it. A copy of the program
    /// reads the file of that name beside it, or the [built-in one](Self::built_in_config), or fails.
    ///
    /// Its `models` also holds when `--config` names a file that has none.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
    }

    /// A copy of that file, from `include_str!`, for a program that is copied elsewhere.
    ///
    /// A file of that name beside the program comes first. Relative paths start at that folder.
    pub fn built_in_config(mut self, text: &'static str) -> Self {
        self.built_in_config = Some(text);
        self
    }

    /// The fallback's model repository, unless a flag or a settings file names one.
    pub fn models(mut self, folder: impl Into<PathBuf>) -> Self {
        self.models = Some(folder.into());
        self
    }

    /// How to make the local fallback for a model repository, such as
    /// `sonic_server::LocalServer::new`.
    pub fn fallback<F: Fallback>(mut self, make: impl FnOnce(PathBuf) -> F + 'static) -> Self {
        self.fallback = Some(Box::new(|folder, cores| {
            let mut fallback = make(folder);
            fallback.share_cores(cores);
            Arc::new(fallback)
        }));
        self
    }

    /// The settings that the file and the flags start from. Add your own converters here.
    pub fn defaults(mut self, settings: Settings) -> Self {
        self.defaults = settings;
        self
    }

    /// Adds a flag that turns on a `bool` parameter: `"ignore-leptons"` for `ignore_leptons`.
    pub fn switch(mut self, flag: &'static str, help: &'static str) -> Self {
        self.switches.push((flag, help));
        self
    }

    /// The arguments to use in place of the program's, such as those that follow a subcommand.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args = Some(args.into_iter().map(Into::into).collect());
        self
    }

    /// Runs one producer, which is deserialised from the `[producer]` table of the settings.
    ///
    /// It is meant to be all that `main` does. It takes over Ctrl-C and SIGTERM, prints `tracing`
    /// events unless a subscriber is set, and reports its own errors.
    ///
    /// # Panics
    ///
    /// If it is called from async code.
    #[must_use = "return it from `main`"]
    pub fn run<P>(self) -> ExitCode
    where
        P: Producer + DeserializeOwned,
        P::Event: DeserializeOwned + Send + 'static,
        P::Product: Serialize,
    {
        self.run_in_parallel(run::connect::<P>)
    }

    /// Like [`run`](Self::run), for any number of producers and any type of parameters.
    ///
    /// `prepare` connects the producers, and returns the function that turns an event into its
    /// line, or drops it with `None`. That function runs on many events at once, on the thread
    /// that does the I/O, so it must not block. [`run_in_parallel`](Self::run_in_parallel) can use
    /// more threads.
    ///
    /// # Panics
    ///
    /// If it is called from async code.
    #[must_use = "return it from `main`"]
    pub fn run_with<Parameters, Event, Line, Process>(
        self,
        prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
    ) -> ExitCode
    where
        Parameters: DeserializeOwned,
        Event: DeserializeOwned + Send + 'static,
        Line: Serialize,
        Process: AsyncFn(&Event) -> Result<Option<Line>>,
    {
        run::main(self, prepare, None)
    }

    /// Like [`run_with`](Self::run_with), for a function that threads can share. If it keeps one
    /// core busy, it is spread over all that the `threads` setting allows.
    ///
    /// # Panics
    ///
    /// If it is called from async code.
    #[must_use = "return it from `main`"]
    pub fn run_in_parallel<Parameters, Event, Line, Process>(
        self,
        prepare: impl AsyncFnOnce(&Setup, Parameters) -> Result<Process>,
    ) -> ExitCode
    where
        Parameters: DeserializeOwned,
        Event: DeserializeOwned + Send + 'static,
        Line: Serialize,
        Process: AsyncFn(&Event) -> Result<Option<Line>> + Sync,
    {
        run::main(self, prepare, Some(workers::start))
    }

    fn arguments(&self) -> Vec<OsString> {
        (self.args.clone()).unwrap_or_else(|| std::env::args_os().skip(1).collect())
    }

    /// The file that holds the producer's code.
    fn program(&self) -> PathBuf {
        (self.program.clone()).unwrap_or_else(|| std::env::current_exe().unwrap_or_default())
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// Parses one event's JSON as a job does, with `NaN`, `null` for a float and `211.0` for an integer.
///
/// # Errors
///
/// If the text does not fit `T`. The error names the field.
pub fn parse_event<T: DeserializeOwned>(text: &str) -> Result<T> {
    json::parse(text).map_err(Error::event)
}
