//! What is tried again, how often, and what the last error says.

use std::net::TcpListener;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use futures_util::future::join_all;
use sonic_runtime::convert::{Converter, Losses};
use sonic_runtime::{Cause, Datatype, ModelSettings, Protocol, Server, Settings};
use sonic_tests::{Act, Gate, Mock, Proxy};
use tokio::time::Instant;
use tonic::Status;

use crate::clock::{LIMIT, fast_forward, jump, skipping_stalls};
use crate::support::{
    Echo, assert_echoes, assert_says, call_error, connect, ms, on, over_both_protocols, refusal,
    until,
};

over_both_protocols! {
    passing_errors_are_retried,
    lasting_errors_are_sent_once,
    a_route_that_envoy_has_lost_is_waited_for_but_not_one_that_it_never_had,
    allowed_tries_is_the_total_and_zero_means_one,
    the_final_error_lists_each_server_with_its_status_and_duration,
    a_timeout_tells_time_queued_from_time_on_the_wire,
    a_server_that_accepts_and_says_nothing_misses_the_connect_timeout,
    a_missing_server_is_named_with_the_cause,
    a_dead_link_is_replaced_by_a_new_connection,
    a_burst_survives_a_kill_and_a_restart,
    a_job_may_start_before_its_server,
    default_settings_ride_out_a_restart_of_30_seconds,
}

async fn passing_errors_are_retried(protocol: Protocol) {
    let errors = [
        Status::unavailable("Exceeds maximum queue size"),
        Status::unavailable("Request timeout expired"),
        Status::unavailable("GRPC server is shutting down"),
        Status::not_found("'echo' has no available versions"),
        Status::not_found("Request for unknown model: 'echo' is not found"),
        Status::internal("Stub process 'echo_0_0' is not healthy."),
        Status::cancelled(""),
        Status::unknown(""),
        Status::deadline_exceeded(""),
        Status::resource_exhausted(""),
    ];
    let mock = Mock::speaking(protocol, "models/echo");
    mock.next(errors.map(Act::Fail));
    let (client, echo) = connect(Echo, on([&mock])).await;
    assert_eq!(echo.process(&7).await.unwrap(), 7);
    assert_eq!(mock.calls("ModelInfer"), 11);
    let stats = client.stats();
    assert_eq!((stats.events, stats.requests, stats.retries), (1, 11, 10));
}

async fn lasting_errors_are_sent_once(protocol: Protocol) {
    for (status, cause) in [
        (
            Status::unimplemented("decoupled transaction policy"),
            Cause::Unsupported,
        ),
        (
            Status::unavailable("This protocol is restricted, expecting header"),
            Cause::Denied,
        ),
    ] {
        let mock = Mock::speaking(protocol, "models/echo");
        mock.state().refusals.insert("ModelInfer", status.clone());
        let (_, echo) = connect(Echo, on([&mock])).await;
        let error = echo.process(&7).await.unwrap_err();
        assert!(!error.is_event_specific());
        assert_says(&error, &[status.message()]);
        assert_eq!(
            (call_error(error).cause(), mock.calls("ModelInfer")),
            (cause, 1)
        );
    }
}

async fn a_route_that_envoy_has_lost_is_waited_for_but_not_one_that_it_never_had(
    protocol: Protocol,
) {
    let mock = Mock::speaking(protocol, "models/echo");
    let (_, echo) = connect(Echo, on([&mock])).await;
    let lose_routes = || {
        let lost =
            ["ModelInfer", "ModelMetadata"].map(|method| (method, Status::unimplemented("")));
        mock.state().refusals.extend(lost);
    };
    lose_routes();
    let (answer, ()) = tokio::join!(echo.process(&7), async {
        until(async || mock.calls("ModelMetadata") > 4).await;
        mock.state().refusals.clear();
    });
    assert_eq!(answer.unwrap(), 7);

    lose_routes();
    let error = call_error(refusal::<Echo>(on([&mock])).await);
    assert_eq!(
        (error.cause(), error.attempts().len()),
        (Cause::Unsupported, 1)
    );
}

async fn allowed_tries_is_the_total_and_zero_means_one(protocol: Protocol) {
    for (allowed, expected) in [(0, 1), (1, 1), (3, 3)] {
        let mock = Mock::speaking(protocol, "models/echo");
        mock.always(Act::Fail(Status::unavailable("busy")));
        let (_, echo) = connect(Echo, on([&mock]).allowed_tries(allowed)).await;
        assert_eq!(
            call_error(echo.process(&7).await.unwrap_err())
                .attempts()
                .len(),
            expected
        );
        assert_eq!(mock.calls("ModelInfer"), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn the_retry_window_ends_a_call_and_max_backoff_paces_it() {
    let attempts = async |max_backoff| {
        let mock = Mock::serve("models/echo");
        mock.always(Act::Fail(Status::unavailable("Exceeds maximum queue size")));
        // With no other timer, the clock moves only during the pauses.
        let settings = on([&mock]).timeout(ms(0)).connect_timeout(ms(0));
        let settings = settings.hedging(false).retry_window(ms(1500));
        let (_, echo) = connect(Echo, settings.max_backoff(max_backoff)).await;
        assert_eq!(
            call_error(echo.process(&7).await.unwrap_err()).cause(),
            Cause::Overloaded
        );
        mock.calls("ModelInfer")
    };
    // Pauses of at least 25, 50, 100, 200, 400 and 800 ms fill the window.
    let (paced, hurried) = (attempts(ms(10_000)).await, attempts(ms(20)).await);
    assert!(
        (5..=7).contains(&paced) && hurried > 70,
        "{paced} {hurried}"
    );
}

async fn the_final_error_lists_each_server_with_its_status_and_duration(protocol: Protocol) {
    let mocks = [
        Mock::speaking(protocol, "models/echo"),
        Mock::speaking(protocol, "models/echo"),
    ];
    let (client, echo) = connect(
        Echo,
        on(&mocks).allowed_tries(2).timeout(LIMIT).hedging(false),
    )
    .await;
    until(async || echo.process(&0).await.is_ok() && client.stats().served_by.len() == 2).await;
    mocks[0].always(Act::Stall);
    mocks[1].always(Act::Fail(Status::unavailable("draining")));

    let stalls = || mocks[0].state().in_flight;
    let error = call_error(skipping_stalls(stalls, echo.process(&7)).await.unwrap_err());
    let [stalled, draining] = mocks.map(|mock| mock.address().to_string());
    assert_says(
        &error,
        &[
            "model `echo`",
            &stalled,
            "timed out after 30s (`timeout`)",
            &draining,
            match protocol {
                Protocol::Grpc => "UNAVAILABLE: draining",
                _ => "HTTP 503 Service Unavailable: draining",
            },
            "on the wire",
        ],
    );
    let timed_out = error
        .attempts()
        .iter()
        .find(|attempt| attempt.server == stalled)
        .unwrap();
    assert_eq!(timed_out.cause, Cause::TimedOut);
    assert!(timed_out.on_wire >= LIMIT);
}

async fn a_timeout_tells_time_queued_from_time_on_the_wire(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/echo");
    let gate = Gate::closed();
    mock.next([gate.hold(Act::Echo), Act::Stall]);
    let (_, echo) = connect(
        Echo,
        on([&mock]).max_in_flight(1).allowed_tries(1).timeout(LIMIT),
    )
    .await;
    let (results, ()) = tokio::join!(join_all([echo.process(&1), echo.process(&2)]), async {
        until(async || mock.state().requests.len() == 1).await;
        jump(ms(5000)).await;
        gate.release(1);
        until(async || mock.state().requests.len() == 2).await;
        jump(LIMIT).await;
    });
    let error = call_error(results.into_iter().find_map(Result::err).unwrap());
    let attempt = &error.attempts()[0];
    assert_eq!(attempt.cause, Cause::TimedOut);
    assert!(
        attempt.queued >= ms(5000) && attempt.on_wire >= LIMIT,
        "{attempt}"
    );
    assert_says(&error, &["queued", "on the wire"]);
}

#[tokio::test]
async fn the_server_is_told_the_deadline_unless_it_is_disabled() {
    let mock = Mock::serve("models/echo");
    for (timeout, header) in [
        (Duration::from_mins(5), Some("300000m")),
        (Duration::ZERO, None),
    ] {
        assert_echoes(&connect(Echo, on([&mock]).timeout(timeout)).await.1, 0..1).await;
        assert_eq!(
            mock.state()
                .headers
                .get("grpc-timeout")
                .map(|value| value.to_str().unwrap()),
            header
        );
    }
}

async fn a_server_that_accepts_and_says_nothing_misses_the_connect_timeout(protocol: Protocol) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let settings = Settings::new()
        .server(Server::from(silent.local_addr().unwrap()).protocol(protocol))
        .allowed_tries(2);
    let error = call_error(refusal::<Echo>(settings.clone().connect_timeout(ms(50))).await);
    assert_eq!(
        (error.cause(), error.attempts().len()),
        (Cause::TimedOut, 2)
    );
    assert_says(&error, &["`connect_timeout`"]);
    assert_says(
        &refusal::<Echo>(settings.timeout(ms(50))).await,
        &["(`timeout`)"],
    );
}

async fn a_missing_server_is_named_with_the_cause(protocol: Protocol) {
    let mut mock = Mock::speaking(protocol, "models/echo");
    mock.kill();
    let error = refusal::<Echo>(on([&mock]).allowed_tries(1)).await;
    assert_says(&error, &[&mock.address().to_string(), "Connection refused"]);
}

async fn a_dead_link_is_replaced_by_a_new_connection(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/echo");
    let proxy = Proxy::start(mock.address(), Duration::ZERO);
    let (_, echo) = connect(
        Echo,
        on([])
            .server(Server::from(proxy.address()).protocol(protocol))
            .timeout(ms(500)),
    )
    .await;
    let before = mock.state().connections;
    proxy.mute();
    assert_echoes(&echo, 0..20).await;
    assert!(mock.state().connections > before);
}

#[tokio::test]
async fn no_pings_are_sent_and_a_too_many_pings_goaway_is_survived() {
    let mock = Mock::serve("models/echo");
    let proxy = Proxy::start(mock.address(), Duration::ZERO);
    let (_, echo) = connect(Echo, on([]).server(proxy.address())).await;
    mock.next([Act::Stall]);
    let (product, ()) = tokio::join!(echo.process(&7), async {
        until(async || mock.calls("ModelInfer") == 1).await;
        proxy.too_many_pings();
    });
    assert_eq!(product.unwrap(), 7);
    assert_eq!(mock.state().connections, 2);

    fast_forward(Duration::from_hours(1)).await;
    assert_echoes(&echo, 0..1).await;
    assert_eq!(proxy.pings(), 0);
}

#[tokio::test]
async fn goaway_in_mid_run_costs_no_event_and_no_try() {
    let mut mock = Mock::serve("models/echo");
    mock.state().connection_age = Some(ms(1000));
    mock.restart();
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
    let mut events = 0;
    while mock.state().connections < 3 {
        assert_echoes(&echo, events..events + 100).await;
        events += 100;
    }
    assert_eq!(mock.calls("ModelInfer"), usize::try_from(events).unwrap());
}

async fn a_burst_survives_a_kill_and_a_restart(protocol: Protocol) {
    let mut mock = Mock::speaking(protocol, "models/echo");
    mock.next((0..60).map(|request| if request < 50 { Act::Echo } else { Act::Stall }));
    let (client, echo) = connect(Echo, on([&mock])).await;
    tokio::join!(assert_echoes(&echo, 0..500), async {
        until(async || mock.calls("ModelInfer") >= 60).await;
        mock.kill();
        until(async || client.stats().retries > 100).await;
        mock.restart();
    });
    assert_eq!(client.stats().events, 500);
}

async fn a_job_may_start_before_its_server(protocol: Protocol) {
    let mut mock = Mock::speaking(protocol, "models/echo");
    mock.kill();
    let client = sonic_runtime::Client::new(on([&mock])).unwrap();
    let (echo, ()) = tokio::join!(client.connect(Echo), async {
        until(async || client.stats().retries > 2).await;
        mock.restart();
    });
    assert_echoes(&echo.unwrap(), 0..1).await;
}

#[tokio::test]
async fn dropped_calls_free_their_slots_and_harm_no_other() {
    let mock = Mock::serve("models/echo");
    mock.always(Act::Stall);
    let (_, echo) = connect(Echo, on([&mock]).max_in_flight(2)).await;
    tokio::select! {
        _ = join_all([1, 2, 3, 4].iter().map(|event| echo.process(event))) => unreachable!(),
        () = until(async || mock.state().requests.len() == 2) => {}
    }
    mock.always(Act::Echo);
    assert_echoes(&echo, 0..20).await;
    assert_eq!(mock.state().connections, 1);
}

async fn default_settings_ride_out_a_restart_of_30_seconds(protocol: Protocol) {
    let mut mock = Mock::speaking(protocol, "models/echo");
    let (client, echo) = connect(Echo, Settings::new().server(mock.server())).await;
    mock.kill();
    tokio::join!(assert_echoes(&echo, 0..200), async {
        until(async || client.stats().retries > 0).await;
        let down_since = Instant::now();
        until(async || {
            jump(ms(250)).await;
            down_since.elapsed() >= Duration::from_secs(30)
        })
        .await;
        mock.restart();
    });
}

#[tokio::test]
async fn a_retry_does_not_convert_again() {
    static ENCODED: AtomicUsize = AtomicUsize::new(0);
    struct Counting;

    impl Converter for Counting {
        fn name(&self) -> &'static str {
            "counting"
        }

        fn wire_type(&self) -> Datatype {
            Datatype::Fp32
        }

        fn encode(&self, values: &[f32], wire: &mut [u8]) -> Losses {
            ENCODED.fetch_add(1, Ordering::Relaxed);
            wire.copy_from_slice(bytemuck::cast_slice(values));
            Losses::default()
        }

        fn decode(&self, wire: &[u8], values: &mut [f32]) {
            bytemuck::cast_slice_mut(values).copy_from_slice(wire);
        }
    }

    let mock = Mock::serve("models/echo");
    mock.next(
        ["Exceeds maximum queue size", "draining"].map(|text| Act::Fail(Status::unavailable(text))),
    );
    let settings = on([&mock])
        .add_converter(Counting)
        .every_model(ModelSettings::new().converter("x", "counting"));
    assert_echoes(&connect(Echo, settings).await.1, 0..1).await;
    assert_eq!(
        (mock.calls("ModelInfer"), ENCODED.load(Ordering::Relaxed)),
        (3, 1)
    );
}
