//! When the local fallback serves, and that it never does so silently.

use std::net::SocketAddr;

use sonic_proto::STAND_IN_PARAMETER;
use sonic_proto::inference::ModelParameter;
use sonic_runtime::{BoxError, Cause, Fallback, FallbackPolicy, Settings};
use sonic_tests::{Log, Mock};

use crate::support::{
    Echo, assert_echoes, assert_says, call_error, connect, on, refusal, served, until,
};

struct At(SocketAddr);

impl Fallback for At {
    fn serve(&self, _: &str) -> Result<SocketAddr, BoxError> {
        Ok(self.0)
    }
}

fn with(remote: &Mock, local: &Mock, policy: FallbackPolicy) -> Settings {
    on([remote])
        .fallback(At(local.address()))
        .fallback_policy(policy)
}

fn stand_in() -> Mock {
    let mock = Mock::serve("models/echo");
    let marked = ModelParameter {
        string_value: "true".to_owned(),
    };
    mock.state()
        .config
        .parameters
        .insert(STAND_IN_PARAMETER.to_owned(), marked);
    mock
}

#[tokio::test]
async fn with_no_server_it_serves_and_a_stand_in_says_so() {
    let log = Log::capture();
    let local = stand_in();
    let (_, echo) = connect(Echo, on([]).fallback(At(local.address()))).await;
    assert_echoes(&echo, 0..5).await;
    assert!(echo.model().is_stand_in());
    assert_eq!(log.warnings("is a stand-in"), 1);
}

#[tokio::test]
async fn it_takes_a_model_that_no_server_has_unless_that_is_forbidden() {
    let log = Log::capture();
    let (remote, local) = (Mock::serve("models/wide"), Mock::serve("models/echo"));
    assert_echoes(
        &connect(Echo, with(&remote, &local, FallbackPolicy::default()))
            .await
            .1,
        0..5,
    )
    .await;
    assert_eq!(log.warnings("no server has model `echo`"), 1);

    let error = refusal::<Echo>(with(&remote, &local, FallbackPolicy::Never)).await;
    assert_eq!(call_error(error).cause(), Cause::ModelNotFound);
}

#[tokio::test]
async fn by_default_it_does_not_take_over() {
    let (mut remote, local) = (Mock::serve("models/echo"), Mock::serve("models/echo"));
    let settings = with(&remote, &local, FallbackPolicy::default()).allowed_tries(3);
    let (_, echo) = connect(Echo, settings.clone()).await;
    remote.kill();
    assert_eq!(
        call_error(echo.process(&1).await.unwrap_err()).cause(),
        Cause::Unreachable
    );
    assert_eq!(
        call_error(refusal::<Echo>(settings).await).cause(),
        Cause::Unreachable
    );
    assert_eq!(local.state().connections, 0);
}

#[tokio::test]
async fn if_allowed_it_takes_over_with_a_warning_and_hands_back() {
    let log = Log::capture();
    let (mut remote, local) = (Mock::serve("models/echo"), Mock::serve("models/echo"));
    let (client, echo) = connect(Echo, with(&remote, &local, FallbackPolicy::TakeOver)).await;
    assert_echoes(&echo, 0..10).await;
    assert_eq!(local.state().connections, 0);

    for outage in 1..=2 {
        remote.kill();
        assert_echoes(&echo, 0..100).await;
        assert_eq!(
            (
                local.calls("ModelInfer") >= 100 * outage,
                log.warnings("takes over")
            ),
            (true, outage)
        );

        remote.restart();
        let before = served(&client, &remote);
        until(async || echo.process(&1).await.is_ok() && served(&client, &remote) > before).await;
        let before = local.calls("ModelInfer");
        assert_echoes(&echo, 0..100).await;
        assert_eq!(local.calls("ModelInfer"), before);
    }
}

#[tokio::test]
async fn a_stand_in_never_takes_over_from_a_real_network() {
    let (mut remote, local) = (Mock::serve("models/echo"), stand_in());
    let settings = with(&remote, &local, FallbackPolicy::TakeOver).allowed_tries(3);
    let (_, echo) = connect(Echo, settings.clone()).await;
    remote.kill();
    assert_says(
        &echo.process(&1).await.unwrap_err(),
        &["never takes over", "Connection refused"],
    );
    assert_says(&refusal::<Echo>(settings).await, &["never takes over"]);
    assert_eq!(local.calls("ModelInfer"), 0);
}

#[tokio::test]
async fn a_model_that_cannot_load_fails_at_once_with_the_file_and_the_reason() {
    let repository = tempfile::tempdir().unwrap();
    let model = repository.path().join("echo");
    sonic_tests::copy_folder(&sonic_tests::root().join("tests/models/echo"), &model);
    std::fs::create_dir(model.join("1")).unwrap();
    std::fs::write(model.join("1/model.onnx"), "not a network").unwrap();
    let reason = sonic_server::LocalServer::new(repository.path())
        .serve("echo")
        .unwrap_err()
        .to_string();

    let error = call_error(
        refusal::<Echo>(on([]).fallback(sonic_server::LocalServer::new(repository.path()))).await,
    );
    assert_eq!(error.attempts().len(), 1);
    assert_says(&error, &["echo/1/model.onnx", &reason]);
}
