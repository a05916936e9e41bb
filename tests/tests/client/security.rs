//! Tokens and other secret headers. TLS is tested against real Triton.

use std::fs;

use sonic_runtime::{Cause, Client, Secret, Server};
use sonic_tests::{Log, Mock};
use tempfile::NamedTempFile;

use crate::support::{Echo, assert_echoes, assert_says, call_error, connect, on, refusal, until};

fn guarded(token: &str) -> (Mock, Server, NamedTempFile) {
    let mock = Mock::serve("models/echo");
    mock.state().authorization = Some("Bearer open-sesame".to_owned());
    let file = NamedTempFile::new().unwrap();
    fs::write(&file, token).unwrap();
    let server = Server::from(mock.address()).bearer_token(Secret::File(file.path().into()));
    (mock, server, file)
}

#[tokio::test]
async fn secrets_from_files_and_the_environment_reach_the_server() {
    let (mock, server, _file) = guarded("\u{feff}open-sesame\r\n");
    let server = server.header("X-Team", Secret::Env("CARGO_PKG_NAME".to_owned()));
    assert_echoes(&connect(Echo, on([]).server(server)).await.1, 0..1).await;
    assert_eq!(mock.state().headers["x-team"], "sonic-tests");
}

#[tokio::test]
async fn a_refused_token_is_tried_once_and_appears_nowhere() {
    let log = Log::capture();
    let (mock, server, _file) = guarded("hunter2");
    let settings = on([]).server(server).verbose(true);
    let error = call_error(refusal::<Echo>(settings.clone()).await);
    assert_eq!(
        (error.cause(), mock.calls("RepositoryIndex")),
        (Cause::Denied, 1)
    );
    assert_says(&error, &["UNAUTHENTICATED: bad token: Bearer <secret>"]);
    let shown = format!("{error:?} {:?} {}", Client::new(settings), log.text());
    assert!(!shown.contains("hunter2"), "{shown}");
}

#[tokio::test]
async fn a_job_outlives_its_first_token() {
    let (mock, server, file) = guarded("open-sesame");
    let (_, echo) = connect(Echo, on([]).server(server).allowed_tries(1)).await;
    mock.state().authorization = Some("Bearer renewed".to_owned());
    fs::write(&file, "renewed").unwrap();
    assert_echoes(&echo, 0..20).await;
}

#[test]
fn a_secret_or_certificate_that_cannot_be_read_fails_at_the_start() {
    let (_mock, two_lines, file) = guarded("hunter2\nhunter3");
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

#[tokio::test]
async fn a_token_file_that_is_being_rewritten_is_waited_for() {
    let (mut mock, server, file) = guarded("open-sesame");
    let (client, echo) = connect(Echo, on([]).server(server)).await;
    fs::write(&file, "").unwrap();
    mock.restart();
    tokio::join!(assert_echoes(&echo, 0..1), async {
        until(async || client.stats().retries > 3).await;
        fs::write(&file, "open-sesame").unwrap();
    });
}
