//! Several servers: limits, balancing, failover and return.

use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use sonic_runtime::{Client, Connected, Protocol, Server};
use sonic_tests::{Act, Gate, Log, Mock};
use tonic::Status;

use crate::support::{
    Echo, assert_echoes, assert_says, connect, echoes_in, ms, on, over_both_protocols, served,
    until,
};

over_both_protocols! {
    a_server_never_has_more_than_max_in_flight_over_all_models,
    without_balancing_the_least_busy_server_gets_the_request,
    work_leaves_a_dead_server_with_one_warning_and_returns_when_it_recovers,
    the_preferred_server_gets_everything_while_it_is_up,
    a_server_whose_admission_control_refuses_gets_no_request_until_it_relents,
    a_full_queue_sends_the_retry_elsewhere,
    each_model_goes_to_the_servers_that_have_it,
    a_job_that_was_admitted_is_not_asked_again_after_a_fault,
    replies_that_were_on_their_way_do_not_announce_a_draining_server_as_back,
    a_silent_server_does_not_delay_the_start,
    a_streams_consumer_can_call_the_same_server,
}

async fn until_served_by(mock: &Mock, client: &Client, echo: &Connected<Echo>) {
    let before = served(client, mock);
    until(async || echo.process(&1).await.unwrap() == 1 && served(client, mock) > before).await;
}

async fn a_server_never_has_more_than_max_in_flight_over_all_models(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/echo");
    mock.always(Act::Delay(ms(20)));
    let (client, first) = connect(Echo, on([&mock]).max_in_flight(4)).await;
    let producers = [first, client.connect(Echo).await.unwrap()];
    let events: Vec<_> = (0..64).collect();
    until(async || {
        let calls = events.iter().zip(producers.iter().cycle());
        let calls = calls.map(|(event, echo)| echo.process(event));
        assert_eq!(try_join_all(calls).await.unwrap(), events);
        mock.state().most_in_flight >= 4
    })
    .await;
    let state = mock.state();
    assert_eq!(state.most_in_flight, 4);
    // HTTP has a socket for each request, and for the checks that run beside them.
    let most_connections = if protocol == Protocol::Grpc { 1 } else { 5 };
    assert!(state.connections <= most_connections);
}

async fn without_balancing_the_least_busy_server_gets_the_request(protocol: Protocol) {
    let [busy, idle] = echoes_in(protocol);
    let (client, echo) = connect(Echo, on([&busy, &idle]).balancing(false).hedging(false)).await;
    until_served_by(&idle, &client, &echo).await;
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

async fn work_leaves_a_dead_server_with_one_warning_and_returns_when_it_recovers(
    protocol: Protocol,
) {
    let log = Log::capture();
    let [mut first, second] = echoes_in(protocol);
    let (client, echo) = connect(Echo, on([&first, &second])).await;
    until_served_by(&second, &client, &echo).await;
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
    until_served_by(&first, &client, &echo).await;
    assert_says(
        &log.text(),
        &[&format!("served by {} again", first.address())],
    );
}

async fn the_preferred_server_gets_everything_while_it_is_up(protocol: Protocol) {
    let log = Log::capture();
    let [other, mut favourite] = echoes_in(protocol);
    let settings = on([&other])
        .server(favourite.server().name("near"))
        .preferred_server("near");
    let (client, echo) = connect(Echo, settings.hedging(false)).await;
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
    until_served_by(&favourite, &client, &echo).await;
}

#[test]
fn an_unknown_preferred_server_is_an_error_that_lists_the_known() {
    let error = Client::new(on([]).server("127.0.0.1:1").preferred_server("far")).unwrap_err();
    assert_says(&error, &["preferred_server", "\"far\"", "127.0.0.1:1"]);
}

async fn a_server_whose_admission_control_refuses_gets_no_request_until_it_relents(
    protocol: Protocol,
) {
    let [full, other] = echoes_in(protocol);
    full.state()
        .refusals
        .insert("RepositoryIndex", Status::cancelled("overloaded"));
    let (client, echo) = connect(Echo, on([&full, &other])).await;
    assert_echoes(&echo, 0..50).await;
    assert_eq!(full.calls("ModelInfer"), 0);

    full.state().refusals.clear();
    until_served_by(&full, &client, &echo).await;
}

async fn a_full_queue_sends_the_retry_elsewhere(protocol: Protocol) {
    let [full, other] = echoes_in(protocol);
    let (client, echo) = connect(Echo, on([&full, &other]).allowed_tries(2)).await;
    until_served_by(&other, &client, &echo).await;
    full.always(Act::Fail(Status::unavailable("Exceeds maximum queue size")));
    assert_echoes(&echo, 0..100).await;
}

async fn each_model_goes_to_the_servers_that_have_it(protocol: Protocol) {
    let (without, with) = (
        Mock::speaking(protocol, "models/wide"),
        Mock::speaking(protocol, "models/echo"),
    );
    assert_echoes(&connect(Echo, on([&without, &with])).await.1, 0..20).await;
    assert_eq!(
        (without.calls("ModelInfer"), with.calls("ModelInfer")),
        (0, 20)
    );
}

async fn a_job_that_was_admitted_is_not_asked_again_after_a_fault(protocol: Protocol) {
    let [mut fleet] = echoes_in(protocol);
    let (_, echo) = connect(Echo, on([&fleet])).await;
    let full = Status::cancelled("overloaded");
    fleet.state().refusals.insert("RepositoryIndex", full);
    fleet.next([Act::Fail(Status::unavailable("upstream connect error"))]);
    assert_echoes(&echo, 0..20).await;
    fleet.restart();
    assert_echoes(&echo, 0..20).await;
    assert_eq!(fleet.calls("RepositoryIndex"), 1);
}

async fn replies_that_were_on_their_way_do_not_announce_a_draining_server_as_back(
    protocol: Protocol,
) {
    let log = Log::capture();
    let [mut draining, other] = echoes_in(protocol);
    let settings = on([&draining, &other]).preferred_server(draining.address().to_string());
    let (client, echo) = connect(Echo, settings.hedging(false)).await;
    let gone = Status::not_found("'echo' has no available versions");
    draining
        .state()
        .refusals
        .insert("ModelMetadata", gone.clone());
    let gate = Gate::closed();
    let mut acts = vec![gate.hold(Act::Echo); 20].into_iter();
    draining.script(move |_| acts.next().unwrap_or(Act::Fail(gone.clone())));
    tokio::join!(assert_echoes(&echo, 0..100), async {
        until(async || log.warnings("cannot use") > 0).await;
        gate.release(20);
    });
    assert_eq!(served(&client, &draining), 20);

    draining.kill();
    let checks = client.stats().events;
    until(async || echo.process(&1).await.is_ok() && client.stats().events > checks + 50).await;
    assert_eq!(log.warnings("cannot use"), 1, "{}", log.text());
    assert!(!log.text().contains("again"), "{}", log.text());
}

async fn a_silent_server_does_not_delay_the_start(protocol: Protocol) {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let [ready] = echoes_in(protocol);
    // With no deadline, waiting for the first server would be waiting for ever.
    let settings = on([]).timeout(ms(0)).connect_timeout(ms(0));
    let settings = (settings.server(Server::from(silent.local_addr().unwrap()).protocol(protocol)))
        .server(ready.server());
    let started = tokio::time::timeout(ms(60_000), connect(Echo, settings)).await;
    assert_echoes(&started.expect("it waited").1, 0..10).await;
}

async fn a_streams_consumer_can_call_the_same_server(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/echo");
    let (_, echo) = connect(Echo, on([&mock]).max_in_flight(1).batch_size(1)).await;
    let again = echo
        .stream(stream::iter(0..20))
        .then(async |product| echo.process(&product.unwrap()).await.unwrap());
    let products = tokio::time::timeout(ms(60_000), again.collect::<Vec<_>>()).await;
    assert!(products.expect("it deadlocked").into_iter().eq(0..20));
}
