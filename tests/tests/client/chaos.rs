//! Every event exactly once, in order, while three servers fail in every way, and three more
//! stay broken, hung and slow. Exactly the poisoned events are rejected.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use sonic_proto::inference::ModelInferRequest;
use sonic_runtime::{Producer, Protocol, Result, Server, SonicModel};
use sonic_tests::{Act, Mock, Proxy};
use tonic::Status;

use crate::support::{Echo, PROTOCOLS, connect, events_in, ms, on, raise, rejected, served};

/// Makes every model raise an error.
fn is_poisoned(event: i64) -> bool {
    event % 997 == 13
}

/// Like `Echo`, with tensors that go through shared memory.
#[derive(SonicModel)]
#[sonic(config = "models/wide")]
struct Shared;

impl Producer for Shared {
    type Event = i64;
    type State = ();
    type Product = i64;

    fn acquire(&self, &event: &i64, inputs: &mut SharedInputs) -> Result<()> {
        let values = vec![event.try_into().unwrap(); 8192];
        inputs.extend_from_slice(values.as_chunks().0);
        Ok(())
    }

    fn produce(&self, _: &i64, (): (), outputs: &SharedOutputs) -> Result<i64> {
        let value = outputs.y()[0][0];
        assert!(outputs.y().as_flattened() == vec![value; 8192]);
        Ok(value.into())
    }
}

/// For each protocol, how many requests of `Shared` have come inline and through shared memory.
static WAYS: [[AtomicUsize; 2]; 2] = [const { [const { AtomicUsize::new(0) }; 2] }; 2];

fn has_poison(protocol: Protocol, request: &ModelInferRequest) -> bool {
    if request.model_name == "echo" {
        return events_in(request).any(is_poisoned);
    }
    let is_shared = !request.inputs[0].parameters.is_empty();
    WAYS[protocol as usize][usize::from(is_shared)].fetch_add(1, Ordering::SeqCst);
    let first = (request.raw_input_contents.first()).and_then(|bytes| bytes.first_chunk());
    first.is_some_and(|&bytes| is_poisoned(u32::from_le_bytes(bytes).into()))
}

/// Has `mock` do `acts` in turn and then `rest`, but raise an error for any poisoned event.
fn behave(mock: &Mock, mut acts: Vec<Act>, rest: Act) {
    let protocol = mock.protocol();
    mock.script(move |request| {
        if has_poison(protocol, request) {
            raise()
        } else {
            acts.pop().unwrap_or_else(|| rest.clone())
        }
    });
}

fn garbage(random: &mut fastrand::Rng) -> Vec<u8> {
    let len = random.u8(..);
    let mut bytes = vec![0, 0, 0, 0, len];
    bytes.extend((0..len).map(|_| random.u8(..)));
    bytes.split_off(random.usize(..2))
}

/// Does harm to a server, or heals it, every few milliseconds.
fn torment(servers: &mut [(Mock, Proxy)], seed: u64, done: &AtomicBool) {
    let mut random = fastrand::Rng::with_seed(seed);
    while !done.load(Ordering::SeqCst) {
        let (mock, proxy) = &mut servers[random.usize(..servers.len())];
        match random.u8(..16) {
            0 => mock.kill(),
            1 => mock.always(Act::Stall),
            2 => proxy.mute(),
            3 => behave(
                mock,
                vec![Act::Raw(200, garbage(&mut random)); 40],
                Act::Echo,
            ),
            4 => {
                let cut = Act::tamper(|reply| {
                    let last = reply.raw_output_contents.last_mut().unwrap();
                    *last = vec![0; 4].into();
                });
                behave(mock, vec![cut; 40], Act::Echo);
            }
            5 => proxy.end_with(&garbage(&mut random)),
            6 => mock.always(Act::Fail(Status::unavailable("Exceeds maximum queue size"))),
            7 => mock.always(raise()),
            8 => behave(mock, Vec::new(), Act::Delay(ms(200))),
            _ => {
                behave(mock, Vec::new(), Act::Echo);
                mock.restart();
            }
        }
        std::thread::sleep(ms(random.u64(10..100)));
    }
}

async fn survive<P>(
    protocol: Protocol,
    producer: P,
    model: &str,
    events: i64,
    seed: u64,
    batch_size: usize,
) where
    P: Producer<Event = i64, Product = i64>,
{
    let serve = |()| {
        let mock = Mock::speaking(protocol, model);
        mock.state().forgetful = true;
        mock.state().shows_shared_inputs = true;
        mock
    };
    let mut servers = [(); 3].map(serve).map(|mock| {
        behave(&mock, Vec::new(), Act::Echo);
        let proxy = Proxy::start(mock.address(), Duration::ZERO);
        (mock, proxy)
    });
    let sick @ [broken, hung, slow] = &[(); 3].map(serve);
    broken.always(raise());
    hung.always(Act::Stall);
    behave(slow, Vec::new(), Act::Delay(ms(300)));
    let settings = on(sick)
        .timeout(ms(500))
        .retry_window(Duration::from_mins(5))
        .batch_size(batch_size);
    // After each restart, every request in flight registers its regions anew. With 64 of them, an
    // unoptimised client on a busy machine is not done before that server is harmed again.
    let settings = match model {
        "models/wide" => settings.max_in_flight(12),
        _ => settings,
    };
    let settings = servers.iter().fold(settings, |settings, (_, proxy)| {
        settings.server(Server::from(proxy.address()).protocol(protocol))
    });
    let (client, echo) = connect(producer, settings).await;

    let done = std::sync::Arc::new(AtomicBool::new(false));
    let tormentor = std::thread::spawn({
        let done = done.clone();
        move || torment(&mut servers, seed, &done)
    });
    let rejected = rejected(&echo, 0..events).await;
    done.store(true, Ordering::SeqCst);
    tormentor.join().unwrap();

    let stats = client.stats();
    println!(
        "{protocol:?}: {} events, {} requests, {} retries",
        stats.events, stats.requests, stats.retries
    );
    let poisoned: Vec<_> = (0..events).filter(|&event| is_poisoned(event)).collect();
    assert_eq!(rejected, poisoned);
    assert_eq!(stats.events + poisoned.len() as u64, events.cast_unsigned());
    assert!(stats.retries > 0 && stats.served_by.len() >= 3, "{stats:?}");
    assert!(sick.iter().all(|mock| mock.calls("ModelInfer") > 0));
    assert_eq!([broken, hung].map(|mock| served(&client, mock)), [0, 0]);
}

/// These tests mostly wait for their slow servers, so the protocols run side by side.
fn over_both_protocols(test: impl AsyncFn(Protocol) + Sync) {
    let test = &test;
    std::thread::scope(|scope| {
        for protocol in PROTOCOLS {
            let thread = std::thread::Builder::new().name(format!("{protocol:?}"));
            let run = move || {
                let mut runtime = tokio::runtime::Builder::new_current_thread();
                runtime
                    .enable_all()
                    .build()
                    .unwrap()
                    .block_on(test(protocol));
            };
            thread.spawn_scoped(scope, run).unwrap();
        }
    });
}

#[test]
fn five_thousand_events_survive() {
    over_both_protocols(|protocol| survive(protocol, Echo, "models/echo", 5_000, 1, 0));
}

#[test]
fn merged_events_survive() {
    over_both_protocols(|protocol| survive(protocol, Echo, "models/echo", 10_000, 2, 8));
}

#[test]
fn events_in_shared_memory_survive() {
    over_both_protocols(async |protocol| {
        survive(protocol, Shared, "models/wide", 1_500, 4, 0).await;
        let ways = WAYS[protocol as usize].each_ref();
        let [inline, shared] = ways.map(|way| way.load(Ordering::SeqCst));
        assert!(shared > inline, "{shared} shared, {inline} inline");
    });
}

#[test]
#[ignore = "takes minutes"]
fn a_hundred_thousand_events_survive() {
    over_both_protocols(|protocol| survive(protocol, Echo, "models/echo", 100_000, 3, 0));
}
