//! What a long job allocates and holds on to. These tests count the whole process's descriptors
//! and mappings, so they have a binary of their own and take turns.

use std::fs;
use std::time::{Duration, Instant};

use allocation_counter::measure;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use sonic_runtime::{Client, Connected, Producer, Protocol, Result, Settings, SonicModel};
use sonic_tests::{Act, Mock, Triton};
use tokio::runtime::{Builder, Runtime};
use tonic::Status;

static TURN: Mutex<()> = Mutex::new(());

#[derive(SonicModel)]
#[sonic(config = "../models/deepmet/config.pbtxt")]
struct DeepMet;

/// An event is a number of entries.
#[derive(SonicModel)]
#[sonic(config = "models/wide/config.pbtxt")]
struct Wide;

impl Producer for Wide {
    type Event = usize;
    type State = ();
    type Product = usize;

    fn acquire(&self, &entries: &usize, inputs: &mut WideInputs) -> Result<()> {
        (0..entries).for_each(|_| _ = inputs.push());
        Ok(())
    }

    fn produce(&self, _: &usize, (): (), outputs: &WideOutputs) -> Result<usize> {
        Ok(outputs.y().len())
    }
}

/// A client whose every allocation is on this thread, where they are counted.
fn client(mock: &Mock, settings: Settings) -> (Runtime, Client) {
    mock.state().forgetful = true;
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(async { Client::new(settings.server(mock.server())) });
    (runtime, client.unwrap())
}

/// Descriptors, mapped regions, files in `/dev/shm`, and regions that the server holds.
fn held(mock: &Mock) -> [usize; 4] {
    let ours = format!("-{}-", std::process::id());
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let files = fs::read_dir("/dev/shm").unwrap().flatten();
    [
        fs::read_dir("/proc/self/fd").unwrap().count(),
        maps.matches("/dev/shm/").count(),
        files
            .filter(|file| file.file_name().to_string_lossy().contains(&ours))
            .count(),
        mock.state().regions.len(),
    ]
}

#[test]
fn once_warm_a_deepmet_request_allocates_under_16_kb_even_with_a_retry() {
    const REQUESTS: u64 = 50;
    let _turn = TURN.lock();
    for (protocol, shared_memory, retried) in [
        (Protocol::Grpc, false, false),
        (Protocol::Grpc, true, false),
        (Protocol::Grpc, false, true),
        (Protocol::Http, false, false),
    ] {
        let mock = Mock::speaking(protocol, "../models/deepmet");
        let mut fails = false;
        mock.script(move |_| {
            fails = retried && !fails;
            if fails {
                Act::Fail(Status::unavailable("Exceeds maximum queue size"))
            } else {
                Act::Zeros
            }
        });
        let settings = Settings::new()
            .use_shared_memory(shared_memory)
            .max_backoff(std::time::Duration::ZERO);
        let (runtime, client) = client(&mock, settings);
        let model = runtime.block_on(client.model::<DeepMet>()).unwrap();
        let run = || {
            runtime.block_on(async {
                for _ in 0..REQUESTS {
                    let mut inputs = model.inputs();
                    inputs.push().input[0] = [1.0; 8];
                    assert_eq!(model.infer(inputs).await.unwrap().len(), 1);
                }
            });
        };
        run();
        let bytes = measure(run).bytes_total / REQUESTS;
        println!(
            "{protocol:?}, shared {shared_memory}, retried {retried}: {bytes} bytes a request"
        );
        // A reply keeps hyper's read buffer, so hyper takes another.
        let read_buffer = if protocol == Protocol::Http { 8192 } else { 0 };
        assert!((1..16_000 + read_buffer).contains(&bytes), "{bytes}");
        assert_eq!(mock.state().regions.len(), 4 * usize::from(shared_memory));
    }
}

#[derive(SonicModel)]
#[sonic(config = "models/repeat")]
struct Repeat;

#[test]
fn a_slow_reader_of_160_mb_of_responses_holds_under_4() {
    const RESPONSES: i32 = 10_000;
    let _turn = TURN.lock();
    let Some(triton) = Triton::builder().own("repeat", "repeat_model.py").start() else {
        return;
    };
    let runtime = Builder::new_current_thread().enable_all().build().unwrap();
    let client = runtime.block_on(async { Client::new(Settings::new().server(triton.address())) });
    let model = runtime.block_on(client.unwrap().model::<Repeat>()).unwrap();
    let all_sent = triton.repository().join(format!("repeat/sent_{RESPONSES}"));
    let read_late = async {
        let mut inputs = model.inputs();
        let entry = inputs.push();
        (*entry.count, *entry.bytes) = ([RESPONSES], [16_000]);
        let mut responses = model.infer_stream(inputs).await.unwrap();
        // The connection is served all the while, so only flow control holds the responses back.
        let deadline = Instant::now() + Duration::from_mins(5);
        while !all_sent.exists() {
            assert!(Instant::now() < deadline, "the model did not finish");
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        for index in 0..RESPONSES {
            let outputs = responses.recv().await.unwrap().unwrap();
            assert_eq!(
                (outputs.index(), outputs.payload().at(0).len()),
                (&[[index]][..], 16_000)
            );
        }
        assert!(responses.recv().await.unwrap().is_none());
    };
    let most = measure(|| runtime.block_on(read_late)).bytes_max;
    println!("at most {most} bytes");
    assert!((16_000..4_000_000).contains(&most), "{most}");
}

fn nothing_grows_between(first: usize, last: usize) {
    let _turn = TURN.lock();
    let mock = Mock::serve("models/wide");
    let (runtime, client) = client(&mock, Settings::new().max_in_flight(8));
    let wide: Connected<_> = runtime.block_on(client.connect(Wide)).unwrap();
    let run = |events| {
        let products = wide.stream(stream::repeat(1).take(events));
        assert_eq!(
            runtime.block_on(products.fold(0, async |sum, product| sum + product.unwrap())),
            events
        );
    };
    // The pools grow to the most buffers in use at once, which otherwise depends on timing.
    let calls = (0..8).map(|_| {
        let mut inputs = wide.model().inputs();
        inputs.push();
        wide.model().infer(inputs)
    });
    runtime.block_on(try_join_all(calls)).unwrap();
    run(first);
    let before = held(&mock);
    let grown = measure(|| run(last - first)).bytes_current;
    println!(
        "from {first} to {last} events: {grown} more bytes, {before:?} then {:?}",
        held(&mock)
    );
    assert_eq!(held(&mock), before);
    // The latency histogram and h2's queues may still find a new peak. A leak of 8 bytes an
    // event would not fit.
    assert!(grown < 65_536, "{grown}");
}

#[test]
fn nothing_grows_between_1_000_and_10_000_events() {
    nothing_grows_between(1_000, 10_000);
}

#[test]
#[ignore = "takes minutes"]
fn nothing_grows_between_10_000_and_100_000_events() {
    nothing_grows_between(10_000, 100_000);
}

#[test]
fn ten_thousand_regions_grown_and_released_leave_nothing() {
    let _turn = TURN.lock();
    let mock = Mock::serve("models/wide");
    // The larger request outgrows the smaller one's two regions, and its failure retires its own.
    mock.script(|request| match request.inputs[0].shape[0] {
        1 => Act::Echo,
        _ => Act::Fail(Status::invalid_argument("past gRPC's byte size limit")),
    });
    let (runtime, client) = client(&mock, Settings::new());
    runtime.block_on(async {
        let wide = client.connect(Wide).await.unwrap();
        let before = held(&mock);
        for _ in 0..2_500 {
            assert!(wide.process(&1).await.is_ok() && wide.process(&2).await.is_err());
        }
        client.close().await;
        assert_eq!(
            (mock.calls("SystemSharedMemoryRegister"), held(&mock)),
            (10_000, before)
        );
    });
}
