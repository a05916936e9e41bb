//! What only HTTP has: JSON, statuses, sockets, and requests that cannot be cancelled.

use std::fs;

use futures_util::future::join_all;
use serde_json::json;
use sonic_runtime::{CallOptions, Cause, Client, Protocol, Secret, Server, SettingsFile};
use sonic_tests::{Act, Gate, Mock, Page};
use tonic::Status;

use crate::clock::{LIMIT, jump};
use crate::support::{
    Counter, Echo, PROTOCOLS, Repeat, Wide, assert_echoes, assert_says, call_error, connect,
    echoes, echoes_in, ms, on, raise, refusal, served, until, warm_up,
};

const HTTP: Protocol = Protocol::Http;

/// A reply of `echo` with these as the `data` of `y` and `m`.
fn reply_with(y: &str, m: &str) -> Act {
    let reply = format!(
        r#"{{"model_name": "echo", "model_version": null, "id": "a \" NaN", "outputs": [
            {{"name": "unasked", "datatype": "FP32", "shape": [1], "data": [null]}},
            {{"name": "m", "datatype": "INT64", "shape": [1, 1], "parameters": null, "data": {m}}},
            {{"name": "y", "datatype": "FP32", "shape": [1, 2], "data": {y}}}]}}"#
    );
    Act::Raw(200, reply.into())
}

#[tokio::test]
async fn a_value_in_json_arrives_exactly_or_not_at_all() {
    let [mock] = echoes_in(HTTP);
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
    let call = async |y, m| {
        mock.always(reply_with(y, m));
        let mut inputs = echo.model().inputs();
        inputs.push();
        let outputs = echo.model().infer(inputs).await;
        outputs.map(|own| format!("{:?} {}", own.y()[0], own.m()[0][0]))
    };
    for (y, m, expected) in [
        (
            "[0.10000000149011612, -0.0]",
            "[9007199254740993]",
            "[0.1, -0.0] 9007199254740993",
        ),
        (
            "[[1, 1e-45]]",
            "[ [\n-9223372036854775808 ] ]",
            "[1.0, 1e-45] -9223372036854775808",
        ),
        ("[NaN, -Infinity]", "[0]", "[NaN, -inf] 0"),
        (r#"["NaN", "Infinity"]"#, "[0]", "[NaN, inf] 0"),
    ] {
        assert_eq!(call(y, m).await.unwrap(), expected);
    }
    for (y, m, cause, problem) in [
        (
            "[1, null]",
            "[0]",
            Cause::Unsupported,
            "`y` of the reply has `null`",
        ),
        ("[1, 1e39]", "[0]", Cause::BadReply, "not FP32: 1e39"),
        (r#"[1, "2"]"#, "[0]", Cause::BadReply, r#"not FP32: "2""#),
        ("[1, 2]", "[1.5]", Cause::BadReply, "not INT64: 1.5"),
        (
            "[1, 2]",
            "[9223372036854775808]",
            Cause::BadReply,
            "not INT64",
        ),
        ("[1, 2]", "[{}]", Cause::BadReply, "not INT64: {}"),
        (
            "[1, 2, 3]",
            "[0]",
            Cause::BadReply,
            "`y` of the reply has 12 bytes",
        ),
        (
            "null",
            "[0]",
            Cause::BadReply,
            "`y` of the reply has 0 bytes",
        ),
        ("[1, 2", "[0]", Cause::BadReply, "malformed"),
    ] {
        let error = call_error(call(y, m).await.unwrap_err());
        assert_says(&error, &[problem]);
        assert_eq!(error.cause(), cause, "{error}");
    }
}

#[tokio::test]
async fn a_damaged_reply_is_an_error_and_never_a_panic() {
    let [mock] = echoes_in(HTTP);
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1).max_backoff(ms(0))).await;
    let output = json!({"name": "y", "datatype": "FP32", "shape": [1, 2], "parameters": {"binary_data_size": u64::MAX}});
    let length = |value| Act::Page(Page(200, vec![("inference-header-content-length", value)]));
    for (act, problem) in [
        (
            Act::Raw(200, json!({"outputs": [output]}).to_string().into()),
            "cut short",
        ),
        (Act::Raw(200, b"<html></html>".into()), "malformed"),
        (Act::Raw(200, vec![b'['; 100_000]), "malformed"),
        (Act::Raw(200, b"\"\\".into()), "malformed"),
        (reply_with("[[1], [2]]", "[1]"), "not nested as [1, 2]"),
        (length("1"), "cut short"),
        (length("-1"), "is no number"),
        (
            Act::Page(Page(200, vec![("content-encoding", "br")])),
            "not with gzip or deflate",
        ),
        (
            Act::tamper(|reply| reply.raw_output_contents.push(vec![0; 3].into())),
            "3 bytes follow",
        ),
        (Act::Reset(0), "the connection broke"),
    ] {
        mock.always(act);
        assert_says(&echo.process(&1).await.unwrap_err(), &[problem]);
    }
}

#[tokio::test]
async fn a_token_that_a_reply_repeats_is_not_shown() {
    let [mock] = echoes_in(HTTP);
    let token = Secret::Env("CARGO_PKG_NAME".to_owned());
    let server = Server::new(format!("http://{}", mock.address())).protocol(HTTP);
    let settings = on([]).server(server.bearer_token(token)).allowed_tries(1);
    let (_, echo) = connect(Echo, settings).await;
    mock.always(reply_with(r#"["sonic-tests", 1]"#, "[1]"));
    assert_says(
        &echo.process(&1).await.unwrap_err(),
        &["is not FP32: \"<secret>\""],
    );
}

#[tokio::test]
async fn a_status_means_what_its_speaker_means_by_it() {
    let raw = |status, body: &str| Act::Raw(status, body.into());
    let html = |status| Act::Page(Page(status, vec![("content-type", "text/html")]));
    for (act, cause, says) in [
        (
            raw(400, r#"{"error": "unexpected shape"}"#),
            Cause::ModelFailed,
            "unexpected shape",
        ),
        (
            raw(422, r#"{"detail": [{"msg": "no"}]}"#),
            Cause::ModelFailed,
            r#"[{"msg":"no"}]"#,
        ),
        (
            raw(422, &"echoed ".repeat(100_000)),
            Cause::ModelFailed,
            "HTTP 422",
        ),
        (
            raw(500, "Traceback:\n  …\nKeyError: 3\n"),
            Cause::ModelFailed,
            "Error: KeyError: 3",
        ),
        (
            raw(400, r#"{"error": "Model echo is not ready yet."}"#),
            Cause::Unavailable,
            "not ready",
        ),
        (
            raw(400, r#"{"error": "see --http-max-input-size"}"#),
            Cause::Unsupported,
            "HTTP 400",
        ),
        (
            raw(404, r#"{"error": "Model echo not found"}"#),
            Cause::ModelNotFound,
            "HTTP 404",
        ),
        (
            raw(404, r#"{"detail": "Not Found"}"#),
            Cause::Unsupported,
            "for /v2/models/echo/versions/1/infer",
        ),
        (
            raw(503, r#"{"error": "Exceeds maximum queue size"}"#),
            Cause::Overloaded,
            "HTTP 503",
        ),
        (
            raw(503, "no healthy upstream"),
            Cause::Unavailable,
            "no healthy upstream",
        ),
        (html(400), Cause::Unavailable, "HTTP 400 Bad Request"),
        (html(403), Cause::Denied, "HTTP 403"),
        (html(429), Cause::Overloaded, "HTTP 429"),
        (html(500), Cause::Unavailable, "HTTP 500"),
        (html(502), Cause::Unavailable, "HTTP 502"),
    ] {
        let [mock] = echoes_in(HTTP);
        mock.always(act);
        let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
        let error = call_error(echo.process(&1).await.unwrap_err());
        assert_says(&error, &[says]);
        assert_eq!(error.cause(), cause, "{error}");
    }
}

#[tokio::test]
async fn retry_after_is_obeyed() {
    let [mock] = echoes_in(HTTP);
    mock.next([Act::Page(Page(429, vec![("retry-after", "3600")]))]);
    let (_, echo) = connect(Echo, on([&mock])).await;
    let error = call_error(echo.process(&1).await.unwrap_err());
    assert_eq!(error.attempts().len(), 1, "the wait is past the window");
}

#[tokio::test]
async fn a_redirect_is_reported_and_not_followed() {
    let [mock, elsewhere] = echoes_in(HTTP);
    let target = format!("http://{}/login", elsewhere.address());
    let token = Secret::Env("CARGO_PKG_NAME".to_owned());
    let settings = on([]).server(mock.server().use_ssl(false).bearer_token(token));
    let (_, echo) = connect(Echo, settings.clone().allowed_tries(2)).await;
    for status in [301, 302, 307, 308] {
        let page = Page(
            status,
            vec![("location", format!("{target}?code=hunter2").leak())],
        );
        mock.state().pages = [("ModelInfer", page.clone()), ("ModelMetadata", page)].into();
        for error in [
            echo.process(&1).await.unwrap_err(),
            refusal::<Echo>(settings.clone()).await,
        ] {
            assert_says(
                &error,
                &[&format!("the redirect to {target} is not followed")],
            );
        }
    }
    assert_eq!(elsewhere.state().connections, 0);
}

#[tokio::test]
async fn a_reply_past_the_limit_is_refused() {
    let mock = Mock::speaking(HTTP, "models/wide");
    let (_, wide) = connect(
        Wide,
        on([&mock]).use_shared_memory(false).max_reply_bytes(50_000),
    )
    .await;
    assert_says(
        &wide.process(&(2, 7)).await.unwrap_err(),
        &["`max_reply_bytes` is 50000"],
    );
    assert!(wide.process(&(1, 7)).await.unwrap());
    assert_eq!(mock.calls("ModelInfer"), 2);
}

#[tokio::test]
async fn sockets_are_reused_and_there_is_one_for_each_request_in_flight() {
    let [mock] = echoes_in(HTTP);
    let (_, echo) = connect(Echo, on([&mock]).max_in_flight(4)).await;
    let gate = Gate::closed();
    mock.next(vec![gate.hold(Act::Echo); 4]);
    tokio::join!(assert_echoes(&echo, 0..200), async {
        until(async || mock.state().in_flight == 4).await;
        gate.release(4);
    });
    assert_eq!(mock.state().connections, 4);
}

#[tokio::test]
async fn a_socket_is_not_used_again_after_a_models_exception_or_a_notice_of_closing() {
    let closing = Act::Page(Page(429, vec![("connection", "x, Close")]));
    let busy = Act::Page(Page(429, Vec::new()));
    for (act, connections) in [(raise(), 2), (closing, 2), (busy, 1)] {
        let [mock] = echoes_in(HTTP);
        let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
        mock.next([act]);
        echo.process(&1).await.unwrap_err();
        assert_echoes(&echo, 0..1).await;
        let checks = mock.calls("ModelMetadata");
        assert_eq!((mock.state().connections, checks), (connections, 1));
    }
}

#[tokio::test]
async fn an_abandoned_request_keeps_its_place_until_it_is_answered_or_times_out() {
    let [mock] = echoes_in(HTTP);
    let (client, echo) = connect(Echo, on([&mock]).max_in_flight(2).timeout(LIMIT)).await;
    let gate = Gate::closed();
    mock.next([gate.hold(Act::Echo), Act::Stall, Act::Stall]);
    tokio::select! {
        _ = join_all([echo.process(&1), echo.process(&2)]) => unreachable!(),
        () = until(async || mock.state().in_flight == 2) => {}
    }
    let hurried = echo.with(CallOptions::new().deadline(ms(20)));
    assert_eq!(
        call_error(hurried.process(&3).await.unwrap_err()).cause(),
        Cause::TimedOut
    );
    assert_eq!(client.stats().requests, 2);

    gate.release(1);
    tokio::select! {
        _ = echo.process(&4) => unreachable!(),
        () = until(async || mock.calls("ModelInfer") == 3) => {}
    }
    assert_eq!(mock.state().most_in_flight, 2);
    jump(LIMIT).await;
    assert_echoes(&echo, 0..3).await;
}

#[tokio::test]
async fn hedges_do_not_pile_work_on_a_hung_server_and_its_full_queue_holds_up_no_event() {
    let [hung, healthy] = echoes_in(HTTP);
    let settings = on([&hung, &healthy]).preferred_server(hung.address().to_string());
    let settings = settings.timeout(ms(0)).max_in_flight(2).ejection(false);
    let (_, echo) = connect(Echo, settings).await;
    assert_echoes(&echo, 0..50).await;
    hung.always(Act::Stall);
    let finished = tokio::time::timeout(ms(120_000), assert_echoes(&echo, 0..200));
    finished.await.expect("it hung");
    assert_eq!(hung.state().in_flight, 2);
}

#[tokio::test]
async fn the_end_of_a_sequence_does_not_overtake_an_abandoned_step() {
    let mock = Mock::speaking(HTTP, "models/counter");
    let model = Client::new(on([&mock])).unwrap().model::<Counter>().await;
    let (model, gate) = (model.unwrap(), Gate::closed());
    mock.next([gate.hold(Act::Echo)]);
    let (mut sequence, mut other) = (model.sequence(), model.sequence());
    let one = || {
        let mut inputs = model.inputs();
        inputs.extend([[1]]);
        inputs
    };
    tokio::select! {
        _ = sequence.step(one()) => unreachable!(),
        () = until(async || mock.state().in_flight == 1) => {}
    }
    drop(sequence);
    // The end would have arrived long before these have been answered.
    for _ in 0..20 {
        other.step(one()).await.unwrap();
    }
    assert_eq!(mock.calls("ModelInfer"), 21);
    gate.release(1);
    until(async || mock.state().requests.len() == 22).await;
    let requests = &mock.state().requests;
    let id = |index: usize| &requests[index].parameters["sequence_id"];
    assert_eq!(id(21), id(0));
}

#[tokio::test]
async fn one_pool_mixes_protocols_and_a_decoupled_model_uses_only_grpc() {
    let ([grpc], [http]) = (echoes(), echoes_in(HTTP));
    let text = format!(
        "protocol = 'http'\nservers = ['grpc://{}', 'http://{}']",
        grpc.address(),
        http.address()
    );
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let settings = SettingsFile::read(file.path()).unwrap().settings();
    let (client, echo) = connect(Echo, settings).await;
    warm_up(&client, &echo, 2).await;
    assert!(served(&client, &grpc) > 0 && served(&client, &http) > 0);

    let repeat = PROTOCOLS.map(|protocol| Mock::speaking(protocol, "models/repeat"));
    let error = call_error(refusal::<Repeat>(on([&repeat[1]])).await);
    assert_says(&error, &["a decoupled model needs gRPC"]);
    assert_eq!(
        (error.attempts().len(), repeat[1].state().connections),
        (1, 0)
    );
    let client = Client::new(on(repeat.iter().rev())).unwrap();
    client.model::<Repeat>().await.unwrap();
}

#[tokio::test]
async fn one_passing_error_does_not_cost_the_binary_tensors() {
    let [balancer, pods @ ..] = echoes_in::<6>(HTTP);
    // It is the fourth call of a check.
    let restarting = Status::unavailable("restarting");
    pods[3]
        .state()
        .refusals
        .insert("ServerMetadata", restarting);
    balancer.balance(&pods);
    assert_echoes(&connect(Echo, on([&balancer])).await.1, 0..1).await;
    assert_eq!(pods[3].calls("ServerMetadata"), 1);
}
