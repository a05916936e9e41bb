//! A server's model is compared with the compiled-in one on every connection.

use sonic_proto::inference::model_repository_agents::Agent;
use sonic_proto::inference::repository_index_response::ModelIndex;
use sonic_proto::inference::{DataType, ModelConfig, ModelInput, ModelRepositoryAgents};
use sonic_runtime::{Cause, Client, ModelSettings, Protocol, SonicModel};
use sonic_tests::{Log, Mock};
use tonic::Status;

use crate::support::{
    Echo, assert_echoes, assert_says, call_error, connect, on, over_both_protocols, refusal, until,
};

over_both_protocols! {
    every_difference_is_listed_and_nothing_is_retried,
    a_server_may_take_more_shapes_but_may_not_give_more,
    a_variable_first_dimension_is_not_taken_for_a_batch,
    a_model_that_changed_in_a_restart_is_refused,
    other_weights_are_refused_whether_or_not_a_version_is_set,
    failover_does_not_go_to_a_server_with_other_weights,
    a_server_that_lacks_our_checksum_gets_a_warning,
    the_first_servers_version_is_kept_through_a_failover,
    the_index_says_why_a_model_is_not_ready,
    an_unknown_model_or_version_fails_at_once_with_what_the_server_has,
    the_first_server_settles_the_weights,
    weights_that_are_reloaded_on_a_live_connection_end_its_use,
}

#[derive(SonicModel)]
#[sonic(config = "models/signed/config.pbtxt")]
struct Signed;

fn set_checksum(mock: &Mock, key: &str, value: &str) {
    let mut state = mock.state();
    let agents = state.config.model_repository_agents.as_mut().unwrap();
    agents.agents[0].parameters = [(key.to_owned(), value.to_owned())].into();
}

fn versions(mock: &Mock, versions: &[&str]) {
    mock.state().versions = versions.iter().map(ToString::to_string).collect();
}

async fn every_difference_is_listed_and_nothing_is_retried(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/echo");
    {
        let config: &mut ModelConfig = &mut mock.state().config;
        config.input[0].dims = vec![3];
        config.input[1].set_data_type(DataType::TypeInt32);
        config.input.push(ModelInput {
            name: "extra".to_owned(),
            ..config.input[0].clone()
        });
        "renamed".clone_into(&mut config.output[1].name);
    }
    let error = call_error(refusal::<Echo>(on([&mock])).await);
    assert_eq!(
        (error.cause(), error.attempts().len()),
        (Cause::Mismatch, 1)
    );
    assert_says(
        &error,
        &[
            "input `x`: expected the shape [-1, 2], but the server has [-1, 3]",
            "input `n`: expected INT64, but the server has INT32",
            "input `extra`: the server requires it",
            "output `m`: the server has only `y`, `renamed`",
        ],
    );
}

async fn a_server_may_take_more_shapes_but_may_not_give_more(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/echo");
    mock.state().config.input[0].dims = vec![-1];
    assert_echoes(&connect(Echo, on([&mock])).await.1, 0..3).await;
    mock.state().config.output[0].dims = vec![-1];
    assert_says(
        &refusal::<Echo>(on([&mock])).await,
        &["output `y`: expected the shape [-1, 2], but the server has [-1, -1]"],
    );
}

async fn a_variable_first_dimension_is_not_taken_for_a_batch(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/signed");
    {
        let config = &mut mock.state().config;
        config.max_batch_size = 0;
        config.input[0].dims = vec![-1, 2];
        config.output[0].dims = vec![-1, 2];
    }
    assert_says(
        &refusal::<Signed>(on([&mock])).await,
        &["max_batch_size: expected 8, but the server has 0"],
    );
}

async fn a_model_that_changed_in_a_restart_is_refused(protocol: Protocol) {
    let mut mock = Mock::speaking(protocol, "models/echo");
    let (_, echo) = connect(Echo, on([&mock])).await;
    mock.state().config.input[0].dims = vec![3];
    mock.restart();
    assert_eq!(
        call_error(echo.process(&1).await.unwrap_err()).cause(),
        Cause::Mismatch
    );
    assert_eq!(mock.calls("ModelInfer"), 0);
}

async fn other_weights_are_refused_whether_or_not_a_version_is_set(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/signed");
    set_checksum(&mock, "MD5:1/model.onnx", "ffff");
    for version in ["", "1"] {
        let settings = on([&mock]).every_model(ModelSettings::new().version(version));
        assert_says(
            &refusal::<Signed>(settings).await,
            &["MD5:1/model.onnx", "0123456789abcdef", "ffff"],
        );
    }
}

async fn failover_does_not_go_to_a_server_with_other_weights(protocol: Protocol) {
    let [mut good, bad] = [
        Mock::speaking(protocol, "models/signed"),
        Mock::speaking(protocol, "models/signed"),
    ];
    set_checksum(&bad, "MD5:1/model.onnx", "ffff");
    let client = Client::new(on([&good, &bad]).allowed_tries(3)).unwrap();
    let model = client.model::<Signed>().await.unwrap();
    good.kill();
    let mut inputs = model.inputs();
    inputs.push();
    assert_says(
        &model.infer(inputs).await.unwrap_err(),
        &["checksum", "Connection refused"],
    );
    assert_eq!(bad.calls("ModelInfer"), 0);
}

async fn a_server_that_lacks_our_checksum_gets_a_warning(protocol: Protocol) {
    let log = Log::capture();
    let mock = Mock::speaking(protocol, "models/signed");
    let client = Client::new(on([&mock])).unwrap();
    client.model::<Signed>().await.unwrap();
    assert_eq!(log.warnings("unverified"), 0);
    set_checksum(&mock, "MD5:2/model.onnx", "ffff");
    client.model::<Signed>().await.unwrap();
    assert_eq!(log.warnings("no checksum `MD5:1/model.onnx`"), 1);
}

async fn the_first_servers_version_is_kept_through_a_failover(protocol: Protocol) {
    let [mut first, second] = [
        Mock::speaking(protocol, "models/echo"),
        Mock::speaking(protocol, "models/echo"),
    ];
    versions(&first, &["10", "2"]);
    versions(&second, &["10", "11"]);
    let (_, echo) = connect(Echo, on([&first, &second])).await;
    assert_eq!(echo.model().version().as_deref(), Some("10"));
    first.kill();
    assert_echoes(&echo, 0..5).await;
    assert_eq!(second.calls("ModelInfer"), 5);
    assert!(
        second
            .state()
            .requests
            .iter()
            .all(|request| request.model_version == "10")
    );
}

async fn the_index_says_why_a_model_is_not_ready(protocol: Protocol) {
    let entry = |name: &str, state: &str, reason: &str| ModelIndex {
        name: name.to_owned(),
        version: if state.is_empty() { "" } else { "1" }.to_owned(),
        state: state.to_owned(),
        reason: reason.to_owned(),
    };
    for (own, message, expected) in [
        (
            entry("echo", "UNAVAILABLE", "no module named frobnicate"),
            "'echo' has no available versions",
            "versions; `echo 1` is UNAVAILABLE: no module named frobnicate",
        ),
        (
            entry("echo", "", ""),
            "Request for unknown model: 'echo' is not found",
            "`echo` is in its repository, but not loaded; the server has [other 1]",
        ),
    ] {
        let mock = Mock::speaking(protocol, "models/echo");
        let (_, joined) = connect(Echo, on([&mock]).allowed_tries(2)).await;
        mock.state().index = Some(vec![own, entry("other", "READY", "")]);
        for method in ["ModelMetadata", "ModelInfer"] {
            mock.state()
                .refusals
                .insert(method, Status::not_found(message));
        }
        assert_says(
            &refusal::<Echo>(on([&mock]).allowed_tries(1)).await,
            &[expected],
        );
        assert_says(&joined.process(&1).await.unwrap_err(), &[expected]);
    }
}

async fn an_unknown_model_or_version_fails_at_once_with_what_the_server_has(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/signed");
    let error = call_error(refusal::<Echo>(on([&mock])).await);
    assert_eq!(
        (error.cause(), error.attempts().len()),
        (Cause::ModelNotFound, 1)
    );
    assert_says(&error, &["'echo' is not found", "the server has [signed]"]);

    let settings = on([&mock]).every_model(ModelSettings::new().version("4"));
    assert_says(
        &refusal::<Signed>(settings).await,
        &["version 4 is not found"],
    );
}

/// A server of `echo`, whose own config lists no checksum.
fn listing(protocol: Protocol, checksums: &[(&str, &str)]) -> Mock {
    let mock = Mock::speaking(protocol, "models/echo");
    let owned = |&(key, sum): &(&str, &str)| (key.to_owned(), sum.to_owned());
    let agent = Agent {
        name: "checksum".to_owned(),
        parameters: checksums.iter().map(owned).collect(),
    };
    let agents = vec![agent];
    mock.state().config.model_repository_agents = Some(ModelRepositoryAgents { agents });
    mock
}

async fn the_first_server_settles_the_weights(protocol: Protocol) {
    const KEY: &str = "MD5:1/model.onnx";
    for (first, second, agree) in [
        (&[(KEY, "aa")][..], &[(KEY, "bb")][..], false),
        (&[(KEY, "aa")], &[], false),
        (&[], &[(KEY, "bb")], false),
        (&[(KEY, "aa")], &[(KEY, "AA"), ("MD5:2/a", "bb")], true),
    ] {
        let (mut first, mut second) = (listing(protocol, first), listing(protocol, second));
        second.kill();
        let settings = on([&first, &second]).allowed_tries(if agree { 1000 } else { 50 });
        let (_, echo) = connect(Echo, settings).await;
        second.restart();
        first.kill();
        let answer = echo.process(&7).await;
        if agree {
            assert_eq!(answer.unwrap(), 7);
        } else {
            let began = format!("began on {}", first.address());
            assert_says(&answer.unwrap_err(), &[KEY, &began]);
            assert_eq!(second.calls("ModelInfer"), 0);
        }
    }
}

async fn weights_that_are_reloaded_on_a_live_connection_end_its_use(protocol: Protocol) {
    let mock = listing(protocol, &[("MD5:1/model.onnx", "aa")]);
    let (_, echo) = connect(Echo, on([&mock])).await;
    set_checksum(&mock, "MD5:1/model.onnx", "bb");
    until(async || echo.process(&1).await.is_err()).await;
    assert_says(
        &echo.process(&1).await.unwrap_err(),
        &["lists bb", "with aa"],
    );
    // Over HTTP, the check that runs beside a request has a socket of its own.
    let most_connections = if protocol == Protocol::Grpc { 1 } else { 2 };
    assert!(mock.state().connections <= most_connections);
}
