//! Runs jobs in a scratch folder, and makes events for them.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const PRODUCERS: &str = env!("CARGO_BIN_EXE_sonic-producers");

/// The examples' folder. `cargo test` builds them too, unless it is told which tests to build.
static EXAMPLES: LazyLock<PathBuf> = LazyLock::new(|| {
    let build = [
        "build",
        "--workspace",
        "--examples",
        "--message-format=json",
    ];
    let messages = Run::of(sonic_tests::cargo().args(build)).ok();
    let skim = messages
        .iter()
        .find(|message| message["target"]["name"] == "skim");
    Path::new(skim.unwrap()["executable"].as_str().unwrap()).with_file_name("")
});

/// A job's working folder.
pub(crate) struct Folder(TempDir);

impl Folder {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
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

    pub(crate) fn size(&self, name: &str) -> u64 {
        fs::metadata(self.path(name)).map_or(0, |metadata| metadata.len())
    }

    pub(crate) fn command(&self, program: impl AsRef<OsStr>, args: &str) -> Command {
        let mut command = Command::new(program);
        command
            .args(args.split_whitespace())
            .current_dir(self.0.path())
            .env_remove("SONIC_LOCAL_BALANCER_HOST")
            .env_remove("SONIC_LOCAL_BALANCER_PORT")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// A job that may run on the stand-ins, which are the tests' networks.
    pub(crate) fn job(&self, args: &str) -> Command {
        self.plain_job(&format!("{args} --set allow_stand_in=true"))
    }

    /// `sonic-producers`, unless the first word is the name of an example.
    pub(crate) fn plain_job(&self, args: &str) -> Command {
        match args.split_once(' ') {
            Some((example @ ("odd" | "skim"), args)) => self.command(EXAMPLES.join(example), args),
            _ => self.command(PRODUCERS, args),
        }
    }

    pub(crate) fn run(&self, args: &str) -> Run {
        Run::of(&mut self.job(args))
    }

    /// The paths in one of its folders, in order.
    pub(crate) fn list(&self, folder: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(folder)).unwrap();
        let path = |entry: fs::DirEntry| {
            Path::new(folder)
                .join(entry.file_name())
                .display()
                .to_string()
        };
        let mut paths: Vec<_> = entries.flatten().map(path).collect();
        paths.sort();
        paths
    }

    /// One in which Python can run, unless the test has to skip.
    pub(crate) fn with_python() -> Option<Self> {
        sonic_tests::analysis_python().map(|_| Self::new())
    }

    /// Runs code that has `pa` and `pq`.
    #[track_caller]
    pub(crate) fn python(&self, code: &str) {
        let mut python = self.command(sonic_tests::analysis_python().unwrap(), "-c");
        Run::of(python.arg(format!(
            "import pyarrow as pa, pyarrow.parquet as pq\n{code}"
        )))
        .ok();
    }

    /// Runs a script of `tests/python`, and gives the JSON that it prints.
    #[track_caller]
    pub(crate) fn script(&self, line: &str) -> Vec<Value> {
        let (script, args) = line.split_once(' ').unwrap();
        let mut python = self.command(sonic_tests::analysis_python().unwrap(), "");
        python.arg(sonic_tests::root().join("tests/python").join(script));
        Run::of(python.args(args.split(' '))).ok()
    }

    /// A Parquet file's `types`, `metadata` and `rows`, as pyarrow reads them.
    #[track_caller]
    pub(crate) fn parquet(&self, name: &str) -> Value {
        self.script(&format!("parquet_to_json.py {name}")).remove(0)
    }

    /// Runs it with `input` coming through a pipe.
    pub(crate) fn pipe(&self, input: &[u8], args: &str) -> Run {
        let mut job = self.job(args).stdin(Stdio::piped()).spawn().unwrap();
        let mut stdin = job.stdin.take().unwrap();
        std::thread::scope(|scope| {
            // A job that fails stops reading.
            scope.spawn(move || _ = stdin.write_all(input));
            job.wait_with_output().unwrap().into()
        })
    }

    /// Has the reference data as `cms`, unless the test has to skip.
    pub(crate) fn with_cms() -> Option<Self> {
        let folder = Self::new();
        std::os::unix::fs::symlink(sonic_tests::shared("cms")?, folder.path("cms")).unwrap();
        Some(folder)
    }
}

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        Self {
            code: output.status.code(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Run {
    pub(crate) fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    /// The lines of a job that succeeded.
    #[track_caller]
    pub(crate) fn ok(&self) -> Vec<Value> {
        assert_eq!(self.code, Some(0), "{}", self.stderr);
        parse(&self.stdout)
    }

    #[track_caller]
    pub(crate) fn says(&self, parts: &[&str]) -> &Self {
        for part in parts {
            assert!(
                self.stderr.contains(part),
                "no {part:?} in:\n{}",
                self.stderr
            );
        }
        self
    }

    #[track_caller]
    pub(crate) fn fails(&self, parts: &[&str]) -> &Self {
        assert_eq!(self.code, Some(1), "{}", self.stderr);
        self.says(parts)
    }
}

pub(crate) fn parse(lines: &str) -> Vec<Value> {
    lines
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

pub(crate) fn lines(events: impl IntoIterator<Item = Value>) -> String {
    events
        .into_iter()
        .map(|event| event.to_string() + "\n")
        .collect()
}

pub(crate) fn gzip(text: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(text.as_ref()).unwrap();
    encoder.finish().unwrap()
}

pub(crate) fn model(name: &str) -> PathBuf {
    Path::new(sonic_producers::MODELS).join(name)
}

#[track_caller]
pub(crate) fn assert_near(found: &Value, expected: impl Into<Value>, tolerance: f64) {
    let expected = expected.into();
    let error = (found.as_f64().unwrap() - expected.as_f64().unwrap()).abs();
    assert!(
        error <= tolerance,
        "{found} is not within {tolerance} of {expected}"
    );
}

#[track_caller]
pub(crate) fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(5);
    while !condition() {
        assert!(Instant::now() < deadline, "waited in vain");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// A particle along x. DeepMET's stand-in gives minus the sum of their momenta.
pub(crate) fn candidate(pt: f64, pdg_id: i32) -> Value {
    json!({
        "pt": pt, "eta": 0.5, "phi": 0.0, "mass": 0.125, "dxy": 0.0, "dz": 0.25,
        "puppi_weight": 1.0, "charge": 1, "pdg_id": pdg_id, "from_pv": 3,
    })
}

/// An event whose px is minus its number.
pub(crate) fn pion_event(number: u32) -> Value {
    json!({"event": number, "pf": [candidate(number.into(), 211)]})
}

/// A FACILE event whose output on the stand-in, a weighted mean, is its number.
pub(crate) fn channel_event(number: u32) -> Value {
    json!({"event": number, "input": vec![number; 47]})
}

/// JSON Lines of such events.
pub(crate) fn channel_events(numbers: impl IntoIterator<Item = u32>) -> String {
    lines(numbers.into_iter().map(channel_event))
}

/// The values of one key in each result.
pub(crate) fn column(results: &[Value], key: &str) -> Value {
    results.iter().map(|result| result[key].clone()).collect()
}

/// The first jet of the sample.
pub(crate) fn jet() -> Value {
    parse(sonic_producers::particlenet::SAMPLE)[0]["jets"][0].take()
}
