//! What gRPC's `PROTOCOL-HTTP2.md`, its table of HTTP statuses and its design of retries ask for.

use futures_util::future::join_all;
use sonic_runtime::{Cause, Server};
use sonic_tests::{Act, Gate, Page};

use crate::clock::{LIMIT, jump};
use crate::support::{
    Echo, assert_echoes, assert_says, call_error, connect, echoes, ms, on, refusal, until,
};

const GRPC: (&str, &str) = ("content-type", "application/grpc");

#[tokio::test]
async fn http_statuses_and_foreign_replies_get_a_grpc_status_on_every_method() {
    let html = vec![("content-type", "text/html")];
    for (page, cause, says) in [
        (Page(400, vec![]), Cause::Unavailable, "INTERNAL: HTTP 400"),
        (
            Page(401, vec![]),
            Cause::Denied,
            "UNAUTHENTICATED: HTTP 401",
        ),
        (
            Page(403, vec![]),
            Cause::Denied,
            "PERMISSION_DENIED: HTTP 403",
        ),
        (
            Page(404, vec![]),
            Cause::Unavailable,
            "UNIMPLEMENTED: HTTP 404",
        ),
        (
            Page(429, vec![]),
            Cause::Overloaded,
            "UNAVAILABLE: HTTP 429",
        ),
        (
            Page(502, vec![]),
            Cause::Unavailable,
            "UNAVAILABLE: HTTP 502",
        ),
        (
            Page(503, vec![]),
            Cause::Unavailable,
            "UNAVAILABLE: HTTP 503",
        ),
        (
            Page(504, vec![]),
            Cause::Unavailable,
            "UNAVAILABLE: HTTP 504",
        ),
        (Page(302, vec![]), Cause::Unavailable, "UNKNOWN: HTTP 302"),
        (
            Page(200, html),
            Cause::Unavailable,
            "UNKNOWN: HTTP 200 OK with text/html",
        ),
        (
            Page(200, vec![GRPC]),
            Cause::BadReply,
            "without a gRPC status",
        ),
        (
            Page(503, vec![("grpc-status", "7")]),
            Cause::Denied,
            "PERMISSION_DENIED",
        ),
    ] {
        let [mock] = echoes();
        let settings = on([&mock]).allowed_tries(1);
        let (_, echo) = connect(Echo, settings.clone()).await;
        mock.state().pages = [("ModelInfer", page.clone()), ("ModelMetadata", page)].into();
        for error in [
            echo.process(&1).await.unwrap_err(),
            refusal::<Echo>(settings).await,
        ] {
            assert_says(&error, &[says]);
            assert_eq!(call_error(error).cause(), cause, "{says}");
        }
    }
}

#[tokio::test]
async fn a_badly_encoded_status_keeps_its_code_and_its_message() {
    let [mock] = echoes();
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
    for (code, message, says) in [
        ("3", "caf%C3%A9%20at 100%", "INVALID_ARGUMENT: café at 100%"),
        (
            "3",
            "cut%E2%82 and %zz",
            "INVALID_ARGUMENT: cut\u{fffd} and %zz",
        ),
        ("99", "new", "UNKNOWN: new"),
        ("oops", "", "UNKNOWN"),
    ] {
        let headers = vec![GRPC, ("grpc-status", code), ("grpc-message", message)];
        mock.next([Act::Page(Page(200, headers))]);
        assert_says(&echo.process(&1).await.unwrap_err(), &[says]);
    }
}

#[tokio::test]
async fn a_reset_stream_gets_its_status_and_needs_no_new_connection() {
    let [mock] = echoes();
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
    for (code, cause, says) in [
        (0, Cause::Unavailable, "INTERNAL"),
        (1, Cause::Unavailable, "INTERNAL"),
        (2, Cause::Unavailable, "INTERNAL"),
        (8, Cause::Overloaded, "CANCELLED"),
        (11, Cause::Overloaded, "RESOURCE_EXHAUSTED"),
    ] {
        mock.next([Act::Reset(code)]);
        let error = call_error(echo.process(&1).await.unwrap_err());
        assert_says(&error, &[says, "the stream was reset"]);
        assert_eq!(error.cause(), cause);
    }
    // A refused stream was never looked at, so sending it again is not a try.
    mock.next([Act::Reset(7), Act::Reset(7)]);
    assert_echoes(&echo, 0..1).await;
    assert_eq!(mock.state().connections, 1);

    mock.next([Act::Reset(12)]);
    assert_says(&echo.process(&1).await.unwrap_err(), &["PERMISSION_DENIED"]);
}

#[tokio::test]
async fn pushback_is_waited_out_or_ends_the_call() {
    let busy = |pushback| {
        let headers = vec![
            GRPC,
            ("grpc-status", "8"),
            ("grpc-retry-pushback-ms", pushback),
        ];
        Act::Page(Page(200, headers))
    };
    let retry_after = Act::Page(Page(503, vec![("retry-after", "1")]));
    let [mock] = echoes();
    for (act, least) in [(busy("400"), 400), (retry_after, 1000)] {
        let (client, echo) = connect(Echo, on([&mock])).await;
        mock.next([act]);
        assert_echoes(&echo, 0..1).await;
        assert!(client.stats().latency(100.0) >= ms(least));
        assert_eq!(mock.state().headers["grpc-previous-rpc-attempts"], "1");
    }
    // The last is longer than the window.
    for pushback in ["-1", "soon", "18446744073709551615"] {
        let (_, echo) = connect(Echo, on([&mock])).await;
        mock.next([busy(pushback)]);
        assert_eq!(
            call_error(echo.process(&1).await.unwrap_err())
                .attempts()
                .len(),
            1
        );
    }
}

#[tokio::test]
async fn every_call_names_the_client_and_the_authority() {
    let [mock] = echoes();
    let server = Server::from(mock.address()).authority("triton.example:443");
    let (_, echo) = connect(Echo, on([]).server(server)).await;
    for events in [0..0, 0..1] {
        assert_echoes(&echo, events).await;
        let state = mock.state();
        let agent = concat!("grpc-rust-sonic/", env!("CARGO_PKG_VERSION"));
        assert_eq!(state.headers["user-agent"], agent);
        assert_eq!(state.headers["te"], "trailers");
        assert_eq!(state.uri.authority().unwrap(), "triton.example:443");
    }
}

#[tokio::test]
async fn waiting_for_a_stream_is_time_queued() {
    let [mut mock] = echoes();
    mock.state().max_streams = Some(2);
    mock.restart();
    // The answers take longer than the timeout in all, and the last request is never answered.
    let gate = Gate::closed();
    mock.always(gate.hold(Act::Echo));
    let (client, echo) = connect(Echo, on([&mock]).timeout(LIMIT).allowed_tries(1)).await;
    let events: Vec<_> = (0..21).collect();
    let calls = join_all(events.iter().map(|event| echo.process(event)));
    let (results, ()) = tokio::join!(calls, async {
        for pair in 1..=10 {
            until(async || mock.state().requests.len() == 2 * pair).await;
            jump(ms(4000)).await;
            gate.release(2);
        }
        until(async || client.stats().events == 20 && mock.state().requests.len() == 21).await;
        jump(LIMIT).await;
    });
    let errors: Vec<_> = results
        .into_iter()
        .filter_map(Result::err)
        .map(call_error)
        .collect();
    assert_eq!(errors.len(), 1, "{errors:?}");
    assert!(errors[0].attempts()[0].queued >= ms(40_000), "{errors:?}");
}
