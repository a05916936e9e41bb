//! The blocking calls, and futures on other executors.

use rayon::prelude::*;
use sonic_runtime::Client;
use sonic_tests::Mock;

use crate::support::{Echo, assert_says, connect, ms, on};

#[test]
fn plain_threads_share_one_connection() {
    let mock = Mock::serve("models/echo");
    let client = Client::new(on([&mock])).unwrap();
    let echo = client.connect_blocking(Echo).unwrap();
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let (echo, events) = (&echo, thread * 20..(thread + 1) * 20);
            scope.spawn(move || {
                events.for_each(|event| assert_eq!(echo.process_blocking(&event).unwrap(), event));
            });
        }
    });
    assert_eq!((client.stats().events, mock.state().connections), (160, 1));
    client.close_blocking();
}

#[test]
fn rayon_gets_every_event_once_through_goaways() {
    let mut mock = Mock::serve("models/echo");
    mock.state().connection_age = Some(ms(500));
    mock.restart();
    let echo = Client::new(on([&mock]))
        .unwrap()
        .connect_blocking(Echo)
        .unwrap();
    let events: Vec<i64> = (0..100).collect();
    let mut sent = 0;
    while mock.state().connections < 3 {
        let products: Vec<_> = events
            .par_iter()
            .map(|event| echo.process_blocking(event).unwrap())
            .collect();
        assert_eq!(products, events);
        sent += events.len();
    }
    assert_eq!(mock.calls("ModelInfer"), sent);
}

#[tokio::test]
async fn blocking_the_clients_only_thread_is_an_error_and_not_a_hang() {
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, on([&mock])).await;
    assert_says(
        &echo.process_blocking(&1).unwrap_err(),
        &["use the async form"],
    );
    let elsewhere = tokio::task::spawn_blocking(move || echo.process_blocking(&1));
    assert_eq!(elsewhere.await.unwrap().unwrap(), 1);
}

#[tokio::test]
async fn blocking_that_thread_is_an_error_wherever_the_client_was_made() {
    let mock = Mock::serve("models/echo");
    let settings = on([&mock]);
    let client = tokio::task::spawn_blocking(|| Client::new(settings).unwrap());
    let echo = client.await.unwrap().connect(Echo).await.unwrap();
    assert_says(
        &echo.process_blocking(&1).unwrap_err(),
        &["use the async form"],
    );
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn blocking_calls_on_every_worker_of_the_clients_runtime_do_not_hang_it() {
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, on([&mock])).await;
    let (sender, products) = std::sync::mpsc::channel();
    for event in 0..8 {
        let (echo, sender) = (echo.clone(), sender.clone());
        tokio::spawn(async move { sender.send(echo.process_blocking(&event).unwrap()) });
    }
    // The runtime's own timers would hang with it.
    let products = (0..8).map(|_| products.recv_timeout(ms(60_000)).expect("it hung"));
    assert_eq!(products.sum::<i64>(), 28);
}

#[tokio::test(flavor = "multi_thread")]
async fn blocking_calls_work_in_a_local_set() {
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, on([&mock])).await;
    let local = tokio::task::LocalSet::new();
    let task = local.spawn_local(async move { [1, 2].map(|n| echo.process_blocking(&n).unwrap()) });
    assert_eq!(local.run_until(task).await.unwrap(), [1, 2]);
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_can_be_spawned() {
    let mock = Mock::serve("models/echo");
    let client = Client::new(on([&mock])).unwrap();
    let task = tokio::spawn(async move { client.connect(Echo).await?.process(&3).await });
    assert_eq!(task.await.unwrap().unwrap(), 3);
}
