//! A real Triton on loopback, from the wheel that `scripts/setup` installs.
//!
//! ```no_run
//! # fn test() -> Option<()> {
//! let config = r#"
//!     input { name: "x" data_type: TYPE_FP32 dims: 3 }
//!     output { name: "y" data_type: TYPE_FP32 dims: 3 }"#;
//! let triton = sonic_tests::Triton::builder()
//!     .echo("echo", config)
//!     .onnx(sonic_tests::shared("cms/models/deepmet")?)
//!     .start()?;
//! println!("{}", triton.address());
//! # Some(()) }
//! ```

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tempfile::TempDir;
use tokio::net::TcpSocket;

use crate::{root, skip};

/// Triton starts in seconds; this is for a machine that is busy with other tests.
const PATIENCE: Duration = Duration::from_mins(5);

/// The Python that has tritonclient, onnx and onnxruntime, or `None` if the test has to [`skip`].
pub fn python() -> Option<PathBuf> {
    installed("venv/bin/python")
}

/// The library of ONNX Runtime that [`python`] has, for `ORT_DYLIB_PATH`.
pub fn onnx_runtime() -> Option<PathBuf> {
    let entries = |folder: PathBuf| std::fs::read_dir(folder).into_iter().flatten().flatten();
    let pythons = entries(installed("venv/lib")?);
    let mut files =
        pythons.flat_map(|own| entries(own.path().join("site-packages/onnxruntime/capi")));
    let library = files.find(|file| {
        file.file_name()
            .to_string_lossy()
            .starts_with("libonnxruntime.")
    });
    Some(
        library
            .expect("`scripts/setup` installs onnxruntime")
            .path(),
    )
}

/// The Python that has what physicists analyse with: pyarrow, awkward and their like.
pub fn analysis_python() -> Option<PathBuf> {
    installed("analysis/bin/python")
}

/// Runs one of the project's scripts, and fails with its stderr if it does.
pub fn run_python(python: &Path, script: &str, arguments: &[impl AsRef<OsStr>]) {
    let mut command = Command::new(python);
    let output = command
        .env("ORT_DISABLE_TELEMETRY", "1")
        .arg(root().join(script))
        .args(arguments)
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
}

fn installed(path: &str) -> Option<PathBuf> {
    let cache = root().join(".cache");
    if cache.join("installed").exists() {
        Some(cache.join(path))
    } else {
        skip("real Triton and its Python are absent; `scripts/setup` installs them");
        None
    }
}

/// Copies a folder and all that is in it.
pub fn copy_folder(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap() {
        let from = entry.unwrap().path();
        let to = to.join(from.file_name().unwrap());
        if from.is_dir() {
            copy_folder(&from, &to);
        } else {
            // Unlike `fs::copy`, this leaves the copy of a read-only file writable.
            fs::write(to, fs::read(from).unwrap()).unwrap();
        }
    }
}

/// The models and flags of a [`Triton`].
///
/// A config that says `backend: "python"` or is an ensemble is used as it is. Any other is moved
/// to the Python backend.
#[must_use]
pub struct TritonBuilder {
    folder: TempDir,
    flags: Vec<OsString>,
}

impl TritonBuilder {
    /// Adds a model with `script` as the `model.py` of its version 1.
    pub fn model(self, name: &str, config: &str, script: &str) -> Self {
        self.file(format!("{name}/config.pbtxt"), config)
            .file(format!("{name}/1/model.py"), script)
    }

    /// Adds a model of `tests/models`, with `script` from `tests/python`.
    pub fn own(self, name: &str, script: &str) -> Self {
        let read = |path: String| fs::read_to_string(root().join("tests").join(path)).unwrap();
        let config = read(format!("models/{name}/config.pbtxt"));
        self.model(name, &config, &read(format!("python/{script}")))
    }

    /// Adds a model whose every output is the input at the same position in `config`.
    pub fn echo(self, name: &str, config: &str) -> Self {
        self.model(name, config, include_str!("../python/echo_model.py"))
    }

    /// Adds a copy of a model folder, whose versions' `model.onnx` files run in ONNX Runtime.
    pub fn onnx(self, model: impl AsRef<Path>) -> Self {
        let model = model.as_ref();
        let copy = repository(&self.folder).join(model.file_name().unwrap());
        copy_folder(model, &copy);
        for version in fs::read_dir(copy).unwrap() {
            let version = version.unwrap().path();
            if version.is_dir() {
                let script = include_str!("../python/onnx_model.py");
                fs::write(version.join("model.py"), script).unwrap();
            }
        }
        self
    }

    /// Writes a file in the model repository, such as labels or another version.
    pub fn file(self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> Self {
        let path = repository(&self.folder).join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
        self
    }

    /// Adds an argument of `tritonserver`, such as `--model-control-mode=explicit`.
    pub fn flag(mut self, flag: impl AsRef<OsStr>) -> Self {
        self.flags.push(flag.as_ref().to_owned());
        self
    }

    /// Starts the server and waits until it serves, or returns `None` if the test has to [`skip`].
    pub fn start(self) -> Option<Triton> {
        let program = installed("tritonserver")?;
        use_python_backend(&python()?, &repository(&self.folder));

        let reservation = TcpSocket::new_v4().unwrap();
        reservation.set_reuseaddr(true).unwrap();
        reservation.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        let mut triton = Triton {
            processes: None,
            program,
            flags: self.flags,
            reservation,
            folder: self.folder,
        };
        triton.restart();
        Some(triton)
    }
}

fn repository(folder: &TempDir) -> PathBuf {
    folder.path().join("models")
}

fn use_python_backend(python: &Path, repository: &Path) {
    let foreign: Vec<_> = fs::read_dir(repository)
        .unwrap()
        .map(|model| model.unwrap().path().join("config.pbtxt"))
        .filter(|config| {
            fs::read_to_string(config).is_ok_and(|text| {
                !text.contains(r#"backend: "python""#) && !text.contains("ensemble_scheduling")
            })
        })
        .collect();
    if !foreign.is_empty() {
        run_python(python, "tests/python/use_python_backend.py", &foreign);
    }
}

/// A running Triton. Dropping it ends its processes, and prints its log if the test is failing.
pub struct Triton {
    processes: Option<Processes>,
    program: PathBuf,
    flags: Vec<OsString>,
    /// Bound but never listening. Triton can share the port, and while it is down connections are
    /// refused and no other test can take it.
    reservation: TcpSocket,
    folder: TempDir,
}

impl Triton {
    /// Begins with an empty model repository.
    pub fn builder() -> TritonBuilder {
        let folder = TempDir::new().unwrap();
        fs::create_dir(repository(&folder)).unwrap();
        TritonBuilder {
            folder,
            flags: Vec::new(),
        }
    }

    /// Where it serves gRPC, the same after a restart.
    pub fn address(&self) -> SocketAddr {
        self.reservation.local_addr().unwrap()
    }

    /// The server's model repository.
    pub fn repository(&self) -> PathBuf {
        repository(&self.folder)
    }

    /// What it has printed since it last started.
    pub fn log(&self) -> String {
        let log = fs::read(self.folder.path().join("log")).unwrap_or_default();
        String::from_utf8_lossy(&log).into_owned()
    }

    /// Sends SIGTERM and returns at once. Triton finishes the requests that it has, then exits.
    pub fn terminate(&self) {
        let processes = self.processes.as_ref().expect("Triton is running");
        kill_process(Pid::from_child(&processes.server), Signal::TERM).unwrap();
    }

    /// Sends SIGKILL and waits until the server is gone.
    pub fn kill(&mut self) {
        self.processes = None;
    }

    /// Kills the server if it is running, starts it on the same port, and waits until it serves.
    pub fn restart(&mut self) {
        self.kill();
        let log = File::create(self.folder.path().join("log")).unwrap();
        let mut command = Command::new(&self.program);
        command
            .arg("--model-repository")
            .arg(self.repository())
            .args(["--allow-http=false", "--allow-metrics=false"])
            .arg(format!("--grpc-address={}", self.address().ip()))
            .arg(format!("--grpc-port={}", self.address().port()))
            .args(&self.flags)
            // The Python backend makes a folder there, which it leaves behind when it is killed.
            .env("TMPDIR", self.folder.path())
            .stdin(Stdio::null())
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        self.processes = Some(Processes::spawn(command));

        let deadline = Instant::now() + PATIENCE;
        while !self.log().contains("Started GRPCInferenceService") {
            let exit = self.processes.as_mut().unwrap().server.try_wait().unwrap();
            assert_eq!(exit, None, "Triton ended as it started");
            assert!(Instant::now() < deadline, "Triton did not start");
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Triton {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("Triton's log:\n{}", self.log());
        }
    }
}

/// The server and its Python stubs, in a process group that a watchdog leads.
struct Processes {
    server: Child,
    /// Cleans up when its input closes, which covers a test process that is killed.
    watchdog: Child,
    /// Begins the name of each file that the Python backend makes in `/dev/shm`.
    prefix: String,
}

impl Processes {
    fn spawn(mut server: Command) -> Self {
        let prefix = format!("sonic_tests_{:016x}_", fastrand::u64(..));
        let watchdog = Command::new("sh")
            .args([
                "-c",
                r#"read -r _; rm -f "/dev/shm/$0"*; kill -KILL 0"#,
                &prefix,
            ])
            .stdin(Stdio::piped())
            .process_group(0)
            .spawn()
            .unwrap();
        let server = server
            .arg(format!(
                "--backend-config=python,shm-region-prefix-name={prefix}"
            ))
            .process_group(watchdog.id().cast_signed())
            .spawn()
            .unwrap();
        Self {
            server,
            watchdog,
            prefix,
        }
    }
}

impl Drop for Processes {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.watchdog), Signal::KILL);
        let _ = self.server.wait();
        let _ = self.watchdog.wait();
        for file in fs::read_dir("/dev/shm").into_iter().flatten().flatten() {
            if file.file_name().to_string_lossy().starts_with(&self.prefix) {
                let _ = fs::remove_file(file.path());
            }
        }
    }
}
