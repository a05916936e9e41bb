//! Runs the program in a scratch folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;

/// The program with the words of `line`, to be run in `folder`.
pub(crate) fn command_in(folder: &Path, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_sonic"));
    command
        .args(line.split_whitespace())
        .current_dir(folder)
        .env_remove("SONIC_LOCAL_BALANCER_HOST")
        .env_remove("SONIC_LOCAL_BALANCER_PORT")
        .stdin(Stdio::null());
    command
}

pub(crate) fn sonic_in(folder: &Path, line: &str) -> Ran {
    command_in(folder, line).output().unwrap().into()
}

/// A command's working folder.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// One in which Python can run, unless the test has to skip.
    pub(crate) fn with_python() -> Option<Self> {
        sonic_tests::analysis_python().map(|_| Self::new())
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
        self
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        sonic_in(self.0.path(), line)
    }

    /// Runs `line`, followed by words that may have spaces.
    pub(crate) fn run_with(&self, line: &str, words: &[&str]) -> Ran {
        let mut command = command_in(self.0.path(), line);
        command.args(words).output().unwrap().into()
    }

    /// Runs code that has `pa` and `pq`, and gives the lines of JSON that it prints.
    #[track_caller]
    pub(crate) fn python(&self, code: &str) -> Vec<Value> {
        let code = format!("import pyarrow as pa, pyarrow.parquet as pq\n{code}");
        let mut python = Command::new(sonic_tests::analysis_python().unwrap());
        python.current_dir(self.0.path()).args(["-c", &code]);
        Ran::from(python.output().unwrap()).ok()
    }
}

/// A command that has ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        Self {
            status: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    /// The lines of JSON from a command that succeeded.
    #[track_caller]
    pub(crate) fn ok(&self) -> Vec<Value> {
        assert_eq!(self.status, Some(0), "{}", self.stderr);
        parse(&self.stdout)
    }

    /// Asserts that stderr has each of `parts`.
    #[track_caller]
    pub(crate) fn says(&self, parts: &[&str]) -> &Self {
        let said = &self.stderr;
        for part in parts {
            assert!(said.contains(part), "no {part:?} in:\n{said}");
        }
        self
    }

    #[track_caller]
    pub(crate) fn fails(&self, parts: &[&str]) -> &Self {
        assert_eq!(self.status, Some(1), "{}", self.stderr);
        self.says(parts)
    }
}

pub(crate) fn parse(lines: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap();
    lines.lines().map(parse).collect()
}

pub(crate) fn lines(events: impl IntoIterator<Item = Value>) -> String {
    let line = |event: Value| event.to_string() + "\n";
    events.into_iter().map(line).collect()
}

pub(crate) fn await_state(is_reached: impl Fn() -> bool) {
    let mut waits = (0..12_000).map(|_| sleep(Duration::from_millis(10)));
    while !is_reached() {
        waits.next().expect("the state is reached");
    }
}
