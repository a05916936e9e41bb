//! Several models on the same servers.

use std::time::Duration;

use futures_util::future::join_all;
use sonic_runtime::{Cause, Client, Connected, ModelSettings, Server};
use sonic_tests::{Act, Triton};

use crate::support::{
    Echo, Reporter, assert_echoes, assert_says, call_error, connect, echoes, ms, on, on_tritons,
    pause, refusal, until,
};

#[tokio::test]
async fn by_default_a_model_that_is_stuck_leaves_room_for_another() {
    let echo_config = include_str!("../../models/echo/config.pbtxt");
    let triton = Triton::builder().own("reporter", "reporter_model.py");
    let Some(triton) = triton.echo("echo", echo_config).start() else {
        return;
    };
    let settings = on_tritons([&triton]).timeout(Duration::ZERO);
    let client = Client::new(settings).unwrap();
    // It first reaches the server when that is already as full as the other model can make it.
    let echo = Connected::new(Echo, client.model_lazy().unwrap());
    let slow = client.model::<Reporter>().await.unwrap();
    let stuck = join_all((0..200).map(|_| slow.infer(pause(&slow, 3_600_000))));
    let fast = async {
        until(async || client.stats().requests >= 56).await;
        assert_echoes(&echo, 0..100).await;
    };
    tokio::select! {
        _ = stuck => panic!("they take an hour"),
        () = fast => assert_eq!(client.stats().requests, 56 + 100),
    }
}

#[tokio::test]
async fn a_model_has_a_timeout_and_a_limit_of_its_own() {
    let [mock] = echoes();
    let own = ModelSettings::new().timeout(ms(30_000)).max_in_flight(3);
    let (_client, echo) = connect(Echo, on([&mock]).model("echo", own)).await;
    mock.always(Act::Delay(ms(5)));
    until(async || {
        assert_echoes(&echo, 0..40).await;
        mock.state().most_in_flight >= 3
    })
    .await;
    assert_eq!(mock.state().most_in_flight, 3);
    assert_eq!(mock.state().headers["grpc-timeout"], "30000m");

    let own = ModelSettings::new().timeout(ms(50));
    let (_client, echo) = connect(Echo, on([&mock]).allowed_tries(1).model("echo", own)).await;
    mock.always(Act::Stall);
    let error = call_error(echo.process(&1).await.unwrap_err());
    assert_eq!(error.cause(), Cause::TimedOut);

    let too_many = on([&mock]).model("echo", ModelSettings::new().max_in_flight(65));
    assert_says(
        &refusal::<Echo>(too_many).await,
        &["it is 65", "`max_in_flight`, 64"],
    );
}

#[tokio::test]
async fn a_plain_header_is_sent_with_every_call_unless_the_call_has_its_own() {
    let [mock] = echoes();
    let server = Server::from(mock.address()).plain_header("x-team", "met");
    let client = Client::new(on([]).server(server)).unwrap();
    let echo = client.connect(Echo).await.unwrap();
    let teams = || -> Vec<_> {
        mock.state()
            .headers
            .get_all("x-team")
            .iter()
            .cloned()
            .collect()
    };
    assert_eq!(teams(), ["met"]);
    let own = sonic_runtime::CallOptions::new().header("x-team", "jets");
    echo.with(own).process(&1).await.unwrap();
    assert_eq!(teams(), ["jets"]);
}
