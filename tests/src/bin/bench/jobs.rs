//! Whole jobs on PFNano's columns, from the start of the process to its exit.

use std::net::SocketAddr;
use std::process::Command;

use sonic_tests::shared;

use crate::clients::TUNED_ALLOCATOR;
use crate::experiments::beside_this_program;
use crate::report::Report;
use crate::workplace::{Usage, Workplace};

pub(crate) const EVENTS: u32 = 5_000;

/// Each file's name, its number of events, and its number of columns that no job needs.
const FILES: [(&str, u32, u32); 5] = [
    ("plain", EVENTS, 0),
    ("wide", EVENTS, 1_000),
    ("long", 10 * EVENTS, 0),
    ("plain.root", EVENTS, 0),
    ("long.root", 10 * EVENTS, 0),
];

pub(crate) struct Jobs(Workplace);

impl Jobs {
    /// `None` without CMS's events, which the files repeat.
    pub(crate) fn prepare() -> Option<Self> {
        let (source, place) = (shared("cms/events/pfnano.parquet")?, Workplace::new()?);
        for (name, events, unused) in FILES {
            let mut script = place.script("bench_events.py");
            script.arg(&source).arg(name);
            place.run(script.args([events, unused].map(|count| count.to_string())));
        }
        Some(Self(place))
    }

    pub(crate) fn compare(&self, server: SocketAddr, report: &mut Report) {
        let (server, binary) = (server.to_string(), beside_this_program("sonic-producers"));
        for (file, events, _) in FILES {
            let (name, format) = file.split_once('.').unwrap_or((file, "parquet"));
            let mut record = |name: &str, command: &mut Command| {
                let Usage {
                    cpu,
                    seconds,
                    megabytes,
                } = self.0.measure(command);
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
            let mut job = Command::new(&binary);
            if format == "root" {
                job = self.0.python();
                job.args(["-m", "sonic_producers"]);
            }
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
                let mut peer = self.0.script("bench_job.py");
                peer.args([file, &server, &format!("python.{format}")]);
                peer
            };
            record("python", &mut peer());
            record("python_tuned", peer().envs(TUNED_ALLOCATOR));
            if format == "root" {
                record("coffea", peer().arg("coffea"));
            }
        }
    }
}
