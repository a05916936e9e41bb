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
use std::fs;
use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use sonic_runtime::{Protocol, Server};
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::port::Ports;
use crate::{root, skip};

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

pub(crate) fn installed(path: &str) -> Option<PathBuf> {
    let cache = root().join(".cache");
    if cache.join("installed").exists() {
        Some(cache.join(path))
    } else {
        skip("the real servers and their Python are absent; `scripts/setup` installs them");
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

        let mut triton = Triton {
            daemon: None,
            program,
            flags: self.flags,
            ports: Ports::reserve(),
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

/// A running Triton. Dropping it ends its processes.
pub struct Triton {
    daemon: Option<Daemon>,
    program: PathBuf,
    flags: Vec<OsString>,
    ports: Ports,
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
        self.ports.address(Protocol::Grpc)
    }

    /// Where it serves HTTP, the same after a restart.
    pub fn http_address(&self) -> SocketAddr {
        self.ports.address(Protocol::Http)
    }

    /// The port of one protocol, as a client's settings name it.
    pub fn server(&self, protocol: Protocol) -> Server {
        self.ports.server(protocol)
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
        let daemon = self.daemon.as_ref().expect("Triton is running");
        daemon.signal(Signal::TERM);
    }

    /// Sends SIGKILL and waits until the server is gone.
    pub fn kill(&mut self) {
        self.daemon = None;
    }

    /// Kills the server if it is running, starts it on the same port, and waits until it serves.
    pub fn restart(&mut self) {
        self.kill();
        let (grpc, http) = (self.address(), self.http_address());
        let mut command = Command::new(&self.program);
        command
            .arg("--model-repository")
            .arg(self.repository())
            .arg("--allow-metrics=false")
            .arg(format!("--grpc-address={}", grpc.ip()))
            .arg(format!("--grpc-port={}", grpc.port()))
            .arg(format!("--http-address={}", http.ip()))
            .arg(format!("--http-port={}", http.port()))
            .args(&self.flags);
        let mut daemon = Daemon::spawn(self.folder.path(), |prefix| {
            command.arg(format!(
                "--backend-config=python,shm-region-prefix-name={prefix}"
            ))
        });
        // It logs this a moment before it listens.
        daemon.wait_until(|log| {
            log.contains("Started HTTPService") && TcpStream::connect(http).is_ok()
        });
        self.daemon = Some(daemon);
    }
}
