//! Options for single calls.

use std::fs;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use sonic_runtime::{CallOptions, Cause, Client, Error, Model};
use sonic_tests::{Act, Proxy, Triton};
use tonic::Status;

use crate::clock::{LIMIT, jump};
use crate::support::{
    Echo, Reporter, assert_echoes, assert_says, call_error, connect, echoes, events_in, ms, on,
    on_tritons, pause, until, warm_up,
};

async fn seen(model: &Model<Reporter>, options: CallOptions) -> Result<Value, Error> {
    let outputs = model.with(options).infer(pause(model, 0)).await?;
    Ok(serde_json::from_slice(outputs.seen().at(0).iter().next().unwrap()).unwrap())
}

#[tokio::test]
async fn real_triton_and_its_model_see_each_option() {
    let triton = Triton::builder().own("reporter", "reporter_model.py");
    let triton = triton.flag("--log-verbose=1");
    let Some(triton) = triton.flag("--grpc-header-forward-pattern=x-.*").start() else {
        return;
    };
    let client = Client::new(on_tritons([&triton])).unwrap();
    let model = client.model::<Reporter>().await.unwrap();
    let new = CallOptions::new;

    let base = model.with(new().parameter("flag", true).parameter("count", 1));
    let options = (new().request_id("order-17").queue_timeout(ms(90_000)))
        .parameter("count", -3)
        .parameter("scale", 0.5)
        .parameter("text", "größe")
        .header("X-Trace", "00-ab-01");
    let parameters =
        json!({"flag": true, "count": -3, "scale": 0.5, "text": "größe", "x-trace": "00-ab-01"});
    assert_eq!(
        seen(&base, options).await.unwrap(),
        json!({"id": "order-17", "parameters": parameters, "timeout": 90_000_000, "order": 1})
    );
    let plain = json!({"id": "", "parameters": {}, "timeout": 0, "order": 2});
    assert_eq!(seen(&model, new()).await.unwrap(), plain);

    // An output of shape [batch] is taken for `dims: 1`, and an optional one may be absent.
    for (milliseconds, paused) in [(0, None), (1, Some(&[[1]][..]))] {
        let outputs = model.infer(pause(&model, milliseconds)).await.unwrap();
        assert_eq!((outputs.version(), outputs.paused()), (&[[1]][..], paused));
    }
    let mut both = pause(&model, 0);
    both.extend([[1]]);
    assert_says(
        &model.infer(both).await.unwrap_err(),
        &["`paused`", "1 of the 2"],
    );

    // Requests queue up behind one that the model holds.
    let hold = triton.repository().join("reporter/hold");
    let blocker = tokio::spawn({
        let model = model.clone();
        async move { seen(&model, new().parameter("hold", true)).await }
    });
    until(async || hold.exists()).await;
    let impatient = Client::new(on_tritons([&triton]).allowed_tries(1)).unwrap();
    let impatient = impatient.model::<Reporter>().await.unwrap();
    let queued = || triton.log().matches("from INITIALIZED to PENDING").count();
    let before = queued();
    let calls = [2, 2, 2, 2, 2, 1].map(|level| seen(&model, new().priority(level)));
    let (answers, expired, ()) = tokio::join!(
        join_all(calls),
        seen(&impatient, new().queue_timeout(Duration::ZERO)),
        async {
            until(async || queued() == before + 7).await;
            fs::remove_file(&hold).unwrap();
        }
    );
    blocker.await.unwrap().unwrap();
    let order = |answer: &Result<Value, _>| answer.as_ref().unwrap()["order"].as_i64().unwrap();
    let orders: Vec<_> = answers.iter().map(order).collect();
    // Triton has taken up to two from the queue before the urgent one comes.
    assert!(
        orders[2..5].iter().all(|&other| orders[5] < other),
        "{orders:?}"
    );
    assert_says(&expired.unwrap_err(), &["Request timeout expired"]);

    // With no deadline, this would be retried for 45 seconds.
    let busy = new().parameter("busy", true).deadline(LIMIT);
    let retries = client.stats().retries;
    let (result, ()) = tokio::join!(seen(&model, busy), async {
        until(async || client.stats().retries >= retries + 2).await;
        jump(LIMIT).await;
    });
    let error = call_error(result.unwrap_err());
    let (last, earlier) = error.attempts().split_last().unwrap();
    assert!(earlier.len() >= 2, "{error}");
    assert!(
        earlier.iter().all(|own| own.cause == Cause::Overloaded),
        "{error}"
    );
    assert_eq!(last.cause, Cause::TimedOut);
    assert_says(last, &["the call's deadline of 30s has passed"]);
}

#[tokio::test]
async fn a_deadline_is_sent_and_cancels_and_is_no_fault_of_the_server() {
    let [mock] = echoes();
    let (client, echo) = connect(Echo, on([&mock])).await;
    let within = |limit| echo.with(CallOptions::new().deadline(limit));
    let told = || {
        mock.state().headers["grpc-timeout"]
            .to_str()
            .unwrap()
            .to_owned()
    };

    within(ms(20_000)).process(&1).await.unwrap();
    let left: u64 = told().strip_suffix('m').unwrap().parse().unwrap();
    assert!((1..=20_005).contains(&left), "{left}");
    within(Duration::MAX).process(&1).await.unwrap();
    assert_eq!(told(), "60000m");

    let error = within(Duration::ZERO).process(&1).await.unwrap_err();
    assert_eq!(call_error(error).cause(), Cause::TimedOut);
    assert_eq!(client.stats().requests, 2);

    mock.always(Act::Stall);
    let error = within(ms(200)).process(&1).await.unwrap_err();
    assert!(!error.is_event_specific());
    assert_says(&error, &["deadline of 200ms"]);
    until(async || mock.state().in_flight == 0).await;
    mock.always(Act::Echo);
    assert_echoes(&echo, 0..3).await;
    assert_eq!(mock.state().connections, 1);
}

#[tokio::test]
async fn a_connection_that_has_gone_silent_is_replaced_although_every_call_gives_up_sooner() {
    for batch_size in [0, 8] {
        let [mock] = echoes();
        let proxy = Proxy::start(mock.address(), Duration::ZERO);
        let settings = on([]).server(proxy.address()).connect_timeout(ms(2000));
        let (_client, echo) = connect(
            Echo,
            settings.timeout(Duration::ZERO).batch_size(batch_size),
        )
        .await;
        let hurried = echo.with(CallOptions::new().deadline(ms(300)));
        proxy.mute();
        hurried.process(&1).await.unwrap_err();
        until(async || hurried.process(&1).await.is_ok()).await;
    }
}

#[tokio::test]
async fn a_deadline_holds_while_a_call_waits_for_a_server_a_slot_or_a_batch() {
    let [mut mock] = echoes();
    let hurried = || CallOptions::new().deadline(ms(50));
    let assert_late = |error| assert_says(&call_error(error), &["deadline of 50ms"]);

    let merging = on([&mock])
        .batch_size(8)
        .batch_delay(Duration::from_hours(1));
    let (_client, echo) = connect(Echo, merging).await;
    assert_late(echo.with(hurried()).process(&1).await.unwrap_err());

    let (_client, echo) = connect(Echo, on([&mock]).max_in_flight(1)).await;
    mock.always(Act::Stall);
    let queued = async {
        until(async || mock.state().in_flight == 1).await;
        echo.with(hurried()).process(&2).await
    };
    tokio::select! {
        _ = echo.process(&1) => panic!("it stalls"),
        result = queued => assert_late(result.unwrap_err()),
    }
    mock.kill();
    assert_late(echo.with(hurried()).process(&3).await.unwrap_err());
}

#[tokio::test]
async fn calls_are_merged_only_if_they_send_the_same_options_and_no_id() {
    let [mock] = echoes();
    let settings = on([&mock])
        .batch_size(2)
        .batch_delay(Duration::from_hours(1));
    let (_client, echo) = connect(Echo, settings).await;
    let new = CallOptions::new;
    let options = [
        new().priority(1),
        new().deadline(ms(600_000)),
        new().header("x-tenant", "a"),
        new().request_id("same"),
        new().priority(1).deadline(ms(600_000)),
        new(),
        new().header("x-tenant", "a"),
        new().request_id("same"),
    ];
    let calls = (0..).zip(options).map(|(event, options)| {
        let echo = echo.with(options);
        async move { assert_eq!(echo.process(&event).await.unwrap(), event) }
    });
    join_all(calls).await;

    let state = mock.state();
    let mut sent: Vec<(Vec<_>, _)> = (state.requests.iter())
        .map(|own| {
            (
                events_in(own).collect(),
                own.parameters.contains_key("priority"),
            )
        })
        .collect();
    sent.sort();
    let expected = [
        (vec![0, 4], true),
        (vec![1, 5], false),
        (vec![2, 6], false),
        (vec![3], false),
        (vec![7], false),
    ];
    assert_eq!(sent, expected);
}

#[tokio::test]
async fn one_callers_bad_token_fails_that_call_alone() {
    let mocks = echoes::<2>();
    let [first, second] = (mocks.each_ref()).map(|mock| format!("http://{}", mock.address()));
    let (client, echo) = connect(Echo, on([]).server(first).server(second)).await;
    warm_up(&client, &echo, 2).await;
    for mock in &mocks {
        mock.always(Act::Fail(Status::unauthenticated("who is sesame?")));
    }
    let stranger = echo.with(CallOptions::new().header("authorization", "Bearer sesame"));
    let error = call_error(stranger.process(&1).await.unwrap_err());
    assert_eq!((error.cause(), error.attempts().len()), (Cause::Denied, 1));
    assert_says(&error, &["who is <secret>?"]);
    for mock in &mocks {
        mock.always(Act::Echo);
    }
    assert_echoes(&echo, 0..20).await;
    assert_eq!(mocks.map(|mock| mock.calls("ModelConfig")), [1, 1]);
}

#[tokio::test]
async fn an_option_that_cannot_be_sent_is_named_and_no_value_is_shown() {
    let [mock] = echoes();
    let (_client, echo) = connect(Echo, on([&mock])).await;
    let new = CallOptions::new;
    for (options, problem) in [
        (
            new().header("x trace", "sesame"),
            "\"x trace\" is not a header name",
        ),
        (
            new().header("x-trace", "sesame\r\nx: y"),
            "`x-trace` must be printable ASCII",
        ),
        (
            new().header("grpc-timeout", "sesame"),
            "`grpc-timeout` is the protocol's own",
        ),
        (new().header("x-bin", "sesame!"), "`x-bin` must be base64"),
        (
            new().header("Connection", "sesame"),
            "`connection` is the protocol's own",
        ),
        (
            new().header("x-big", &"sesame".repeat(2000)),
            "past the limit of 7168",
        ),
        (
            new().parameter("sequence_id", 1),
            "`sequence_id` is Triton's own",
        ),
        (new().parameter("triton_x", 1), "`triton_x` is Triton's own"),
    ] {
        let shown = format!("{options:?}");
        let error = echo
            .with(options)
            .with(new())
            .process(&1)
            .await
            .unwrap_err();
        assert!(matches!(error, Error::Settings { .. }));
        assert_says(&error, &[problem]);
        assert!(
            !format!("{shown}{error}").contains("sesame"),
            "{shown}{error}"
        );
    }
    assert_eq!(mock.calls("ModelInfer"), 0);
}
