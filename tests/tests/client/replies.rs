//! Every reply is checked by name, type and size, and none can cause a panic.

use bytes::Bytes;
use prost::Message;
use sonic_proto::inference::ModelInferResponse;
use sonic_runtime::tensor::{bf16, f16};
use sonic_runtime::{Cause, Client, Compression, Protocol, SonicModel};
use sonic_tests::{Act, Mock};

use crate::support::{
    Echo, Ragged, Wide, assert_echoes, assert_says, call_error, connect, on, over_both_protocols,
};

over_both_protocols! {
    outputs_are_found_by_name_in_any_order,
    byte_strings_travel_untouched_behind_their_lengths,
    every_element_type_decodes_at_every_alignment_and_when_empty,
    any_byte_but_zero_is_true,
}

#[derive(SonicModel)]
#[sonic(config = "models/types/config.pbtxt")]
struct Types;

async fn outputs_are_found_by_name_in_any_order(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/echo");
    mock.always(Act::tamper(|reply| {
        reply.outputs.reverse();
        reply.raw_output_contents.reverse();
    }));
    assert_echoes(&connect(Echo, on([&mock])).await.1, 0..10).await;
}

#[tokio::test]
async fn an_output_that_does_not_fit_is_an_error_that_names_it() {
    type Change = fn(&mut ModelInferResponse);
    let cases: [(Change, &str); 9] = [
        (
            |reply| drop(reply.outputs.pop()),
            "output `m` of the reply is missing",
        ),
        (
            |reply| reply.outputs[1].name = "y".into(),
            "output `y` of the reply is repeated",
        ),
        (
            |reply| reply.outputs[0].datatype = "INT32".into(),
            "`y` of the reply is INT32, but FP32",
        ),
        (
            |reply| reply.outputs[0].shape = vec![2, 1],
            "`y` of the reply has the shape [2, 1], but [1, 2]",
        ),
        (
            |reply| reply.outputs[0].shape = vec![1, -2],
            "`y` of the reply has the shape [1, -2]",
        ),
        (
            |reply| reply.outputs[0].shape.clear(),
            "`y` of the reply has the shape []",
        ),
        (
            |reply| reply.raw_output_contents[1].truncate(7),
            "`m` of the reply has 7 bytes, but 8",
        ),
        (
            |reply| drop(reply.raw_output_contents.pop()),
            "`m` of the reply has no data",
        ),
        (
            |reply| reply.model_version = "2".into(),
            "version `2` answered, but `1`",
        ),
    ];
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, on([&mock])).await;
    for (change, message) in cases {
        mock.always(Act::tamper(change));
        let error = call_error(echo.process(&1).await.unwrap_err());
        assert_eq!(
            (error.cause(), error.attempts().len()),
            (Cause::BadReply, 5)
        );
        assert_says(&error, &[message]);
    }
}

#[tokio::test]
async fn a_reply_that_is_not_one_whole_message_is_an_error() {
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, on([&mock]).allowed_tries(1)).await;
    for (status, body, message) in [
        (200, &b""[..], "cut short"),
        (200, b"\0\0\0\0\x09abc", "cut short"),
        (200, b"\0\0\0\0\x01abc", "not one gRPC message"),
        (200, b"\0\xff\xff\xff\xff", "not one gRPC message"),
        (200, b"<html></html>", "not one gRPC message"),
        (200, b"\0\0\0\0\x02\xff\xff", "malformed"),
        (200, b"\x01\0\0\0\x02ab", "not with gzip or deflate"),
        (502, b"<html></html>", "HTTP 502"),
    ] {
        mock.always(Act::Raw(status, body.to_vec()));
        assert_says(&echo.process(&1).await.unwrap_err(), &[message]);
    }
}

#[tokio::test]
async fn replies_with_damaged_bytes_never_panic() {
    let mock = Mock::serve("models/ragged");
    let model = Client::new(
        on([&mock])
            .allowed_tries(1)
            .max_backoff(std::time::Duration::ZERO),
    );
    let model = model.unwrap().model::<Ragged>().await.unwrap();
    let mut refused = 0;
    for seed in 0..300 {
        mock.always(Act::tamper(move |reply| {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut bytes = reply.encode_to_vec();
            let at = random.usize(..bytes.len());
            bytes[at] = random.u8(..);
            *reply = ModelInferResponse::decode(Bytes::from(bytes)).unwrap_or_default();
        }));
        let mut inputs = model.inputs();
        let entry = inputs.push();
        entry.x.set_flat([2], &[1, 2, 3, 4]).unwrap();
        entry.text.set([2], &["a", "bc"]).unwrap();
        match model.infer(inputs).await {
            Ok(outputs) => assert_eq!(
                (
                    outputs.y().at(0).dims(),
                    outputs.words().at(0).iter().count()
                ),
                (&[2, 2][..], 2)
            ),
            Err(_) => refused += 1,
        }
    }
    assert!(refused > 100, "{refused}");
}

async fn byte_strings_travel_untouched_behind_their_lengths(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/ragged");
    let model = Client::new(on([&mock]).allowed_tries(1))
        .unwrap()
        .model::<Ragged>()
        .await
        .unwrap();
    let strings: [&[u8]; 3] = [b"", b"a\0b", b"\xff\xfe"];
    let call = async || {
        let mut inputs = model.inputs();
        let entry = inputs.push();
        entry.x.shape([0]).unwrap();
        entry.text.set([3], &strings).unwrap();
        model.infer(inputs).await
    };
    assert!(call().await.unwrap().words().at(0).iter().eq(strings));
    assert_eq!(
        mock.state().requests[0].raw_input_contents[1],
        b"\0\0\0\0\x03\0\0\0a\0b\x02\0\0\0\xff\xfe"[..]
    );

    mock.always(Act::tamper(|reply| {
        reply.raw_output_contents[1].truncate(13);
    }));
    assert_says(
        &call().await.unwrap_err(),
        &["`words`", "cut short in string 2"],
    );
}

async fn every_element_type_decodes_at_every_alignment_and_when_empty(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/types");
    let model = Client::new(on([&mock]))
        .unwrap()
        .model::<Types>()
        .await
        .unwrap();
    for (offset, len) in (0..8).flat_map(|offset| [(offset, 2), (offset, 0)]) {
        // The id comes before the tensors, and shifts them all.
        mock.always(Act::tamper(move |reply| reply.id = "i".repeat(offset + 1)));
        macro_rules! round_trip {
            ($($input:ident $output:ident $values:expr;)*) => {
                let mut inputs = model.inputs();
                let entry = inputs.push();
                $(entry.$input.set(&$values[..len]).unwrap();)*
                let outputs = model.infer(inputs).await.unwrap();
                $(assert_eq!(outputs.$output().at(0), &$values[..len]);)*
            };
        }
        round_trip! {
            in_bool out_bool [true, false];
            in_uint8 out_uint8 [1, u8::MAX];
            in_uint16 out_uint16 [1, u16::MAX];
            in_uint32 out_uint32 [1, u32::MAX];
            in_uint64 out_uint64 [1, u64::MAX];
            in_int8 out_int8 [1, i8::MIN];
            in_int16 out_int16 [1, i16::MIN];
            in_int32 out_int32 [1, i32::MIN];
            in_int64 out_int64 [1, i64::MIN];
            in_fp16 out_fp16 [f16::ONE, f16::MIN];
            in_bf16 out_bf16 [bf16::ONE, bf16::MIN];
            in_fp32 out_fp32 [1.0, f32::MIN];
            in_fp64 out_fp64 [1.0, f64::MIN];
        }
    }
    let raw = mock.state().requests[0].raw_input_contents.clone();
    assert_eq!(
        (&raw[9][..2], &raw[10][..2]),
        (&[0x00, 0x3c][..], &[0x80, 0x3f][..])
    );
}

async fn any_byte_but_zero_is_true(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/types");
    mock.always(Act::tamper(|reply| {
        reply.outputs[0].shape = vec![1, 3];
        reply.raw_output_contents[0] = Bytes::from_static(&[2, 0, 255]);
    }));
    let model = Client::new(on([&mock]))
        .unwrap()
        .model::<Types>()
        .await
        .unwrap();
    let mut inputs = model.inputs();
    let entry = inputs.push();
    macro_rules! empty {
        ($($input:ident)*) => { $(entry.$input.set(&[]).unwrap();)* };
    }
    empty!(in_bool in_uint8 in_uint16 in_uint32 in_uint64 in_int8 in_int16 in_int32 in_int64 in_fp16 in_bf16 in_fp32 in_fp64);
    assert_eq!(
        model.infer(inputs).await.unwrap().out_bool().at(0),
        [true, false, true]
    );
}

#[tokio::test]
async fn a_reply_of_64_mib_needs_no_setting() {
    let mock = Mock::serve("models/wide");
    let (client, wide) = connect(Wide, on([&mock]).use_shared_memory(false)).await;
    assert!(wide.process(&(2048, 7)).await.unwrap());
    assert_eq!(mock.calls("ModelInfer"), 1);
    assert!(client.stats().bytes_received > 64 << 20);
}

#[tokio::test]
async fn a_reply_past_the_users_limit_names_that_setting_and_is_not_retried() {
    for compression in [Compression::None, Compression::Gzip] {
        let mock = Mock::serve("models/wide");
        let settings = on([&mock])
            .use_shared_memory(false)
            .compression(compression)
            .max_reply_bytes(50_000);
        let (_, wide) = connect(Wide, settings).await;
        assert_says(
            &wide.process(&(2, 7)).await.unwrap_err(),
            &["`max_reply_bytes` is 50000"],
        );
        assert_eq!(mock.calls("ModelInfer"), 1);
        assert!(wide.process(&(1, 7)).await.unwrap());
    }
}
