//! What a program says about its job.

use std::ffi::OsString;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use sonic_client::{Cores, Fallback, Settings};

use crate::read::{Root, RootAccess};
use crate::resume::Weights;

pub(crate) type MakeFallback = Box<dyn FnOnce(PathBuf, &Cores) -> Arc<dyn Fallback>>;

/// A model that is on this machine, though perhaps in no repository.
#[derive(Clone)]
pub struct LocalModel {
    /// Makes the fallback that serves the model, on these cores.
    #[expect(clippy::type_complexity, reason = "an alias would only hide it")]
    pub fallback: Arc<dyn Fn(&Cores) -> Arc<dyn Fallback> + Send + Sync>,
    /// Where the network is.
    pub weights: Weights,
    /// The model's other files, such as its config. No output may replace one.
    pub files: Vec<PathBuf>,
}

/// A program that runs producers over files of events. Its `--help` lists the flags.
///
/// Flags override the settings file, which overrides the [`defaults`](Self::defaults).
#[must_use]
pub struct Job {
    pub(crate) name: String,
    pub(crate) about: Option<String>,
    pub(crate) args: Option<Vec<OsString>>,
    /// Each flag with its help.
    pub(crate) switches: Vec<(&'static str, &'static str)>,
    pub(crate) sample: Option<&'static [u8]>,
    pub(crate) config: Option<PathBuf>,
    pub(crate) built_in_config: Option<&'static str>,
    pub(crate) models: Option<PathBuf>,
    pub(crate) fallback: Option<MakeFallback>,
    pub(crate) defaults: Settings,
    /// The library that holds the producer, if a host's program has loaded it.
    pub(crate) program: Option<PathBuf>,
    pub(crate) root: Option<Arc<dyn Root>>,
    /// Whether the first argument names the model.
    pub(crate) takes_a_model: bool,
    /// What takes the place of `fallback` and its repository.
    pub(crate) local_model: Option<LocalModel>,
    /// The name and the text of a recipe's file, and of the flags that are laid over it.
    pub(crate) recipe: Vec<(PathBuf, String)>,
    /// Whether the command checks a recipe and its inputs, and runs nothing.
    pub(crate) only_checks: bool,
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
            takes_a_model: false,
            local_model: None,
            recipe: Vec::new(),
            only_checks: false,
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
    /// The file's `models` also holds when `--config` names a file that has none.
    pub fn config(mut self, path: impl Into<PathBuf>) -> Self {
        self.config = Some(path.into());
        self
    }

    /// A copy of the [settings file](Self::config), from `include_str!`, for a program that is moved.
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

    pub(crate) fn arguments(&self) -> Vec<OsString> {
        (self.args.clone()).unwrap_or_else(|| std::env::args_os().skip(1).collect())
    }

    /// The command that runs the job inside Python, whose modules have no `-`.
    pub(crate) fn python_command(&self) -> String {
        if self.takes_a_model {
            return self.name.clone();
        }
        let name = &self.name;
        let (program, command) = name.split_at(name.find(' ').unwrap_or(name.len()));
        format!("python -m {}{command}", program.replace('-', "_"))
    }

    pub(crate) fn root_access(&self) -> RootAccess {
        let (owner, command) = if self.takes_a_model {
            (
                "the `sonic` of the pip package",
                format!("{} MODEL", self.name),
            )
        } else {
            ("the producer's Python module", self.python_command())
        };
        (self.root.clone()).map_or(RootAccess::Python { owner, command }, RootAccess::Host)
    }

    /// The file that holds the producer's code.
    pub(crate) fn program(&self) -> PathBuf {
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
