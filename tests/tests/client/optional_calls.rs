//! Only inference and metadata are needed.

use futures_util::future::join_all;
use sonic_proto::inference::ModelInput;
use sonic_runtime::{Cause, Protocol};
use sonic_tests::{Act, Log, Mock, MockState, Page};
use tonic::Status;

use crate::support::{
    Echo, Wide, assert_echoes, assert_says, call_error, connect, echoes, echoes_in, ms, on,
    over_both_protocols, refusal,
};

over_both_protocols! {
    the_other_calls_may_be_refused_in_any_way_which_is_said_once,
    one_passing_error_does_not_waive_the_checks_of_the_config,
    with_no_config_an_unknown_input_is_taken_to_be_optional_until_the_server_objects,
}

const OPTIONAL: [&str; 6] = [
    "RepositoryIndex",
    "ModelConfig",
    "ModelStatistics",
    "SystemSharedMemoryRegister",
    "SystemSharedMemoryUnregister",
    "SystemSharedMemoryStatus",
];

async fn the_other_calls_may_be_refused_in_any_way_which_is_said_once(protocol: Protocol) {
    type Refuse = fn(&mut MockState, &'static str);
    let ways: [Refuse; 8] = [
        |state, method| _ = state.refusals.insert(method, Status::unimplemented("")),
        |state, method| _ = state.refusals.insert(method, Status::permission_denied("")),
        |state, method| _ = state.refusals.insert(method, Status::unauthenticated("")),
        |state, method| _ = state.refusals.insert(method, Status::not_found("no route")),
        |state, method| _ = state.refusals.insert(method, Status::internal("")),
        |state, method| _ = state.pages.insert(method, Page(404, vec![])),
        |state, method| _ = state.pages.insert(method, Page(502, vec![])),
        |state, method| {
            _ = state
                .pages
                .insert(method, Page(200, vec![("content-type", "text/html")]));
        },
    ];
    for refuse in ways {
        let log = Log::capture();
        let mut mock = Mock::speaking(protocol, "models/wide");
        for method in OPTIONAL {
            refuse(&mut mock.state(), method);
        }
        let (client, wide) = connect(Wide, on([&mock]).verbose(true)).await;
        assert!(wide.process(&(1, 1)).await.unwrap());
        mock.restart();
        assert!(wide.process(&(1, 2)).await.unwrap());
        client.close().await;
        for phrase in [
            "config cannot be read",
            "no index",
            "no queue and compute",
            "no shared memory",
        ] {
            assert_eq!(log.text().matches(phrase).count(), 1, "{}", log.text());
        }
    }
}

#[tokio::test]
async fn a_call_that_is_never_answered_is_not_waited_for() {
    let runs = ["RepositoryIndex", "ModelConfig"].map(async |method| {
        let [mock] = echoes();
        mock.state().ignored.insert(method);
        let settings = on([&mock]).timeout(ms(0)).connect_timeout(ms(0));
        assert_echoes(&connect(Echo, settings.allowed_tries(1)).await.1, 0..1).await;
    });
    join_all(runs).await;
}

async fn one_passing_error_does_not_waive_the_checks_of_the_config(protocol: Protocol) {
    let [balancer, pods @ ..] = echoes_in::<4>(protocol);
    for pod in &pods {
        let config = &mut pod.state().config;
        config.max_batch_size = 0;
        for dims in (config.input.iter_mut().map(|input| &mut input.dims))
            .chain(config.output.iter_mut().map(|output| &mut output.dims))
        {
            dims.insert(0, -1);
        }
    }
    // The calls for the index and for metadata come first.
    pods[2]
        .state()
        .refusals
        .insert("ModelConfig", Status::unavailable("restarting"));
    balancer.balance(&pods);
    assert_eq!(
        call_error(refusal::<Echo>(on([&balancer])).await).cause(),
        Cause::Mismatch
    );
    assert_eq!(pods[2].calls("ModelConfig"), 1);
}

async fn with_no_config_an_unknown_input_is_taken_to_be_optional_until_the_server_objects(
    protocol: Protocol,
) {
    let [mock] = echoes_in(protocol);
    {
        let mut state = mock.state();
        let extra = ModelInput {
            name: "extra".to_owned(),
            ..state.config.input[0].clone()
        };
        state.config.input.push(extra);
        state
            .refusals
            .insert("ModelConfig", Status::permission_denied(""));
    }
    let (_, echo) = connect(Echo, on([&mock]).retry_window(ms(50))).await;
    assert_echoes(&echo, 0..1).await;
    mock.always(Act::Fail(Status::invalid_argument(
        "missing required input(s) ['extra']",
    )));
    let error = echo.process(&1).await.unwrap_err();
    assert!(!error.is_event_specific());
    assert_says(&error, &["['extra']"]);
}
