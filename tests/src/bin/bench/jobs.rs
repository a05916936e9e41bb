//! Whole jobs on PFNano's columns, from the start of the process to its exit.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::Command;

use sonic_tests::{analysis_python, root, run_python, shared};
use tempfile::TempDir;

use crate::experiments::beside_this_program;
use crate::report::Report;

const EVENTS: u32 = 5_000;

/// Each file's name, its number of events, and its number of columns that no job needs.
const FILES: [(&str, u32, u32); 3] = [
    ("plain", EVENTS, 0),
    ("wide", EVENTS, 1_000),
    ("long", 10 * EVENTS, 0),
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
        let mut record = |name: &str, events: u32, command: &mut Command| {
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
            let figures: Vec<f64> = figures.split_whitespace().flat_map(str::parse).collect();
            report.add(
                "job_cpu_per_event",
                name,
                figures[0] * 1e6 / f64::from(events),
            );
            report.add(
                "job_events_per_second",
                name,
                f64::from(events) / figures[1],
            );
            report.add("job_peak_megabytes", name, figures[2]);
        };
        let server = server.to_string();
        for (file, events, _) in FILES {
            let flags = "--keep run,luminosityBlock,event --out sonic.parquet --overwrite --quiet \
                         --set use_shared_memory=false";
            let mut job = self.measured(&beside_this_program("sonic-producers"));
            job.args(["deepmet-pfnano", file, "--server", &server])
                .args(flags.split(' '));
            let name = if file == "plain" {
                "sonic".to_owned()
            } else {
                format!("sonic_{file}")
            };
            record(&name, events, &mut job);
        }
        let mut peer = self.measured(&self.python);
        peer.arg(root().join("tests/python/bench_job.py")).args([
            "plain",
            &server,
            "python.parquet",
        ]);
        record("python", EVENTS, &mut peer);
    }

    fn measured(&self, program: &Path) -> Command {
        let mut command = Command::new(&self.python);
        command
            .arg(root().join("tests/python/usage.py"))
            .arg(program);
        command
    }
}
