//! What a sick server costs a pool, and what watching for one costs a healthy pool.

pub(crate) mod client;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use sonic_tests::{Act, Mock};
use tonic::Status;

use crate::report::Report;

/// Long enough that finding the sick server is a part of the figure, and not all of it.
const RUN: Duration = Duration::from_secs(6);

/// CPU is compared in many short turns, so that other work on the machine falls on all alike.
const TURN: Duration = Duration::from_millis(200);
const TURNS: usize = 30;

/// What a server that is so many times slower than a healthy one does with a request.
type Pace = fn(u32) -> Act;

/// Either way, a healthy server with 64 requests answers each in about 40 ms.
const KINDS: [(&str, Pace); 2] = [
    ("pool_of_parallel_servers", |times| {
        Act::Delay(Duration::from_millis(40) * times)
    }),
    ("pool_of_serial_servers", |times| {
        Act::Work(Duration::from_micros(625) * times)
    }),
];

struct Counts(serde_json::Value);

impl Counts {
    fn get(&self, name: &str) -> f64 {
        self.0[name].as_f64().expect("the client prints it")
    }

    fn per_second(&self) -> f64 {
        self.get("events") / self.get("seconds")
    }
}

/// One round. `baseline` is this program from another commit.
pub(crate) fn measure(baseline: Option<&Path>, report: &mut Report) {
    let this = std::env::current_exe().expect("this program has a path");
    for (group, pace) in KINDS {
        let with_third = |third: Option<Act>| {
            // The third is listed first, so that it is in use from the start.
            let servers: Vec<_> = third
                .into_iter()
                .chain([pace(1), pace(1)])
                .map(serve)
                .collect();
            run(&this, &servers, RUN, &[])
        };
        let alone = with_third(None).per_second();
        report.add(group, "two_alone_per_second", alone);
        for (name, act) in [
            ("healthy", pace(1)),
            ("hung", Act::Stall),
            ("broken", Act::Fail(Status::internal("CUDA error"))),
            ("slow_2x", pace(2)),
            ("slow_10x", pace(10)),
        ] {
            let counts = with_third(Some(act));
            let percent = 100.0 * counts.per_second() / alone;
            report.add(group, &format!("percent_with_{name}"), percent);
            if name == "healthy" {
                let hedged = 100.0 * counts.get("hedges") / counts.get("requests");
                report.add(group, "percent_hedged_if_healthy", hedged);
            }
        }
    }
    compare_cpu(&this, baseline, report);
}

/// Against servers that answer at once, so that the client is as busy as it can be.
fn compare_cpu(this: &Path, baseline: Option<&Path>, report: &mut Report) {
    let all_off = ["balancing=false", "ejection=false", "hedging=false"];
    let mut clients = vec![("default", this, &[][..]), ("all_off", this, &all_off[..])];
    clients.extend(baseline.map(|program| ("baseline", program, &[][..])));
    for (group, count) in [("pool_cpu_one_server", 1), ("pool_cpu_three_servers", 3)] {
        let servers: Vec<_> = (0..count).map(|_| serve(Act::Echo)).collect();
        for _ in 0..TURNS {
            let mut default = None;
            for &(name, program, settings) in &clients {
                let counts = run(program, &servers, TURN, settings);
                let cpu = 1e6 * counts.get("cpu_seconds") / counts.get("events");
                report.add(group, name, cpu);
                if let Some(default) = default {
                    report.add(
                        group,
                        &format!("default_percent_of_{name}"),
                        100.0 * default / cpu,
                    );
                }
                default.get_or_insert(cpu);
            }
        }
    }
}

fn serve(act: Act) -> Mock {
    let mock = Mock::serve("models/echo");
    mock.state().forgetful = true;
    mock.always(act);
    mock
}

fn run(program: &Path, servers: &[Mock], time: Duration, settings: &[&str]) -> Counts {
    let addresses: Vec<_> = servers
        .iter()
        .map(|mock| mock.address().to_string())
        .collect();
    let output = Command::new(program)
        .args([client::SUBCOMMAND, &time.as_millis().to_string()])
        .arg(format!("servers={addresses:?}"))
        .args(settings)
        .stderr(Stdio::inherit())
        .output();
    let printed = output.expect("the client starts").stdout;
    Counts(serde_json::from_slice(&printed).expect("the client prints its counts"))
}
