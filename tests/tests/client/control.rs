//! Handles that are made before their servers, readiness, and a server's repository.

use sonic_runtime::{Cause, Client, Connected, Error, ModelState, Protocol, Settings};
use sonic_tests::Triton;

use crate::support::{
    Echo, Reporter, assert_echoes, assert_says, call_error, echoes, on, over_both_protocols, pause,
    until,
};

over_both_protocols! {
    real_triton_tells_of_itself_and_loads_and_unloads,
}

#[tokio::test]
async fn a_lazy_handle_contacts_nobody_and_its_call_waits_for_a_server() {
    let [mut late, mut never] = echoes();
    let client = Client::new(on([&never, &late])).unwrap();
    let echo = Connected::new(Echo, client.model_lazy().unwrap());
    tokio::task::yield_now().await;
    assert_eq!(
        (late.state().connections, echo.model().version()),
        (0, None)
    );

    late.kill();
    never.kill();
    let error = call_error(echo.model().ready().await.unwrap_err());
    let causes: Vec<_> = error.attempts().iter().map(|own| own.cause).collect();
    assert_eq!(causes, [Cause::Unreachable; 2]);

    tokio::join!(assert_echoes(&echo, 0..10), async {
        until(async || client.stats().retries > 0).await;
        late.restart();
    });
    echo.model().ready().await.unwrap();

    // No call has been made since, so only asking can tell.
    late.state().config.name = "other".to_owned();
    assert_says(&echo.model().ready().await.unwrap_err(), &["unknown model"]);
}

#[tokio::test]
async fn readiness_looks_names_up() {
    let [mock] = echoes();
    let address = mock.address();
    let settings = Settings::new()
        .server("gpu.test")
        .resolver(move |_, _| Ok(vec![address]));
    let client = Client::new(settings).unwrap();
    client.model_lazy::<Echo>().unwrap().ready().await.unwrap();
    assert!(mock.calls("ModelMetadata") > 0);
}

async fn real_triton_tells_of_itself_and_loads_and_unloads(protocol: Protocol) {
    let triton = Triton::builder().own("reporter", "reporter_model.py");
    let Some(mut triton) = triton.flag("--model-control-mode=explicit").start() else {
        return;
    };
    let client = Client::new(on([]).server(triton.server(protocol))).unwrap();
    let model = client.model_lazy::<Reporter>().unwrap();
    let [server] = client.servers().await.unwrap().try_into().unwrap();
    let state = async || {
        let [entry] = server.index().await.unwrap().try_into().unwrap();
        assert_eq!(entry.name, "reporter");
        (entry.version, entry.state)
    };
    let addresses = [triton.address(), triton.http_address()];
    assert_eq!(
        server.name(),
        addresses[usize::from(protocol == Protocol::Http)].to_string()
    );
    assert!(server.is_live().await.unwrap() && server.is_ready().await.unwrap());
    assert_eq!(state().await, (None, ModelState::Unavailable));
    assert_says(
        &model.ready().await.unwrap_err(),
        &["in its repository, but not loaded"],
    );
    model.infer(pause(&model, 0)).await.unwrap_err();

    server.load("reporter").await.unwrap();
    assert_eq!(state().await, (Some("1".to_owned()), ModelState::Ready));
    model.ready().await.unwrap();
    for _ in 0..3 {
        model.infer(pause(&model, 20)).await.unwrap();
    }
    // Triton counts a request just after it has answered it.
    let statistics = async || server.statistics("reporter").await.unwrap().remove(0);
    until(async || statistics().await.executions == 3).await;
    let counted = statistics().await;
    assert_eq!(
        (
            counted.entries,
            counted.succeeded.count,
            counted.failed.count
        ),
        (3, 3, 0)
    );
    assert!(counted.compute.total.as_millis() >= 60 && counted.last_inference.is_some());

    server.unload("reporter").await.unwrap();
    until(async || state().await.1 == ModelState::Unavailable).await;
    model.ready().await.unwrap_err();
    let error = server.load("absent").await.unwrap_err();
    assert_says(
        &error,
        &["loading model `absent` failed on", "failed to poll"],
    );

    triton.kill();
    match server.is_live().await {
        Err(Error::Control { attempt, .. }) => assert_eq!(attempt.cause, Cause::Unreachable),
        other => panic!("{other:?}"),
    }
}
