//! The clients. Each is a process that sends requests until it is killed.

pub(crate) mod fill;
mod sonic;
mod tcp;
mod tonic;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::Command;

use clap::{Parser, ValueEnum};

pub(crate) use self::sonic::Facile;
pub(crate) use self::tcp::Sink;
use crate::workload::Workload;

/// The first argument with which this program is one of the Rust clients.
pub(crate) const SUBCOMMAND: &str = "client";

const IN_FLIGHT: usize = 4;

/// Without these, glibc hands each large buffer back to the kernel, and faults it in again.
pub(crate) const TUNED_ALLOCATOR: [(&str, &str); 2] = [
    ("MALLOC_MMAP_THRESHOLD_", "33554432"),
    ("MALLOC_TRIM_THRESHOLD_", "1073741824"),
];

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Kind {
    /// Ours, with shared memory off
    Sonic,
    /// Plain generated stubs
    Tonic,
    /// The same, with glibc's allocator told to keep its memory, and with no pacing
    TonicTuned,
    /// NVIDIA's C++ client, as `perf_analyzer` drives it
    Cpp,
    /// The same, with glibc's allocator told to keep its memory
    CppTuned,
    /// NVIDIA's Python client
    Python,
    /// Ours over HTTP, with shared memory off
    SonicHttp,
    /// NVIDIA's Python client over HTTP, with glibc's allocator told to keep its memory
    PythonHttp,
    /// Our Python package's `sonic.Model`, on threads
    SonicModel,
    /// The same, with `await`
    SonicModelAwait,
    /// The bytes alone, on a bare socket
    Tcp,
    /// Ours, with shared memory
    SonicShm,
    /// The C++ client, with a region that it fills only once
    CppShm,
    /// No request: the values written once into memory
    Fill,
}

impl Kind {
    pub(crate) const ALL: [Self; 14] = [
        Self::Sonic,
        Self::Tonic,
        Self::TonicTuned,
        Self::Cpp,
        Self::CppTuned,
        Self::Python,
        Self::SonicHttp,
        Self::PythonHttp,
        Self::SonicModel,
        Self::SonicModelAwait,
        Self::Tcp,
        Self::SonicShm,
        Self::CppShm,
        Self::Fill,
    ];

    pub(crate) fn name(self) -> String {
        self.to_possible_value()
            .expect("none is hidden")
            .get_name()
            .to_owned()
    }

    pub(crate) fn command(self, workload: Workload, server: SocketAddr) -> Command {
        let tools = sonic_tests::root().join(".cache");
        let (server, entries) = (server.to_string(), workload.entries().to_string());
        let mut command;
        match self {
            Self::Python | Self::PythonHttp => {
                let script = match self {
                    Self::Python => "tests/python/bench_client.py",
                    _ => "tests/python/bench_http_client.py",
                };
                command = Command::new(tools.join("venv/bin/python"));
                command.arg(sonic_tests::root().join(script));
                command.args([&server, workload.model(), &entries, &IN_FLIGHT.to_string()]);
            }
            Self::SonicModel | Self::SonicModelAwait => {
                // The same interpreter and numpy as for NVIDIA's client.
                command = Command::new(tools.join("venv/bin/python"));
                command.env("PYTHONPATH", this_program().with_file_name("sonic-package"));
                command.arg(sonic_tests::root().join("tests/python/bench_model.py"));
                command.args([&server, workload.model(), &entries, &IN_FLIGHT.to_string()]);
                command.args((self == Self::SonicModelAwait).then_some("--await"));
            }
            Self::Cpp | Self::CppTuned | Self::CppShm => {
                command = Command::new(tools.join("perf_analyzer/run"));
                command.args([
                    "-i",
                    "grpc",
                    "-u",
                    &server,
                    "-m",
                    workload.model(),
                    "-b",
                    &entries,
                ]);
                command.args(["--concurrency-range", &IN_FLIGHT.to_string()]);
                command.args(["--measurement-interval", "600000"]);

                if self == Self::CppShm {
                    command.args(["--shared-memory", "system"]);
                }
            }
            Self::Sonic
            | Self::SonicHttp
            | Self::SonicShm
            | Self::Tonic
            | Self::TonicTuned
            | Self::Tcp => {
                command = Command::new(this_program());
                command.args([SUBCOMMAND, &self.name(), workload.name(), &server]);
            }
            Self::Fill => unreachable!("it is measured in this process"),
        }
        if matches!(self, Self::TonicTuned | Self::CppTuned | Self::PythonHttp) {
            command.envs(TUNED_ALLOCATOR);
        }
        command
    }
}

fn this_program() -> PathBuf {
    std::env::current_exe().expect("this program has a path")
}

#[derive(Parser)]
pub(crate) struct Run {
    kind: Kind,
    workload: Workload,
    server: SocketAddr,
    /// Process a stream of events with this `batch_size`
    #[arg(long)]
    stream: Option<usize>,
}

impl Run {
    pub(crate) fn run(self) {
        // Both Rust clients get the runtime that costs them least.
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build();
        let runtime = runtime.expect("a runtime can be made");
        let result = match self.kind {
            Kind::Sonic | Kind::SonicHttp | Kind::SonicShm => runtime.block_on(sonic::run(&self)),
            Kind::Tonic | Kind::TonicTuned => runtime.block_on(tonic::run(&self)),
            Kind::Tcp => runtime.block_on(tcp::run(self.workload, self.server)),
            _ => Err("that client is not run in this way".into()),
        };
        result.expect("the client runs until it is killed");
    }
}

/// Keeps [`IN_FLIGHT`] requests out, each from a task of its own, until one fails.
async fn keep_in_flight<F>(mut worker: impl FnMut() -> F) -> Result<(), sonic_runtime::BoxError>
where
    F: Future<Output = Result<(), sonic_runtime::BoxError>> + Send + 'static,
{
    let mut workers: tokio::task::JoinSet<_> = (0..IN_FLIGHT).map(|_| worker()).collect();
    workers.join_next().await.expect("there are workers")?
}
