//! Several servers: limits, balancing, failover and return.

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use sonic_runtime::{Client, Connected, Server};
use sonic_tests::{Act, Log, Mock};
use tonic::Status;

use crate::support::{Echo, assert_echoes, assert_says, call_error, connect, ms, on, until};

fn pair() -> [Mock; 2] {
    [Mock::serve("models/echo"), Mock::serve("models/echo")]
}

async fn until_served_by(mock: &Mock, echo: &Connected<Echo>) {
    let before = mock.calls("ModelInfer");
    until(async || echo.process(&1).await.unwrap() == 1 && mock.calls("ModelInfer") > before).await;
}

#[tokio::test]
async fn a_server_never_has_more_than_max_in_flight_over_all_models() {
    let mock = Mock::serve("models/echo");
    mock.always(Act::Delay(ms(20)));
    let (client, first) = connect(Echo, on([&mock]).max_in_flight(4)).await;
    let producers = [first, client.connect(Echo).await.unwrap()];
    let events: Vec<_> = (0..64).collect();
    let calls = events
        .iter()
        .zip(producers.iter().cycle())
        .map(|(event, echo)| echo.process(event));
    assert_eq!(try_join_all(calls).await.unwrap(), events);
    let state = mock.state();
    assert_eq!((state.most_in_flight, state.connections), (4, 1));
}

#[tokio::test]
async fn the_least_busy_server_gets_the_request() {
    let [busy, idle] = pair();
    let (_, echo) = connect(Echo, on([&busy, &idle])).await;
    until_served_by(&idle, &echo).await;
    busy.always(Act::Stall);
    let before = busy.calls("ModelInfer");
    tokio::select! {
        () = until(async || echo.process(&1).await.is_err()) => unreachable!(),
        () = async {
            until(async || busy.calls("ModelInfer") > before).await;
            for event in 0..20 {
                assert_eq!(echo.process(&event).await.unwrap(), event);
            }
        } => {}
    }
    assert_eq!(busy.calls("ModelInfer"), before + 1);
}

#[tokio::test]
async fn work_leaves_a_dead_server_with_one_warning_and_returns_when_it_recovers() {
    let log = Log::capture();
    let [mut first, second] = pair();
    let (_, echo) = connect(Echo, on([&first, &second])).await;
    until_served_by(&second, &echo).await;
    first.kill();
    until(async || echo.process(&1).await.unwrap() == 1 && log.warnings("cannot use") > 0).await;
    assert_echoes(&echo, 0..300).await;
    assert_eq!(
        log.warnings(&first.address().to_string()),
        1,
        "{}",
        log.text()
    );

    first.restart();
    until_served_by(&first, &echo).await;
    assert_says(
        &log.text(),
        &[&format!("served by {} again", first.address())],
    );
}

#[tokio::test]
async fn the_preferred_server_gets_everything_while_it_is_up() {
    let log = Log::capture();
    let [other, mut favourite] = pair();
    let settings = on([&other])
        .server(Server::from(favourite.address()).name("near"))
        .preferred_server("near");
    let (_, echo) = connect(Echo, settings).await;
    assert_echoes(&echo, 0..200).await;
    assert_eq!(
        (favourite.calls("ModelInfer"), other.calls("ModelInfer")),
        (200, 0)
    );

    favourite.kill();
    until(async || {
        echo.process(&1).await.unwrap() == 1 && log.warnings("the preferred server near") > 0
    })
    .await;
    favourite.restart();
    until_served_by(&favourite, &echo).await;
}

#[test]
fn an_unknown_preferred_server_is_an_error_that_lists_the_known() {
    let error = Client::new(on([]).server("127.0.0.1:1").preferred_server("far")).unwrap_err();
    assert_says(&error, &["preferred_server", "\"far\"", "127.0.0.1:1"]);
}

#[tokio::test]
async fn a_server_whose_admission_control_refuses_gets_no_request_until_it_relents() {
    let [full, other] = pair();
    full.state()
        .refusals
        .insert("RepositoryIndex", Status::cancelled("overloaded"));
    let (_, echo) = connect(Echo, on([&full, &other])).await;
    assert_echoes(&echo, 0..50).await;
    assert_eq!(full.calls("ModelInfer"), 0);

    full.state().refusals.clear();
    until_served_by(&full, &echo).await;
}

#[tokio::test]
async fn a_full_queue_sends_the_retry_elsewhere() {
    let [full, other] = pair();
    let (_, echo) = connect(Echo, on([&full, &other]).allowed_tries(2)).await;
    until_served_by(&other, &echo).await;
    full.always(Act::Fail(Status::unavailable("Exceeds maximum queue size")));
    assert_echoes(&echo, 0..100).await;
}

#[tokio::test]
async fn each_model_goes_to_the_servers_that_have_it() {
    let (without, with) = (Mock::serve("models/wide"), Mock::serve("models/echo"));
    assert_echoes(&connect(Echo, on([&without, &with])).await.1, 0..20).await;
    assert_eq!(
        (without.calls("ModelInfer"), with.calls("ModelInfer")),
        (0, 20)
    );
}

#[tokio::test]
async fn a_broken_server_does_not_condemn_good_events_but_bad_data_is_sent_once() {
    let [broken, sound] = pair();
    let (_, echo) = connect(Echo, on([&broken, &sound])).await;
    until_served_by(&sound, &echo).await;
    broken.always(Act::Fail(Status::internal("out of memory")));
    assert_echoes(&echo, 0..100).await;

    for (status, attempts) in [
        (Status::internal("raised"), 2),
        (Status::invalid_argument("shape"), 1),
    ] {
        broken.always(Act::Fail(status.clone()));
        sound.always(Act::Fail(status));
        assert_eq!(
            call_error(echo.process(&1).await.unwrap_err())
                .attempts()
                .len(),
            attempts
        );
    }
}

#[tokio::test]
async fn a_streams_consumer_can_call_the_same_server() {
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, on([&mock]).max_in_flight(1).batch_size(1)).await;
    let again = echo
        .stream(stream::iter(0..20))
        .then(async |product| echo.process(&product.unwrap()).await.unwrap());
    let products = tokio::time::timeout(ms(60_000), again.collect::<Vec<_>>()).await;
    assert!(products.expect("it deadlocked").into_iter().eq(0..20));
}
