//! Runs the program, and cargo in the crates that it makes.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::thread;

use sonic_tests::{root, workspace_features};
use tempfile::TempDir;

pub(crate) const PROGRAM: &str = env!("CARGO_BIN_EXE_sonic-codegen");

pub(crate) const SMALL: &str = r#"
    max_batch_size: 4
    input { name: "x" data_type: TYPE_FP32 dims: 3 }
    output { name: "y" data_type: TYPE_FP32 dims: 3 }
"#;

/// A finished command.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) succeeded: bool,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        assert_ne!(output.status.code(), None, "a signal ended it: {output:?}");
        Self {
            succeeded: output.status.success(),
            stdout: String::from_utf8(output.stdout).unwrap(),
            stderr: String::from_utf8(output.stderr).unwrap(),
        }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn success(self) -> Self {
        assert!(self.succeeded, "it failed:\n{}{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that it failed, and that its message has each of `parts`.
    #[track_caller]
    pub(crate) fn failure(self, parts: &[&str]) -> Self {
        assert!(
            !self.succeeded,
            "it succeeded:\n{}{}",
            self.stdout, self.stderr
        );
        assert!(!self.stderr.contains("panicked"), "{}", self.stderr);
        assert_has(&self.stderr, parts);
        self
    }
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

pub(crate) fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

pub(crate) fn run_with_input(command: &mut Command, input: impl AsRef<[u8]>) -> Ran {
    let piped = Stdio::piped;
    let mut child = command
        .stdin(piped())
        .stdout(piped())
        .stderr(piped())
        .spawn()
        .unwrap();
    let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref());
    thread::scope(|scope| {
        // A program that refuses its input stops reading it.
        scope.spawn(move || _ = stdin.write_all(input));
        child.wait_with_output().unwrap().into()
    })
}

/// The program, in the project's folder.
pub(crate) fn codegen(arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    let mut command = Command::new(PROGRAM);
    command.args(arguments).current_dir(root());
    command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE");
    command
}

/// A temporary folder to work in.
pub(crate) struct Sandbox(TempDir);

impl Sandbox {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(path)
    }

    pub(crate) fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> &Self {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    pub(crate) fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    pub(crate) fn codegen(&self, arguments: &[&str]) -> Ran {
        run(codegen(arguments).current_dir(self.path("")))
    }

    /// Every file below `folder`, by its path from there.
    pub(crate) fn files(&self, folder: &str) -> Vec<String> {
        let folder = glob::Pattern::escape(self.path(folder).to_str().unwrap());
        let paths = glob::glob(&format!("{folder}/**/*"))
            .unwrap()
            .map(Result::unwrap);
        let inside = |path: PathBuf| {
            path.strip_prefix(&folder)
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned()
        };
        paths.filter(|path| path.is_file()).map(inside).collect()
    }
}

pub(crate) fn share_builds(command: &mut Command) -> &mut Command {
    sonic_tests::share_builds(
        command,
        Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap(),
    )
}

/// Cargo in a generated crate, with the workspace's versions and features of the dependencies.
pub(crate) fn cargo(folder: &Path, arguments: &[&str]) -> Command {
    let path = folder.join("Cargo.toml");
    let manifest = fs::read_to_string(&path).unwrap();
    if !manifest.contains(workspace_features()) {
        fs::write(path, manifest + workspace_features()).unwrap();
    }
    plain_cargo(folder, arguments)
}

/// Cargo in a generated crate, whose manifest it leaves as it is.
pub(crate) fn plain_cargo(folder: &Path, arguments: &[&str]) -> Command {
    let lock = folder.join("Cargo.lock");
    if !lock.exists() {
        fs::copy(root().join("Cargo.lock"), lock).unwrap();
    }
    let mut command = Command::new(env!("CARGO"));
    share_builds(command.args(arguments).current_dir(folder));
    command
}

/// Builds a scaffold, which has to be formatted and free of warnings, and returns its program.
#[track_caller]
pub(crate) fn build(folder: &Path) -> PathBuf {
    run(&mut cargo(folder, &["fmt", "--check"])).success();
    let built = run(&mut cargo(folder, &["build", "--message-format=json"])).success();
    assert!(!built.stderr.contains("warning"), "{}", built.stderr);
    let mut program = None;
    for line in built.stdout.lines() {
        let message: serde_json::Value = serde_json::from_str(line).unwrap();
        assert_ne!(
            message["reason"], "compiler-message",
            "{}",
            message["message"]["rendered"]
        );
        program = message["executable"]
            .as_str()
            .map(PathBuf::from)
            .or(program);
    }
    program.expect("a scaffold has a program")
}

/// Bash, with the program on its path.
pub(crate) fn shell(script: &str) -> Command {
    let inherited = std::env::var_os("PATH").unwrap();
    let ours = Path::new(PROGRAM).parent().unwrap().to_owned();
    let path = std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&inherited)));
    let mut command = Command::new("bash");
    command
        .args(["-euo", "pipefail", "-c", script])
        .env("PATH", path.unwrap());
    command
}

/// The info string and the text of each fenced block in a page of the manual.
pub(crate) fn code_blocks(page: &str) -> Vec<(String, String)> {
    let page = fs::read_to_string(root().join(page)).unwrap();
    let block = |fenced: &str| {
        let (info, text) = fenced.split_once('\n').unwrap();
        (info.to_owned(), format!("{text}\n"))
    };
    page.split("\n```").skip(1).step_by(2).map(block).collect()
}
