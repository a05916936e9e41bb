//! A scratch folder, in which whole programs are run and measured.

use std::path::PathBuf;
use std::process::Command;

use sonic_tests::{analysis_python, root};
use tempfile::TempDir;

use crate::experiments::beside_this_program;

pub(crate) struct Workplace {
    python: PathBuf,
    folder: TempDir,
}

/// What a program used, from its start to its exit.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    /// In seconds.
    pub(crate) cpu: f64,
    pub(crate) seconds: f64,
    /// The peak of its resident memory.
    pub(crate) megabytes: f64,
}

impl Workplace {
    /// `None` without the Python that has awkward.
    pub(crate) fn new() -> Option<Self> {
        Some(Self {
            python: analysis_python()?,
            folder: TempDir::new().expect("a folder can be made"),
        })
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.folder.path().join(name).exists()
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        std::fs::write(self.folder.path().join(name), text).expect("the folder is ours");
    }

    pub(crate) fn python(&self) -> Command {
        Command::new(&self.python)
    }

    /// Python with a script of `tests/python`.
    pub(crate) fn script(&self, name: &str) -> Command {
        let mut command = self.python();
        command.arg(root().join("tests/python").join(name));
        command
    }

    /// Runs a command that has to succeed, and gives what it printed.
    pub(crate) fn run(&self, command: &mut Command) -> String {
        // `scripts/bench` installs the modules there. No program is to pay for idle BLAS threads,
        // or for compiling Python again and again.
        let modules = std::env::join_paths(["python", "sonic-package"].map(beside_this_program));
        command
            .env("PYTHONPATH", modules.expect("no path has a colon"))
            .env_remove("PYTHONDONTWRITEBYTECODE")
            .env("OPENBLAS_NUM_THREADS", "1");
        let output = command.current_dir(self.folder.path()).output();
        let output = output.expect("the program starts");
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{said}");
        String::from_utf8_lossy(&output.stdout).into_owned()
    }

    pub(crate) fn measure(&self, command: &Command) -> Usage {
        let mut measured = self.script("usage.py");
        measured.arg(command.get_program()).args(command.get_args());
        let variables = command.get_envs();
        measured.envs(variables.filter_map(|(name, value)| Some((name, value?))));
        let figures = self.run(&mut measured);
        let figures: Vec<_> = figures.split_whitespace().flat_map(str::parse).collect();
        let [cpu, seconds, megabytes] = figures.try_into().expect("it prints three figures");
        Usage {
            cpu,
            seconds,
            megabytes,
        }
    }
}
