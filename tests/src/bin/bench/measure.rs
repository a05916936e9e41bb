//! Measures any client from outside: the kernel counts its CPU, and the server its requests.

use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_proto::inference::{ModelStatisticsRequest, SystemSharedMemoryUnregisterRequest};
use tokio::runtime::Runtime;
use tonic::transport::{Channel, Endpoint};

const WARM_UP: Duration = Duration::from_millis(700);
const WINDOW: Duration = Duration::from_secs(2);

/// A process that is killed when this is dropped.
pub(crate) struct Running(pub(crate) Child);

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn();
        Self(child.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}")))
    }

    /// User and system time of all its threads, past and present.
    pub(crate) fn cpu(&self) -> Duration {
        const TICK: Duration = Duration::from_millis(10);
        let stat = std::fs::read_to_string(format!("/proc/{}/stat", self.0.id()))
            .expect("it is our child");
        let (_, after_name) = stat.rsplit_once(") ").expect("the name is in brackets");
        let ticks = after_name.split(' ').skip(11).take(2);
        TICK * ticks
            .map(|ticks| ticks.parse::<u32>().expect("times are numbers"))
            .sum()
    }

    pub(crate) fn assert_alive(&mut self) {
        assert_eq!(
            self.0.try_wait().expect("it is our child"),
            None,
            "a process ended early"
        );
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

pub(crate) struct Rates {
    pub(crate) per_second: f64,
    /// Microseconds of CPU for each thing counted, by process.
    pub(crate) cpu: Vec<f64>,
}

/// Waits for `count` to move, and a while longer.
pub(crate) fn warm_up(processes: &mut [Running], count: impl Fn() -> u64) {
    let idle = count();
    while count() < idle + 20 {
        processes.iter_mut().for_each(Running::assert_alive);
        sleep(Duration::from_millis(50));
    }
    sleep(WARM_UP);
}

/// Watches processes that run together.
#[expect(clippy::cast_precision_loss, reason = "counts are far below 2^52")]
pub(crate) fn measure(processes: &mut [Running], count: impl Fn() -> u64) -> Rates {
    warm_up(processes, &count);

    let sample = || {
        (
            count(),
            Instant::now(),
            processes.iter().map(Running::cpu).collect::<Vec<_>>(),
        )
    };
    let (first, started, cpu_before) = sample();
    sleep(WINDOW);
    let (last, ended, cpu_after) = sample();
    processes.iter_mut().for_each(Running::assert_alive);
    assert!(last > first, "nothing was answered");

    let counted = (last - first) as f64;
    let spent = cpu_after
        .into_iter()
        .zip(cpu_before)
        .map(|(after, before)| after.saturating_sub(before));
    Rates {
        per_second: counted / (ended - started).as_secs_f64(),
        cpu: spent
            .map(|spent| spent.as_secs_f64() * 1e6 / counted)
            .collect(),
    }
}

/// The calls to a server that are not being measured.
pub(crate) struct Observer {
    runtime: Runtime,
    stubs: GrpcInferenceServiceClient<Channel>,
}

impl Observer {
    pub(crate) fn new(server: SocketAddr) -> Self {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("a runtime can be made");
        let endpoint =
            Endpoint::from_shared(format!("http://{server}")).expect("an address makes a URI");
        let stubs = GrpcInferenceServiceClient::new(
            runtime
                .block_on(endpoint.connect())
                .expect("the server is up"),
        );
        Self { runtime, stubs }
    }

    /// How many requests, and how many entries, the server has answered for a model.
    pub(crate) fn answered(&self, model: &str) -> (u64, u64) {
        let request = ModelStatisticsRequest {
            name: model.to_owned(),
            version: String::new(),
        };
        let reply = self
            .runtime
            .block_on(self.stubs.clone().model_statistics(request));
        let stats = reply
            .expect("the server has statistics")
            .into_inner()
            .model_stats
            .remove(0);
        let successes = stats
            .inference_stats
            .and_then(|stats| stats.success)
            .unwrap_or_default();
        (successes.count, stats.inference_count)
    }

    /// Waits until the requests of a killed client have drained, and frees its regions.
    pub(crate) fn settle(&self, model: &str) {
        loop {
            let before = self.answered(model);
            sleep(Duration::from_millis(100));
            if self.answered(model) == before {
                break;
            }
        }
        let all = SystemSharedMemoryUnregisterRequest::default();
        _ = self
            .runtime
            .block_on(self.stubs.clone().system_shared_memory_unregister(all));
    }
}
