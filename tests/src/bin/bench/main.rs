//! The side-by-side benchmark. `scripts/bench` builds and runs it, and `docs/performance.md` has
//! the method.

mod analyzer;
mod chart;
mod clients;
mod experiments;
mod jobs;
mod measure;
mod pool;
mod report;
mod turns;
mod workload;
mod workplace;

use std::cell::LazyCell;
use std::path::PathBuf;

use clap::{Parser, ValueEnum};

use crate::clients::Kind;
use crate::experiments::Bench;
use crate::jobs::{Jobs, Part};
use crate::report::Report;
use crate::workload::Workload;

/// Measures the CPU that Triton clients spend on a request.
#[derive(Parser)]
#[command(
    name = "scripts/bench",
    after_help = "Example:\n  scripts/bench --only small --peers sonic,tonic"
)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
struct Arguments {
    /// Print the medians as JSON
    #[arg(long)]
    json: bool,

    /// Also measure conversion and whole jobs, which takes a much longer build
    #[arg(long)]
    all: bool,

    /// Compare whole jobs with their floors and with Python's, and measure nothing else
    #[arg(long, value_name = "PARTS", num_args = 0..=1, value_delimiter = ',', conflicts_with_all = ["all", "only"])]
    jobs: Option<Vec<Part>>,

    /// Divide the jobs' numbers of events by N, for a trial
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    shrink: u32,

    /// How often each figure is measured
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,

    /// Compare clients on these requests, and measure nothing else
    #[arg(long, value_delimiter = ',')]
    only: Vec<Workload>,

    /// Compare only these clients
    #[arg(long, value_delimiter = ',')]
    peers: Vec<Kind>,

    /// Measure a pool with a sick server, and nothing else
    #[arg(long, conflicts_with_all = ["all", "jobs", "only", "peers", "chart"])]
    pool: bool,

    /// Also compare the CPU of requests, or of a pool, with this build of the benchmark from another commit
    #[arg(long, value_name = "PROGRAM")]
    baseline: Option<PathBuf>,

    /// Compare the figures of `sonic bench` with those of NVIDIA's tool, and measure nothing else
    #[arg(long, conflicts_with_all = ["all", "jobs", "only", "peers", "chart", "pool"])]
    perf_analyzer: bool,

    /// Also draw the comparison as SVG
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
}

fn main() {
    if std::env::args().nth(1).as_deref() == Some(clients::SUBCOMMAND) {
        return clients::Run::parse_from(std::env::args().skip(1)).run();
    }
    if std::env::args().nth(1).as_deref() == Some(pool::client::SUBCOMMAND) {
        return pool::client::Run::parse_from(std::env::args().skip(1)).run();
    }
    let arguments = Arguments::parse();
    let workloads = or_all(&arguments.only, &Workload::ALL);
    let kinds = or_all(&arguments.peers, &Kind::ALL);

    let bench = LazyCell::new(Bench::start);
    let parts = match &arguments.jobs {
        Some(parts) => or_all(parts, Part::value_variants()),
        None if arguments.all => Part::value_variants(),
        None => &[],
    };
    let jobs = (parts.first()).and_then(|_| Jobs::prepare(arguments.shrink, bench.address()));
    let sleeping = arguments.perf_analyzer.then(analyzer::start);
    let mut report = Report::default();
    for round in 1..=arguments.rounds {
        eprintln!("round {round} of {}", arguments.rounds);
        if let Some(triton) = &sleeping {
            analyzer::compare(triton, &mut report);
            continue;
        }
        if arguments.pool {
            pool::measure(arguments.baseline.as_deref(), &mut report);
            continue;
        }
        if let Some(jobs) = &jobs {
            for &part in parts {
                jobs.compare(part, &mut report);
            }
        }
        if arguments.jobs.is_some() {
            continue;
        }
        bench.compare(workloads, kinds, arguments.baseline.as_deref(), &mut report);
        if arguments.only.is_empty() {
            bench.batching(&mut report);
            experiments::latency(&mut report);
        }
        if arguments.all {
            experiments::conversion(&mut report);
            bench.whole_job(&mut report);
        }
    }
    for &part in parts {
        Jobs::add_ratios(part, &mut report);
    }
    experiments::add_ratios(workloads, &mut report);

    if let Some(path) = arguments.chart {
        std::fs::write(path, chart::draw(&report)).expect("the chart's file can be written");
    }
    if arguments.json {
        println!("{:#}", report.to_json());
    } else {
        print!("{report}");
    }
}

fn or_all<'a, T>(chosen: &'a [T], all: &'a [T]) -> &'a [T] {
    if chosen.is_empty() { all } else { chosen }
}
