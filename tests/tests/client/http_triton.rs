//! Every kind of call over HTTP, to real Triton.

use std::fs;

use futures_util::future::try_join_all;
use serde_json::{Value, json};
use sonic_runtime::{CallOptions, Client, Compression, Protocol, Server, SonicModel};
use sonic_tests::{Log, Triton};

use crate::other_servers::assert_wrong_port;
use crate::support::{
    Counter, Echo, PROTOCOLS, Ragged, Reporter, Wide, assert_says, call_error, connect, ms, on,
    pause, refusal, rejected,
};

const HTTP: Protocol = Protocol::Http;

#[derive(SonicModel)]
#[sonic(config = "models/types")]
struct Types;

async fn tensors_travel_as_their_bytes(client: &Client) {
    let types = client.model::<Types>().await.unwrap();
    let mut inputs = types.inputs();
    let entry = inputs.push();
    macro_rules! empty {
        ($($input:ident)*) => { $(entry.$input.set(&[]).unwrap();)* };
    }
    empty!(in_bool in_uint8 in_uint16 in_uint32 in_int8 in_int16 in_int32 in_int64 in_fp16 in_bf16 in_fp64);
    entry.in_uint64.set(&[u64::MAX]).unwrap();
    entry.in_fp32.set(&[f32::from_bits(0xffc0_0001)]).unwrap();
    let outputs = types.infer(inputs).await.unwrap();
    assert_eq!(outputs.out_uint64().at(0), [u64::MAX]);
    assert_eq!(outputs.out_fp32().at(0)[0].to_bits(), 0xffc0_0001);

    let ragged = client.model::<Ragged>().await.unwrap();
    for strings in [&[b"\xff\0"][..], &[]] {
        let mut inputs = ragged.inputs();
        let entry = inputs.push();
        entry.x.shape([0]).unwrap();
        entry.text.set([strings.len()], strings).unwrap();
        let outputs = ragged.infer(inputs).await.unwrap();
        assert!(outputs.words().at(0).iter().eq(strings.iter().copied()));
    }
}

#[tokio::test]
async fn real_triton_serves_every_kind_of_call() {
    let config = |name| fs::read_to_string(format!("models/{name}/config.pbtxt")).unwrap();
    let builder = ["wide", "types", "ragged"]
        .into_iter()
        .fold(Triton::builder(), |builder, name| {
            builder.echo(name, &config(name))
        })
        .own("echo", "unlucky_model.py")
        .own("reporter", "reporter_model.py")
        .own("counter", "counter_model.py");
    let Some(triton) = builder.flag("--http-header-forward-pattern=x-.*").start() else {
        return;
    };
    let at = |protocol| on([]).server(triton.server(protocol));
    let (log, client) = (Log::capture(), Client::new(at(HTTP)).unwrap());

    let over_grpc = Client::new(at(Protocol::Grpc)).unwrap();
    for name in ["types", "ragged", "reporter", "counter"] {
        let (own, other) =
            tokio::try_join!(client.describe(name), over_grpc.describe(name)).unwrap();
        assert_eq!(
            (own.metadata, own.config.unwrap()),
            (other.metadata, other.config.unwrap())
        );
    }
    assert_eq!(
        rejected(&client.connect(Echo).await.unwrap(), 1..20).await,
        [13]
    );

    tensors_travel_as_their_bytes(&client).await;
    let reporter = client.model::<Reporter>().await.unwrap();
    let options = (CallOptions::new()
        .request_id("a \"1\"")
        .priority(1)
        .queue_timeout(ms(90_000)))
    .parameter("count", i64::MIN)
    .parameter("text", "größe")
    .header("x-trace", "00-ab");
    let outputs = reporter
        .with(options)
        .infer(pause(&reporter, 0))
        .await
        .unwrap();
    let seen: Value = serde_json::from_slice(outputs.seen().at(0).iter().next().unwrap()).unwrap();
    let parameters = json!({"count": i64::MIN, "text": "größe", "x-trace": "00-ab"});
    assert_eq!(
        seen,
        json!({"id": "a \"1\"", "parameters": parameters, "timeout": 90_000_000, "order": 1})
    );
    let infinite = reporter.with(CallOptions::new().parameter("scale", f64::INFINITY));
    assert_says(
        &infinite.infer(pause(&reporter, 0)).await.unwrap_err(),
        &["`scale` is inf"],
    );

    let counter = client.model::<Counter>().await.unwrap();
    let sums = (1..=8).map(async |add| {
        let (mut sequence, mut sum) = (counter.sequence(), 0);
        for _ in 0..5 {
            let mut inputs = sequence.inputs();
            inputs.extend([[add]]);
            sum = sequence.step(inputs).await?.sum()[0][0];
        }
        Ok::<_, sonic_runtime::Error>(sum)
    });
    assert_eq!(
        try_join_all(sums).await.unwrap(),
        [5, 10, 15, 20, 25, 30, 35, 40]
    );

    for compression in [Compression::Gzip, Compression::Deflate] {
        let settings = at(HTTP).use_shared_memory(false).compression(compression);
        let (client, wide) = connect(Wide, settings.clone()).await;
        assert!(wide.process(&(8, 3)).await.unwrap());
        let stats = client.stats();
        assert!(
            stats.bytes_sent.max(stats.bytes_received) < 20_000,
            "{stats:?}"
        );
        let (_, wide) = connect(Wide, settings.max_reply_bytes(50_000)).await;
        assert_says(
            &wide.process(&(8, 3)).await.unwrap_err(),
            &["`max_reply_bytes`"],
        );
    }

    let (sharing, wide) = connect(Wide, at(HTTP)).await;
    assert!(wide.process(&(8, 3)).await.unwrap() && wide.process(&(8, 4)).await.unwrap());
    assert!(crate::real_triton::regions(&triton).await > 0);
    sharing.close().await;
    assert_eq!(crate::real_triton::regions(&triton).await, 0);
    assert_eq!(log.warnings(""), 0, "{}", log.text());

    for protocol in PROTOCOLS {
        assert_wrong_port(triton.server(protocol), protocol).await;
    }
    let astray = Server::new(format!("{}/v2", triton.http_address())).protocol(HTTP);
    let error = call_error(refusal::<Echo>(on([]).server(astray)).await);
    assert_says(
        &error,
        &[
            "for /v2/v2/models/echo",
            "are the address and `protocol` right?",
        ],
    );
}
