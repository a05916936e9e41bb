//! `sonic bench` beside NVIDIA's `perf_analyzer`, on a model that sleeps for 10 ms.

use std::fs;
use std::process::Command;

use serde_json::Value;
use sonic_tests::{Triton, root};
use tempfile::TempDir;

use crate::report::Report;

const MODEL: &str = "sleeping";

pub(crate) fn start() -> Triton {
    let builder = Triton::builder().own(MODEL, "sleeping_model.py");
    builder.start().expect("scripts/setup has been run")
}

pub(crate) fn compare(triton: &Triton, report: &mut Report) {
    let server = triton.address().to_string();
    for concurrency in ["1", "4"] {
        for (tool, [throughput, median]) in [
            ("sonic", ours(&server, concurrency)),
            ("perf_analyzer", theirs(&server, concurrency)),
        ] {
            report.add(
                &format!("{concurrency} in flight: requests a second"),
                tool,
                throughput,
            );
            report.add(
                &format!("{concurrency} in flight: median latency in µs"),
                tool,
                median,
            );
        }
    }
}

/// The requests a second, and the median latency in microseconds.
fn ours(server: &str, concurrency: &str) -> [f64; 2] {
    let this = std::env::current_exe().expect("this program has a path");
    let mut command = Command::new(this.with_file_name("sonic"));
    command.args(["bench", MODEL, "--server", server, "--json", "--batch", "1"]);
    command.args(["--concurrency", concurrency, "--duration", "3"]);
    let report: Value = serde_json::from_slice(&run(&mut command)).expect("it prints JSON");
    let figure = |path| report.pointer(path).and_then(Value::as_f64).expect(path);
    let median = figure("/points/0/latency_ms/p50");
    [figure("/points/0/requests_per_second"), median * 1e3]
}

/// As [`ours`], from three windows of a second, however much those differ.
fn theirs(server: &str, concurrency: &str) -> [f64; 2] {
    let folder = TempDir::new().expect("there is room for a file");
    let path = folder.path().join("figures.csv");
    let mut command = Command::new(root().join(".cache/perf_analyzer/run"));
    command.args([
        "-i",
        "grpc",
        "-u",
        server,
        "-m",
        MODEL,
        "--concurrency-range",
        concurrency,
    ]);
    command.args([
        "--measurement-interval",
        "1000",
        "--stability-percentage",
        "999",
    ]);
    run(command.arg("-f").arg(&path));
    let table = fs::read_to_string(path).expect("it writes its figures");
    let rows: Vec<Vec<_>> = table.lines().map(|row| row.split(',').collect()).collect();
    ["Inferences/Second", "p50 latency"].map(|name| {
        let column = rows[0].iter().position(|own| *own == name).expect(name);
        rows[1][column].parse().expect("it is a number")
    })
}

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    assert!(output.status.success(), "{command:?} failed: {output:?}");
    output.stdout
}
