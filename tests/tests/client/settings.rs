//! The effects of the settings that no other module covers, and the counters.

use std::process::Command;

use futures_util::{StreamExt, stream};
use sonic_runtime::{
    Client, Compression, Mode, ModelSettings, Producer, Result, Server, Settings, SonicModel,
};
use sonic_tests::{Act, Log, Mock};

use crate::support::{Echo, Wide, assert_echoes, assert_says, connect, ms, on, refusal, until};

#[tokio::test]
async fn sync_mode_has_one_event_in_flight_and_async_many() {
    for (mode, most) in [(Mode::Sync, 1..=1), (Mode::Async, 2..=8)] {
        let mock = Mock::serve("models/echo");
        mock.always(Act::Delay(ms(50)));
        let (_, echo) = connect(Echo, on([&mock]).mode(mode)).await;
        until(async || {
            assert_echoes(&echo, 0..8).await;
            mock.state().most_in_flight >= *most.start()
        })
        .await;
        assert!(most.contains(&mock.state().most_in_flight), "{mode:?}");
    }
}

#[tokio::test]
async fn a_models_own_name_and_version_win_over_every_models() {
    let mock = Mock::serve("models/echo");
    mock.state().config.name = "renamed".to_owned();
    mock.state().versions = ["1", "2", "3"].map(String::from).into();
    let settings = on([&mock])
        .every_model(ModelSettings::new().name("renamed").version("1"))
        .model("echo", ModelSettings::new().version("2"));
    assert_echoes(&connect(Echo, settings).await.1, 0..1).await;
    let request = mock.state().requests.remove(0);
    assert_eq!(
        (&*request.model_name, &*request.model_version),
        ("renamed", "2")
    );
}

#[tokio::test]
async fn only_the_selected_outputs_are_asked_for() {
    let mock = Mock::serve("models/echo");
    let client = Client::new(on([&mock]).every_model(ModelSettings::new().outputs(["m"]))).unwrap();
    let model = client.model::<Echo>().await.unwrap();
    let mut inputs = model.inputs();
    *inputs.push().n = [5];
    let outputs = model.infer(inputs).await.unwrap();
    assert_eq!((outputs.m(), outputs.y().len()), (&[[5]][..], 0));
    assert_eq!(mock.state().requests[0].outputs.len(), 1);
}

#[tokio::test]
async fn a_setting_that_does_not_fit_the_model_fails_before_any_server_is_asked() {
    let mock = Mock::serve("models/echo");
    for (model, phrases) in [
        (
            ModelSettings::new().outputs(["z"]),
            ["`outputs`", "no output `z`, only `y`, `m`"],
        ),
        (
            ModelSettings::new().version("1\n2"),
            ["`model_version`", "is not a version"],
        ),
        (
            ModelSettings::new().converter("z", "fp16"),
            ["`converters`", "no tensor `z`"],
        ),
    ] {
        assert_says(
            &refusal::<Echo>(on([&mock]).every_model(model)).await,
            &phrases,
        );
    }
    assert_says(
        &refusal::<Echo>(Settings::new()).await,
        &["no server for model `echo`"],
    );
    assert_says(
        &Client::new(on([&mock]).max_in_flight(0)).unwrap_err(),
        &["max_in_flight"],
    );
    assert_eq!(mock.state().connections, 0);
}

#[tokio::test]
async fn compression_shrinks_both_directions() {
    for (compression, name) in [
        (Compression::Gzip, "gzip"),
        (Compression::Deflate, "deflate"),
    ] {
        let mock = Mock::serve("models/wide");
        let (client, wide) = connect(
            Wide,
            on([&mock])
                .use_shared_memory(false)
                .compression(compression),
        )
        .await;
        assert!(wide.process(&(4, 9)).await.unwrap());
        assert_eq!(mock.state().headers["grpc-encoding"], name);
        let stats = client.stats();
        assert!(
            stats.bytes_sent.max(stats.bytes_received) < 10_000,
            "{stats:?}"
        );
    }
}

#[tokio::test]
async fn the_port_can_be_given_apart_from_the_host() {
    let mock = Mock::serve("models/echo");
    let server = Server::new("localhost").port(mock.address().port());
    assert_echoes(&connect(Echo, on([]).server(server)).await.1, 0..1).await;
}

#[test]
fn the_environment_adds_the_sites_server() {
    // Only a new process can be given an environment safely.
    if std::env::var_os("SONIC_LOCAL_BALANCER_HOST").is_some() {
        let client = Client::new(Settings::new().site_server().unwrap()).unwrap();
        return assert_eq!(
            client
                .connect_blocking(Echo)
                .unwrap()
                .process_blocking(&1)
                .unwrap(),
            1
        );
    }
    let mock = Mock::serve("models/echo");
    let child = Command::new(std::env::current_exe().unwrap())
        .arg("the_environment_adds_the_sites_server")
        .env("SONIC_LOCAL_BALANCER_HOST", "127.0.0.1")
        .env(
            "SONIC_LOCAL_BALANCER_PORT",
            mock.address().port().to_string(),
        )
        .output();
    assert!(child.unwrap().status.success());
    assert_eq!(mock.calls("ModelInfer"), 1);
}

#[tokio::test]
async fn counters_add_up_and_spans_name_the_model() {
    let log = Log::capture();
    let mock = Mock::serve("models/wide");
    mock.next([
        Act::Fail(tonic::Status::unavailable("busy")),
        Act::Delay(ms(100)),
    ]);
    let (client, wide) = connect(Wide, on([&mock]).use_shared_memory(false)).await;
    for entries in [1, 2, 0] {
        assert!(wide.process(&(entries, 1)).await.unwrap());
    }
    let stats = client.stats();
    assert_eq!((stats.events, stats.requests, stats.retries), (3, 3, 1));
    assert_eq!(stats.served_by, [(mock.address().to_string(), 2)].into());
    assert_eq!(
        (stats.bytes_sent / 32_768, stats.bytes_received / 32_768),
        (4, 3)
    );
    assert!(stats.latency(100.0) >= ms(100));
    assert_says(&log.text(), &["call{model=\"wide\" entries=1}"]);
}

#[tokio::test]
async fn a_stream_yields_errors_in_place_and_leaves_out_what_the_producer_drops() {
    #[derive(SonicModel)]
    #[sonic(config = "models/echo/config.pbtxt")]
    struct Even;

    impl Producer for Even {
        type Event = i64;
        type State = ();
        type Product = i64;

        fn acquire(&self, &event: &i64, inputs: &mut EvenInputs) -> Result<()> {
            *inputs.push().n = [u8::try_from(event)
                .map_err(sonic_runtime::Error::event)?
                .into()];
            Ok(())
        }

        fn produce(&self, _: &i64, (): (), outputs: &EvenOutputs) -> Result<i64> {
            Ok(outputs.m()[0][0])
        }

        fn keep(&self, product: &i64) -> bool {
            product % 2 == 0
        }
    }

    let mock = Mock::serve("models/echo");
    let (_, even) = connect(Even, on([&mock])).await;
    let products: Vec<_> = even
        .stream(stream::iter([2, 3, -1, 4]))
        .map(Result::ok)
        .collect()
        .await;
    assert_eq!(products, [Some(2), None, Some(4)]);
}
