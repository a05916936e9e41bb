//! Every event exactly once, in order, while three servers fail in every way.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use sonic_tests::{Act, Mock, Proxy};
use tonic::Status;

use crate::support::{Echo, assert_echoes, connect, ms, on};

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
        match random.u8(..12) {
            0 => mock.kill(),
            1 => mock.always(Act::Stall),
            2 => proxy.mute(),
            3 => mock.next(vec![Act::Raw(200, garbage(&mut random)); 40]),
            4 => mock.next(vec![
                Act::tamper(
                    |reply| reply.raw_output_contents[1].truncate(4)
                );
                40
            ]),
            5 => proxy.end_with(&garbage(&mut random)),
            6 => mock.always(Act::Fail(Status::unavailable("Exceeds maximum queue size"))),
            _ => {
                mock.always(Act::Echo);
                mock.restart();
            }
        }
        std::thread::sleep(ms(random.u64(10..100)));
    }
}

async fn survive(events: i64, seed: u64, batch_size: usize) {
    let mut servers = [(); 3].map(|()| {
        let mock = Mock::serve("models/echo");
        mock.state().forgetful = true;
        let proxy = Proxy::start(mock.address(), Duration::ZERO);
        (mock, proxy)
    });
    let settings = on([])
        .timeout(ms(500))
        .retry_window(Duration::from_mins(5))
        .batch_size(batch_size);
    let settings = servers.iter().fold(settings, |settings, (_, proxy)| {
        settings.server(proxy.address())
    });
    let (client, echo) = connect(Echo, settings).await;

    let done = std::sync::Arc::new(AtomicBool::new(false));
    let tormentor = std::thread::spawn({
        let done = done.clone();
        move || torment(&mut servers, seed, &done)
    });
    assert_echoes(&echo, 0..events).await;
    done.store(true, Ordering::SeqCst);
    tormentor.join().unwrap();

    let stats = client.stats();
    println!(
        "{} events, {} requests, {} retries",
        stats.events, stats.requests, stats.retries
    );
    assert_eq!(stats.events, events.cast_unsigned());
    assert!(stats.retries > 0 && stats.served_by.len() == 3, "{stats:?}");
}

#[tokio::test]
async fn five_thousand_events_survive() {
    survive(5_000, 1, 0).await;
}

#[tokio::test]
async fn merged_events_survive() {
    survive(10_000, 2, 8).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn a_hundred_thousand_events_survive() {
    survive(100_000, 3, 0).await;
}
