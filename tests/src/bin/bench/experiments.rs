//! One round of each measurement.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, stream};
use serde_json::json;
use sonic_runtime::{Client, Settings};
use sonic_tests::{Act, Mock, Proxy, Triton, root};

use crate::clients::{Facile, Kind, Sink, fill};
use crate::measure::{Observer, Running, measure};
use crate::report::Report;
use crate::turns::{Paused, in_turns};
use crate::workload::Workload;

const MUON_CONFIG: &str = r#"
    backend: "python"
    max_batch_size: 100000
    input { name: "x" data_type: TYPE_FP32 dims: 6 }
    output { name: "probabilities" data_type: TYPE_FP32 dims: 2 }
"#;

const BASELINE: &str = "baseline";

/// Real Triton, with models that do nothing.
pub(crate) struct Bench {
    triton: Triton,
    observer: Observer,
}

impl Bench {
    pub(crate) fn start() -> Self {
        let idle = include_str!("../../../python/idle_model.py");
        let mut builder = Triton::builder()
            .model("muon_id", MUON_CONFIG, idle)
            .file("particlenet_AK4/particlenet_labels.txt", "");
        for model in ["deepmet", "facile_all_v2", "particlenet_AK4"] {
            let config = fs::read_to_string(root().join("models").join(model).join("config.pbtxt"));
            let config = config.expect("the project has the model");
            // The server's batcher would only add waiting.
            let lines: Vec<_> = config
                .lines()
                .filter(|line| !line.starts_with("dynamic_batching"))
                .collect();
            builder = builder.model(model, &lines.join("\n"), idle);
        }
        let triton = builder.start().expect("`scripts/bench` installs Triton");
        let observer = Observer::new(triton.address());
        Self { triton, observer }
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.triton.address()
    }

    /// `baseline` is this program from another commit.
    pub(crate) fn compare(
        &self,
        workloads: &[Workload],
        kinds: &[Kind],
        baseline: Option<&Path>,
        report: &mut Report,
    ) {
        for &workload in workloads {
            let sink = Sink::start(workload);
            let by_sink = || sink.answered();
            let by_triton = || self.observer.answered(workload.model()).0;
            let (mut names, mut clients) = (Vec::new(), Vec::new());
            for &kind in kinds {
                let (server, count): (_, &dyn Fn() -> u64) = match kind {
                    Kind::SonicShm | Kind::CppShm | Kind::Fill if workload == Workload::Small => {
                        continue;
                    }
                    Kind::Fill => {
                        report.add(workload.name(), &kind.name(), fill::measure(workload));
                        continue;
                    }
                    Kind::Tcp => (sink.address, &by_sink),
                    Kind::SonicHttp | Kind::PythonHttp => (self.triton.http_address(), &by_triton),
                    _ => (self.triton.address(), &by_triton),
                };
                let mut command = kind.command(workload, server);
                names.push(kind.name());
                clients.push(Paused::start(&mut command, count));
                if let (Some(program), Kind::Sonic) = (baseline, kind) {
                    let mut earlier = Command::new(program);
                    names.push(BASELINE.to_owned());
                    clients.push(Paused::start(earlier.args(command.get_args()), count));
                }
            }
            for (name, cpu) in names.iter().zip(in_turns(clients)) {
                report.add(workload.name(), name, cpu);
            }
            self.observer.settle(workload.model());
        }
    }

    /// A stream of small events, with nothing changed but `batch_size`.
    pub(crate) fn batching(&self, report: &mut Report) {
        let small = Workload::Small;
        for (name, batch_size) in [("unbatched", "0"), ("batched", "256")] {
            let client = Running::start(
                Kind::Sonic
                    .command(small, self.triton.address())
                    .args(["--stream", batch_size]),
            );
            let rates = measure(&mut [client], || self.observer.answered(small.model()).1);
            self.observer.settle(small.model());
            report.add(
                "batching",
                &format!("{name}_events_per_second"),
                rates.per_second,
            );
            report.add("batching", &format!("{name}_cpu_per_event"), rates.cpu[0]);
        }
    }

    /// `sonic-producers deepmet` on a file, from its start to its exit.
    pub(crate) fn whole_job(&self, report: &mut Report) {
        const EVENTS: u32 = 2_000;
        let file = tempfile::Builder::new()
            .suffix(".jsonl")
            .tempfile()
            .expect("a file can be made");
        write_events(file.path(), EVENTS).expect("the events can be written");
        let mut job = Command::new(beside_this_program("sonic-producers"));
        job.arg("deepmet")
            .arg(file.path())
            .args(["--server", &self.triton.address().to_string()]);
        let started = Instant::now();
        assert!(
            job.stdout(Stdio::null())
                .status()
                .expect("the job starts")
                .success()
        );
        report.add(
            "whole_job",
            "events_per_second",
            f64::from(EVENTS) / started.elapsed().as_secs_f64(),
        );
    }
}

/// Sets our clients against their floor and their closest peers.
pub(crate) fn add_ratios(workloads: &[Workload], report: &mut Report) {
    let pairs = [
        ["sonic", "tcp"],
        ["sonic", BASELINE],
        ["tonic-tuned", "sonic"],
        ["cpp-tuned", "sonic"],
        ["python", "sonic-model"],
    ];
    for group in workloads.iter().map(|own| own.name()) {
        for pair in pairs {
            if let [Some(above), Some(below)] = pair.map(|name| report.get(group, name)) {
                report.add_ratio(group, &pair.join(" / "), &above, &below);
            }
        }
    }
}

/// Events of 2,000 candidates, with numbers as long as those of CMS's.
fn write_events(path: &Path, count: u32) -> std::io::Result<()> {
    let mut random = fastrand::Rng::with_seed(2);
    let mut number = || f64::from(random.u32(..2_000_000)) / 1e6;
    let candidate = |_| {
        json!({
            "pt": number(), "eta": number(), "phi": number(), "mass": number(), "dxy": number(), "dz": number(),
            "puppi_weight": 1.0, "charge": -1, "pdg_id": -211, "from_pv": 3,
        })
    };
    let candidates = (0..2_000)
        .map(candidate)
        .collect::<serde_json::Value>()
        .to_string();
    let mut file = BufWriter::new(File::create(path)?);
    (0..count).try_for_each(|event| writeln!(file, r#"{{"event":{event},"pf":{candidates}}}"#))?;
    file.flush()
}

/// How much of the possible throughput is reached over a slow link.
pub(crate) fn latency(report: &mut Report) {
    const ROUND_TRIP: Duration = Duration::from_millis(50);
    const ROUND_TRIPS: u8 = 40;
    let mock = Mock::serve("../models/facile_all_v2");
    mock.always(Act::Zeros);
    let proxy = Proxy::start(mock.address(), ROUND_TRIP);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let elapsed = runtime.expect("a runtime can be made").block_on(async {
        let client = Client::new(Settings::new().server(proxy.address()).max_in_flight(64));
        let facile = client
            .expect("the settings are valid")
            .connect(Facile)
            .await
            .expect("the mock has the model");
        let event = Workload::Small.inputs();
        let started = Instant::now();
        let products = facile.stream(stream::repeat(&event).take(64 * usize::from(ROUND_TRIPS)));
        assert!(products.all(async |product| product.is_ok()).await);
        started.elapsed()
    });
    let ideal = ROUND_TRIP * ROUND_TRIPS.into();
    report.add(
        "slow_link",
        "percent_of_ideal",
        100.0 * ideal.div_duration_f64(elapsed),
    );
}

/// Four clients of one FPGA emulator, with either side converting.
pub(crate) fn conversion(report: &mut Report) {
    let facile = Workload::Facile;
    for side in ["client", "server"] {
        let mut command = Command::new(beside_this_program("sonic-server"));
        command
            .arg("--models")
            .arg(root().join("models"))
            .args(["--model", facile.model()]);
        let mut server =
            Running::start(command.arg(format!("--fpga={side}")).stderr(Stdio::null()));
        let mut printed = BufReader::new(server.0.stdout.take().expect("its output is piped"))
            .lines()
            .map_while(Result::ok);
        let address = printed
            .next()
            .and_then(|line| line.parse().ok())
            .expect("the server prints its address");

        let observer = Observer::new(address);
        let mut processes: Vec<_> = (0..4)
            .map(|_| Running::start(&mut Kind::Sonic.command(facile, address)))
            .collect();
        processes.push(server);
        let rates = measure(&mut processes, || observer.answered(facile.model()).0);
        let group = format!("conversion_on_{side}");
        report.add(&group, "requests_per_second", rates.per_second);
        report.add(&group, "clients_cpu", rates.cpu[..4].iter().sum());
        report.add(&group, "server_cpu", rates.cpu[4]);
    }
}

pub(crate) fn beside_this_program(name: &str) -> PathBuf {
    std::env::current_exe()
        .expect("this program has a path")
        .with_file_name(name)
}
