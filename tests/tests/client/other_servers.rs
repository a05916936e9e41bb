//! Servers that are not Triton: real MLServer and KServe, and mocks with their habits.

use bytes::Bytes;
use sonic_proto::inference::repository_index_response::ModelIndex;
use sonic_proto::inference::{InferTensorContents, ModelInferResponse};
use sonic_runtime::tensor::f16;
use sonic_runtime::{
    AnyModel, Cause, Client, Compression, Model, ModelSettings, ModelState, Protocol, Result,
    Settings, SonicModel,
};
use sonic_tests::{Act, Log, Mock, PythonServer};

use crate::support::{
    Echo, PROTOCOLS, assert_echoes, assert_says, call_error, connect, echoes, echoes_in, ms, on,
    over_both_protocols, refusal, rejected, served, until,
};

over_both_protocols! {
    a_server_that_lists_no_tensors_is_used_with_a_warning_and_its_replies_are_checked,
    a_version_that_only_replies_name_is_kept_to,
    the_latest_version_may_change_from_reply_to_reply,
    versions_are_text_and_sort_by_their_numbers,
}

/// Has every datatype that MLServer and KServe know.
#[derive(SonicModel)]
#[sonic(config = "models/portable", output("out_fp16", optional))]
struct Portable;

#[derive(SonicModel)]
#[sonic(config = "models/iris")]
struct Iris;

#[derive(SonicModel)]
#[sonic(config = "models/types")]
struct WithBf16;

/// Waits until the model has loaded.
async fn loaded<M: AnyModel>(settings: Settings) -> Model<M> {
    let model = Client::new(settings).unwrap().model_lazy::<M>().unwrap();
    until(async || model.ready().await.is_ok()).await;
    model
}

/// Sends the extremes of every datatype, with `float` and `text` among them, and asserts that the
/// model sees their very bytes and that they come back.
async fn send_every_datatype(model: &Model<Portable>, float: f32, text: &[u8]) -> Result<()> {
    let strings = [b"", "größe \"\\\n\0 NaN".as_bytes(), text];
    macro_rules! round_trip {
        ($($input:ident $output:ident $values:expr;)*) => {{
            let (mut inputs, mut bytes) = (model.inputs(), vec![1, 0]);
            let entry = inputs.push();
            entry.in_bool.set(&[true, false])?;
            $(entry.$input.set(&$values)?;)*
            $(bytes.extend($values.iter().flat_map(|value| value.to_le_bytes()));)*
            entry.in_bytes.set([3], &strings)?;
            bytes.extend(strings.concat());

            let outputs = model.infer(inputs).await?;
            let seen = outputs.seen().at(0).iter().next().unwrap();
            let hex: Vec<_> = bytes.iter().map(|byte| format!("{byte:02x}")).collect();
            assert_eq!(str::from_utf8(seen).unwrap(), hex.concat());
            // Unlike `==`, the debug form tells zeros apart and lets NaN be itself.
            $(if let Some(entries) = Option::from(outputs.$output()) {
                let entries: sonic_runtime::tensor::Entries<_> = entries;
                assert_eq!(format!("{:?}", entries.at(0)), format!("{:?}", $values));
            })*
            outputs
        }};
    }
    let outputs = round_trip! {
        in_uint8 out_uint8 [0, u8::MAX];
        in_uint16 out_uint16 [0, u16::MAX];
        in_uint32 out_uint32 [0, u32::MAX];
        in_uint64 out_uint64 [(1 << 53) + 1, u64::MAX];
        in_int8 out_int8 [i8::MIN, i8::MAX];
        in_int16 out_int16 [i16::MIN, i16::MAX];
        in_int32 out_int32 [i32::MIN, i32::MAX];
        in_int64 out_int64 [i64::MIN, i64::MAX];
        in_fp16 out_fp16 [f16::MIN, f16::MIN_POSITIVE_SUBNORMAL, f16::PI];
        // The shortest digits of the third, read as a double, round to its neighbour.
        in_fp32 out_fp32 [f32::MAX, f32::from_bits(1), f32::from_bits(0x15ae_43fd), -0.0, float];
        in_fp64 out_fp64 [f64::MIN, f64::from_bits(1), 0.1 + 0.2, -0.0];
    };
    assert_eq!(outputs.out_bool().at(0), [true, false]);
    assert!(outputs.out_bytes().at(0).iter().eq(strings));
    Ok(())
}

#[track_caller]
fn assert_not_json<T: std::fmt::Debug>(result: Result<T>, phrase: &str) {
    let error = result.unwrap_err();
    assert_says(&error, &[phrase, "JSON", "gRPC port"]);
    assert!(!error.is_event_specific());
    let error = call_error(error);
    assert_eq!(
        (error.cause(), error.attempts().len()),
        (Cause::Unsupported, 1)
    );
}

/// Blame, compression and a missing model, on a real server of the model `echo`.
async fn behaves_as_triton_does(settings: Settings) {
    loaded::<Echo>(settings.clone()).await;
    let (_, echo) = connect(Echo, settings.clone()).await;
    assert_eq!(rejected(&echo, 1..30).await, [13]);
    for compression in [Compression::Gzip, Compression::Deflate] {
        let (_, echo) = connect(Echo, settings.clone().compression(compression)).await;
        assert_echoes(&echo, 0..3).await;
    }
    let absent = settings.every_model(ModelSettings::new().name("absent"));
    let error = call_error(refusal::<Echo>(absent).await);
    assert_eq!(error.cause(), Cause::ModelNotFound, "{error}");
}

#[tokio::test]
async fn real_mlserver_with_its_default_settings() {
    let Some(mlserver) = PythonServer::start("mlserver") else {
        return;
    };
    let at = |protocol| on([]).server(mlserver.server(protocol));
    for protocol in PROTOCOLS {
        let portable = loaded(at(protocol)).await;
        send_every_datatype(&portable, 0.1, b"text").await.unwrap();
        let not_a_number = send_every_datatype(&portable, f32::NAN, b"").await;
        let not_text = send_every_datatype(&portable, 0.0, b"\xff\xfe").await;
        behaves_as_triton_does(at(protocol)).await;
        let (client, echo) = connect(Echo, at(protocol)).await;
        let mut inputs = echo.model().inputs();
        *inputs.push().n = [404];
        let overflow = echo.model().infer(inputs).await;
        if protocol == Protocol::Http {
            assert_not_json(not_a_number, "input `in_fp32` has NaN");
            assert_not_json(not_text, "input `in_bytes` has bytes that are not UTF-8");
            assert_not_json(overflow.map(drop), "output `y` of the reply has `null`");
        } else {
            not_a_number.and(not_text).unwrap();
            assert_eq!(overflow.unwrap().y(), [[f32::NEG_INFINITY; 2]]);
        }

        assert_eq!(
            echo.process_versioned(&1).await.unwrap().versions,
            ["v0.1.0"]
        );
        let pinned = |version| at(protocol).every_model(ModelSettings::new().version(version));
        assert_echoes(&connect(Echo, pinned("v0.1.0")).await.1, 0..3).await;
        assert_says(
            &refusal::<Echo>(pinned("v0.2.0")).await,
            &["v0.2.0 not found"],
        );

        let facts = std::fs::read(mlserver.folder().join("iris.json")).unwrap();
        let (rows, classes, probabilities): (Vec<[u32; 4]>, Vec<i64>, Vec<[u64; 3]>) =
            serde_json::from_slice(&facts).unwrap();
        let iris = loaded::<Iris>(at(protocol)).await;
        let mut inputs = iris.inputs();
        inputs.extend(rows.iter().map(|row| row.map(f32::from_bits)));
        let outputs = iris.infer(inputs).await.unwrap();
        assert_eq!(outputs.predict().as_flattened(), classes);
        let found = outputs.predict_proba().iter();
        assert!(found.map(|row| row.map(f64::to_bits)).eq(probabilities));

        let [control] = client.servers().await.unwrap().try_into().unwrap();
        assert!(control.is_live().await.unwrap() && control.is_ready().await.unwrap());
        let index = control.index().await.unwrap();
        let states: Vec<_> = index.iter().map(|own| own.state).collect();
        assert_eq!(states, [ModelState::Ready; 3]);
    }

    // JSON is longer than the tensors' bytes, and is held to the limit as well.
    let (client, echo) = connect(Echo, at(Protocol::Http).max_request_bytes(450)).await;
    let mut inputs = echo.model().inputs();
    (0..8).for_each(|_| *inputs.push().x = [0.1; 2]);
    assert_eq!(echo.model().infer(inputs).await.unwrap().y(), [[0.1; 2]; 8]);
    assert_eq!(client.stats().requests, 2);

    // In a pool of both, what JSON cannot carry goes over gRPC.
    let http = mlserver.server(Protocol::Http).name("http");
    let both = loaded(at(Protocol::Grpc).server(http).preferred_server("http")).await;
    send_every_datatype(&both, f32::NAN, b"\xff").await.unwrap();

    let renamed = at(Protocol::Http).every_model(ModelSettings::new().name("portable"));
    assert_says(
        &refusal::<WithBf16>(renamed).await,
        &["`in_bf16` is BF16", "only JSON"],
    );
    for protocol in PROTOCOLS {
        assert_wrong_port(mlserver.server(protocol), protocol).await;
    }
}

/// `server` speaks `protocol`, and is spoken to in the other.
pub(crate) async fn assert_wrong_port(server: sonic_runtime::Server, protocol: Protocol) {
    let (other, cure) = match protocol {
        Protocol::Http => (Protocol::Grpc, "set `protocol = \"http\"`"),
        _ => (Protocol::Http, "set `protocol = \"grpc\"`"),
    };
    let error = call_error(refusal::<Echo>(on([]).server(server.protocol(other))).await);
    assert_says(&error, &[cure]);
    assert_eq!(error.attempts().len(), 1, "{error}");
}

#[tokio::test]
async fn real_kserve_with_raw_and_with_typed_replies() {
    let Some(kserve) = PythonServer::start("kserve") else {
        return;
    };
    for protocol in PROTOCOLS {
        let named = |name| {
            let model = ModelSettings::new().name(name);
            on([]).server(kserve.server(protocol)).every_model(model)
        };
        for name in ["portable", "portable_lists"] {
            let model = loaded(named(name)).await;
            send_every_datatype(&model, 0.1, b"text").await.unwrap();
            let not_a_number = send_every_datatype(&model, f32::NAN, b"").await;
            match (protocol, name) {
                (Protocol::Http, "portable_lists") => assert_not_json(not_a_number, "`null`"),
                _ => not_a_number.unwrap(),
            }
        }
        behaves_as_triton_does(named("echo")).await;
        assert_echoes(&connect(Echo, named("echo_lists")).await.1, 0..3).await;
        assert_wrong_port(kserve.server(protocol), protocol).await;
    }
}

#[tokio::test]
async fn typed_contents_may_stand_beside_raw_ones_and_must_be_of_the_outputs_type() {
    type Change = fn(&mut InferTensorContents);
    let typed = |change: Change, keeps_its_place: bool| {
        Act::tamper(move |reply: &mut ModelInferResponse| {
            change(reply.outputs[0].contents.get_or_insert_default());
            reply.raw_output_contents[0] = Bytes::new();
            reply
                .raw_output_contents
                .drain(..usize::from(!keeps_its_place));
        })
    };
    let [mock] = echoes();
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
    for keeps_its_place in [false, true] {
        mock.always(typed(
            |own| own.fp32_contents = vec![0.5, -2.0],
            keeps_its_place,
        ));
        assert_echoes(&echo, 0..3).await;
    }
    let wrong: [(Change, _); 2] = [
        (|own| own.fp32_contents = vec![0.5], "has 4 bytes, but 8"),
        (
            |own| own.int_contents = vec![1, 2],
            "has values that are not \"FP32\"",
        ),
    ];
    for (change, problem) in wrong {
        mock.always(typed(change, false));
        assert_says(
            &echo.process(&1).await.unwrap_err(),
            &["output `y`", problem],
        );
    }

    mock.always(Act::tamper(|reply| {
        reply.outputs[0].datatype = "INT8".to_owned();
        reply.outputs[0]
            .contents
            .get_or_insert_default()
            .int_contents = vec![1, 300];
        reply.raw_output_contents[0] = Bytes::new();
    }));
    assert_says(
        &echo.process(&1).await.unwrap_err(),
        &["values that are not \"INT8\""],
    );
}

/// Has `mock` describe its model as MLServer does by default, and answer as `version`.
fn be_terse(mock: &Mock, version: &'static str) {
    mock.always(Act::tamper(|reply| {
        version.clone_into(&mut reply.model_version);
    }));
    mock.be_terse();
}

async fn a_server_that_lists_no_tensors_is_used_with_a_warning_and_its_replies_are_checked(
    protocol: Protocol,
) {
    let (log, [mock]) = (Log::capture(), echoes_in(protocol));
    be_terse(&mock, "");
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
    assert_echoes(&echo, 0..3).await;
    assert_eq!(log.warnings("lists no inputs or outputs"), 1);

    mock.always(Act::tamper(|reply| {
        reply.outputs[1].datatype = "FP64".into();
    }));
    assert_says(
        &echo.process(&1).await.unwrap_err(),
        &["`m` of the reply is FP64"],
    );
}

async fn a_version_that_only_replies_name_is_kept_to(protocol: Protocol) {
    let (log, mocks) = (Log::capture(), echoes_in::<2>(protocol));
    be_terse(&mocks[0], "v1.0");
    be_terse(&mocks[1], "v2.0");
    let (client, echo) = connect(Echo, on(&mocks)).await;
    assert_eq!(echo.model().version(), None);
    until(async || {
        assert_echoes(&echo, 0..100).await;
        log.warnings("but the job began with") > 0
    })
    .await;
    let first = usize::from(echo.model().version().unwrap() == "v2.0");
    assert_eq!(served(&client, &mocks[first]), client.stats().events);

    be_terse(&mocks[first], "v3.0");
    let error = call_error(echo.process(&1).await.unwrap_err());
    assert_eq!(error.cause(), Cause::Mismatch);
    assert_says(&error, &["it has version `v3.0`", "`model_version`"]);
}

async fn the_latest_version_may_change_from_reply_to_reply(protocol: Protocol) {
    let [mock] = echoes_in(protocol);
    be_terse(&mock, "");
    let latest = on([&mock]).every_model(ModelSettings::new().version("latest"));
    let (_, echo) = connect(Echo, latest).await;
    for version in ["v1", "v1", "v2", "v2", "v1"] {
        be_terse(&mock, version);
        assert_eq!(
            echo.process_versioned(&1).await.unwrap().versions,
            [version]
        );
    }
}

async fn versions_are_text_and_sort_by_their_numbers(protocol: Protocol) {
    let [mock] = echoes_in(protocol);
    mock.state().versions = ["v1.9", "v1.10", "v0.11"].map(String::from).into();
    for (setting, used) in [("", "v1.10"), ("v1.9", "v1.9")] {
        let settings = on([&mock]).every_model(ModelSettings::new().version(setting));
        assert_echoes(&connect(Echo, settings).await.1, 0..1).await;
        assert_eq!(mock.state().requests.pop().unwrap().model_version, used);
    }
}

#[tokio::test]
async fn the_states_in_mlservers_index_are_understood() {
    let [mock] = echoes();
    mock.state().config.name = "iris".to_owned();
    mock.state().index = Some(vec![ModelIndex {
        name: "iris".to_owned(),
        state: "State.READY".to_owned(),
        ..ModelIndex::default()
    }]);
    let error = refusal::<Echo>(on([&mock]).retry_window(ms(1))).await;
    assert_says(&error, &["the server has [iris]"]);
}
