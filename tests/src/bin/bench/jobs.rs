//! Whole jobs on PFNano's columns, from the start of the process to its exit.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use sonic_tests::{analysis_python, root, run_python, shared};
use tempfile::TempDir;

use crate::clients::TUNED_ALLOCATOR;
use crate::experiments::beside_this_program;
use crate::report::Report;

const EVENTS: u32 = 5_000;

/// Each file's name, its number of events, and its number of columns that no job needs.
const FILES: [(&str, u32, u32); 5] = [
    ("plain", EVENTS, 0),
    ("wide", EVENTS, 1_000),
    ("long", 10 * EVENTS, 0),
    ("plain.root", EVENTS, 0),
    ("long.root", 10 * EVENTS, 0),
];

pub(crate) struct Jobs {
    python: PathBuf,
    folder: TempDir,
}

impl Jobs {
    /// `None` without CMS's events, which the files repeat.
    pub(crate) fn prepare() -> Option<Self> {
        let (source, python) = (shared("cms/events/pfnano.parquet")?, analysis_python()?);
        let folder = TempDir::new().expect("a folder can be made");
        for (name, events, unused) in FILES {
            let (target, counts) = (
                folder.path().join(name),
                [events, unused].map(|n| n.to_string()),
            );
            let arguments = [
                source.as_path(),
                &target,
                Path::new(&counts[0]),
                Path::new(&counts[1]),
            ];
            run_python(&python, "tests/python/bench_events.py", &arguments);
        }
        Some(Self { python, folder })
    }

    pub(crate) fn compare(&self, server: SocketAddr, report: &mut Report) {
        let (server, binary) = (server.to_string(), beside_this_program("sonic-producers"));
        for (file, events, _) in FILES {
            let (name, format) = file.split_once('.').unwrap_or((file, "parquet"));
            let mut record = |name: &str, command: &mut Command| {
                let [cpu, seconds, megabytes] = self.usage(command);
                let events = f64::from(events);
                report.add(
                    &format!("{format}_job_cpu_per_event"),
                    name,
                    cpu * 1e6 / events,
                );
                report.add(
                    &format!("{format}_job_events_per_second"),
                    name,
                    events / seconds,
                );
                report.add(&format!("{format}_job_peak_megabytes"), name, megabytes);
            };
            let mut job = self.measured();
            match format {
                "root" => job.arg(&self.python).args(["-m", "sonic_producers"]),
                _ => job.arg(&binary),
            };
            let flags = "--keep run,luminosityBlock,event --overwrite --quiet --set use_shared_memory=false";
            job.args(["deepmet-pfnano", file, "--server", &server])
                .args(flags.split(' '));
            job.args(["--out", &format!("sonic.{format}")]);
            if name != "plain" {
                record(&format!("sonic_{name}"), &mut job);
                continue;
            }
            record("sonic", &mut job);

            let peer = || {
                let (mut peer, script) =
                    (self.measured(), root().join("tests/python/bench_job.py"));
                peer.arg(&self.python).arg(script).args([
                    file,
                    &server,
                    &format!("python.{format}"),
                ]);
                peer
            };
            record("python", &mut peer());
            record("python_tuned", peer().envs(TUNED_ALLOCATOR));
            if format == "root" {
                record("coffea", peer().arg("coffea"));
            }
        }
    }

    /// Runs the arguments that are added to it.
    fn measured(&self) -> Command {
        let mut command = Command::new(&self.python);
        command.arg(root().join("tests/python/usage.py"));
        // `scripts/bench` installs the module there. No program is to pay for idle BLAS threads.
        command
            .env("PYTHONPATH", beside_this_program("python"))
            .env("OPENBLAS_NUM_THREADS", "1");
        command
    }

    fn usage(&self, command: &mut Command) -> [f64; 3] {
        let output = command
            .current_dir(self.folder.path())
            .output()
            .expect("Python starts");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        let figures = String::from_utf8_lossy(&output.stdout);
        let figures: Vec<_> = figures.split_whitespace().flat_map(str::parse).collect();
        figures.try_into().expect("the script prints three figures")
    }
}
