//! Tokens and other secret headers. TLS is tested against real Triton.

use std::fs;

use sonic_runtime::{CallOptions, Cause, Client, Protocol, Secret, Server, Settings, SettingsFile};
use sonic_tests::{Act, Log, Mock};
use tempfile::NamedTempFile;
use tonic::Status;

use crate::support::{
    Echo, assert_echoes, assert_says, call_error, connect, on, over_both_protocols, refusal, until,
};

over_both_protocols! {
    secrets_from_files_and_the_environment_reach_the_server,
    a_refused_token_is_tried_once_and_appears_nowhere,
    a_job_outlives_its_first_token,
    a_token_file_that_is_being_rewritten_is_waited_for,
}

fn guarded(protocol: Protocol, token: &str) -> (Mock, Server, NamedTempFile) {
    let mock = Mock::speaking(protocol, "models/echo");
    mock.state().authorization = Some("Bearer open-sesame".to_owned());
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, token).unwrap();
    let server = mock.server().use_ssl(false);
    let server = server.bearer_token(Secret::File(file.path().into()));
    (mock, server, file)
}

async fn secrets_from_files_and_the_environment_reach_the_server(protocol: Protocol) {
    let (mock, server, _file) = guarded(protocol, "\u{feff}open-sesame\r\n");
    let server = server.header("X-Team", Secret::Env("CARGO_PKG_NAME".to_owned()));
    assert_echoes(&connect(Echo, on([]).server(server)).await.1, 0..1).await;
    assert_eq!(mock.state().headers["x-team"], "sonic-tests");
}

async fn a_refused_token_is_tried_once_and_appears_nowhere(protocol: Protocol) {
    let log = Log::capture();
    let (mock, server, _file) = guarded(protocol, "hunter2");
    let settings = on([]).server(server).verbose(true);
    let error = call_error(refusal::<Echo>(settings.clone()).await);
    assert_eq!(
        (error.cause(), mock.calls("RepositoryIndex")),
        (Cause::Denied, 1)
    );
    assert_says(&error, &[": bad token: Bearer <secret>"]);
    let shown = format!("{error:?} {:?} {}", Client::new(settings), log.text());
    assert!(!shown.contains("hunter2"), "{shown}");
}

async fn a_job_outlives_its_first_token(protocol: Protocol) {
    let (mock, server, file) = guarded(protocol, "open-sesame");
    let (_, echo) = connect(Echo, on([]).server(server).allowed_tries(1)).await;
    mock.state().authorization = Some("Bearer renewed".to_owned());
    fs::write(&file, "renewed").unwrap();
    assert_echoes(&echo, 0..20).await;
}

#[test]
fn a_secret_or_certificate_that_cannot_be_read_fails_at_the_start() {
    let (_mock, two_lines, file) = guarded(Protocol::Grpc, "hunter2\nhunter3");
    let plain = || Server::new("127.0.0.1:1");
    for (server, phrase) in [
        (two_lines, "one line"),
        (
            plain().bearer_token(Secret::Env("SONIC_UNSET".to_owned())),
            "SONIC_UNSET",
        ),
        (
            plain().bearer_token(Secret::File("no/such/token".into())),
            "no/such/token",
        ),
        (
            plain().root_certificates(file.path()),
            "holds no PEM certificate",
        ),
        (
            plain().root_certificates("no/such/ca.pem"),
            "no/such/ca.pem",
        ),
    ] {
        let error = Client::new(on([]).server(server)).unwrap_err().to_string();
        assert!(
            error.contains(phrase) && !error.contains("hunter"),
            "{error}"
        );
    }
}

async fn a_token_file_that_is_being_rewritten_is_waited_for(protocol: Protocol) {
    let (mut mock, server, file) = guarded(protocol, "open-sesame");
    let (client, echo) = connect(Echo, on([]).server(server)).await;
    fs::write(&file, "").unwrap();
    mock.restart();
    tokio::join!(assert_echoes(&echo, 0..1), async {
        until(async || client.stats().retries > 3).await;
        fs::write(&file, "open-sesame").unwrap();
    });
}

#[tokio::test]
async fn a_secret_travels_in_the_clear_only_if_the_user_has_said_so() {
    let mock = Mock::serve("models/echo");
    let (address, secret) = (mock.address(), Secret::Env("CARGO_PKG_NAME".to_owned()));
    let ways: [&dyn Fn(Server) -> Server; 3] = [
        &|server| server.bearer_token(secret.clone()),
        &|server| server.header("x-team", secret.clone()),
        &|server| server.plain_header("x-api-key", "sesame"),
    ];
    for with_secret in ways {
        for unsaid in [address.to_string(), format!("grpc://{address}")] {
            let settings = on([]).server(with_secret(Server::new(unsaid)));
            assert_says(&Client::new(settings).unwrap_err(), &["in the clear"]);
        }
        let by_scheme = Server::new(format!("http://{address}"));
        for said in [by_scheme, Server::from(address).use_ssl(false)] {
            let (client, echo) = connect(Echo, on([]).server(with_secret(said))).await;
            assert_echoes(&echo, 0..1).await;
            assert!(!format!("{client:?}").contains("sesame"));
        }
    }
}

#[tokio::test]
async fn a_calls_own_secret_follows_the_same_rule_and_is_in_no_error() {
    let mock = Mock::serve("models/echo");
    let options = CallOptions::new().header("authorization", "Bearer sesame");
    let (_, echo) = connect(Echo, on([&mock])).await;
    let error = echo.with(options.clone()).process(&1).await.unwrap_err();
    assert_says(&error, &["`authorization`", "in the clear"]);
    assert_eq!(mock.calls("ModelInfer"), 0);

    mock.always(Act::Fail(Status::unavailable("cannot verify sesame")));
    let server = format!("http://{}", mock.address());
    let (_, echo) = connect(Echo, on([]).server(server).allowed_tries(1)).await;
    let error = echo.with(options).process(&1).await.unwrap_err();
    assert_says(&error, &["cannot verify <secret>"]);
}

#[tokio::test]
async fn the_local_fallback_is_not_sent_a_calls_secret() {
    struct At(std::net::SocketAddr);
    impl sonic_runtime::Fallback for At {
        fn serve(&self, _: &str) -> Result<std::net::SocketAddr, sonic_runtime::BoxError> {
            Ok(self.0)
        }
    }
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, on([]).fallback(At(mock.address()))).await;
    let options = (CallOptions::new().header("x-token", "sesame")).header("x-team", "met");
    assert_echoes(&echo.with(options), 0..1).await;
    let headers = &mock.state().headers;
    assert!(headers.contains_key("x-team") && !headers.contains_key("x-token"));
}

#[tokio::test]
async fn a_files_use_ssl_covers_a_server_that_the_program_adds() {
    let mock = Mock::serve("models/echo");
    let file = SettingsFile::default().set("use_ssl=true").unwrap();
    refusal::<Echo>(file.settings().server(mock.address()).allowed_tries(1)).await;
    let state = mock.state();
    assert!(state.connections > 0 && state.calls.is_empty());
}

#[test]
fn a_token_in_the_place_of_another_setting_is_in_no_error_or_debug_output() {
    const TOKEN: &str = "eyJhbGciOiJub25lIn0.eyJzdWIiOiJzZXNhbWUifQ";
    let plain = || Server::new("http://127.0.0.1:1");
    for server in [
        Server::new(format!("https://gpu:443/?token={TOKEN}")),
        Server::new(format!("me:{TOKEN}@gpu")),
        plain().bearer_token(Secret::Env(TOKEN.to_owned())),
        plain().bearer_token(Secret::File(TOKEN.into())),
    ] {
        let settings = Settings::new().server(server);
        let shown = format!(
            "{settings:?} {}",
            Client::new(settings.clone()).unwrap_err()
        );
        assert!(!shown.contains(&TOKEN[20..]), "{shown}");
    }
}
