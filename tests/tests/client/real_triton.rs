//! The client against real Triton.

use futures_util::future::try_join_all;
use sonic_proto::inference::grpc_inference_service_client::GrpcInferenceServiceClient;
use sonic_proto::inference::{
    RepositoryModelLoadRequest, RepositoryModelUnloadRequest, SystemSharedMemoryStatusRequest,
};
use sonic_runtime::{Cause, Compression, Server, Settings};
use sonic_tests::{Log, Triton, TritonBuilder};
use tonic::transport::{Channel, Endpoint};

use crate::certificates::Certificates;
use crate::support::{
    Echo, Wide, assert_echoes, assert_says, call_error, connect, on, refusal, rejected, until,
};

const ECHO: &str = include_str!("../../models/echo/config.pbtxt");

fn echo() -> TritonBuilder {
    Triton::builder().echo("echo", ECHO)
}

fn at(triton: &Triton) -> Settings {
    // A loaded test machine can take longer over a restart than the default allows.
    Settings::new()
        .server(triton.address())
        .retry_window(std::time::Duration::from_mins(5))
}

async fn admin(triton: &Triton) -> GrpcInferenceServiceClient<Channel> {
    let endpoint = Endpoint::from_shared(format!("http://{}", triton.address())).unwrap();
    GrpcInferenceServiceClient::new(endpoint.connect().await.unwrap())
}

pub(crate) async fn regions(triton: &Triton) -> usize {
    let status = admin(triton)
        .await
        .system_shared_memory_status(SystemSharedMemoryStatusRequest::default())
        .await;
    status.unwrap().into_inner().regions.len()
}

#[tokio::test]
async fn shared_memory_compression_and_statistics() {
    let builder = Triton::builder().echo("wide", include_str!("../../models/wide/config.pbtxt"));
    let Some(mut triton) = builder
        .flag("--grpc-infer-response-compression-level=high")
        .start()
    else {
        return;
    };
    for compression in [Compression::Gzip, Compression::Deflate] {
        let (client, wide) = connect(
            Wide,
            at(&triton)
                .use_shared_memory(false)
                .compression(compression),
        )
        .await;
        assert!(wide.process(&(8, 3)).await.unwrap());
        let stats = client.stats();
        assert!(
            stats.bytes_sent.max(stats.bytes_received) < 20_000,
            "{stats:?}"
        );
    }

    let log = Log::capture();
    let (client, wide) = connect(Wide, at(&triton).verbose(true)).await;
    for restart in [false, true] {
        if restart {
            triton.restart();
        }
        let events: Vec<_> = (1..=8).zip(10..).collect();
        assert_eq!(
            try_join_all(events.iter().map(|event| wide.process(event)))
                .await
                .unwrap(),
            [true; 8]
        );
        assert!(regions(&triton).await > 0);
    }
    client.close().await;
    assert_eq!((regions(&triton).await, log.warnings("inline")), (0, 0));
    assert_says(
        &log.text(),
        &[
            "input `x`: UINT32 [8192]",
            "answered 8 requests for model `wide`",
            "in its queue",
        ],
    );
}

#[tokio::test]
async fn a_full_queue_is_waited_out() {
    let config =
        format!("{ECHO} dynamic_batching {{ default_queue_policy {{ max_queue_size: 1 }} }}");
    let Some(triton) = Triton::builder().echo("echo", &config).start() else {
        return;
    };
    let (client, echo) = connect(Echo, at(&triton)).await;
    let log = Log::capture();
    while client.stats().retries == 0 {
        assert_echoes(&echo, 0..200).await;
    }
    assert_says(&log.text(), &["Exceeds maximum queue size"]);
}

#[tokio::test]
async fn an_unloaded_model_is_waited_for() {
    let Some(triton) = echo()
        .flag("--model-control-mode=explicit")
        .flag("--load-model=echo")
        .start()
    else {
        return;
    };
    let (client, echo) = connect(Echo, at(&triton)).await;
    let mut admin = admin(&triton).await;
    let model_name = "echo".to_owned();
    let unload = RepositoryModelUnloadRequest {
        model_name: model_name.clone(),
        ..Default::default()
    };
    admin.repository_model_unload(unload).await.unwrap();
    tokio::join!(assert_echoes(&echo, 0..100), async {
        until(async || client.stats().retries > 200).await;
        let load = RepositoryModelLoadRequest {
            model_name,
            ..Default::default()
        };
        admin.repository_model_load(load).await.unwrap();
    });
}

#[tokio::test]
async fn sigterm_fails_over_and_sigkill_is_ridden_out_until_the_restart() {
    let (Some(first), Some(mut second)) = (echo().start(), echo().start()) else {
        return;
    };
    let (client, echo) = connect(Echo, at(&first).server(second.address())).await;
    let answered = |server: &Triton| {
        client
            .stats()
            .served_by
            .get(&server.address().to_string())
            .copied()
            .unwrap_or(0)
    };
    tokio::join!(assert_echoes(&echo, 0..3000), async {
        until(async || answered(&first) > 100).await;
        first.terminate();
        until(async || client.stats().events > 1500).await;
        second.kill();
        let before = client.stats().retries;
        until(async || client.stats().retries > before + 200).await;
        second.restart();
    });
    assert!(
        answered(&first) < 1700 && answered(&second) > 1300,
        "{:?}",
        client.stats()
    );
}

#[tokio::test]
async fn only_inference_and_metadata_need_to_be_open() {
    let restricted =
        "shared-memory,model-config,model-repository,statistics,trace:admin-key=sesame";
    let builder = Triton::builder().echo("wide", include_str!("../../models/wide/config.pbtxt"));
    let Some(triton) = builder
        .flag(format!("--grpc-restricted-protocol={restricted}"))
        .start()
    else {
        return;
    };
    let log = Log::capture();
    let (client, wide) = connect(Wide, at(&triton).verbose(true)).await;
    for value in 0..3 {
        assert!(wide.process(&(1, value)).await.unwrap());
    }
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

#[tokio::test]
async fn an_event_that_fails_its_whole_batch_is_rejected_alone() {
    let config = format!("{ECHO} dynamic_batching {{ max_queue_delay_microseconds: 2000 }}");
    let script = include_str!("../../python/unlucky_model.py");
    let Some(triton) = Triton::builder().model("echo", &config, script).start() else {
        return;
    };
    let (client, echo) = connect(Echo, at(&triton)).await;
    assert_eq!(rejected(&echo, 0..300).await, [13, 113, 213]);
    // Each of the three takes 32 requests more. The rest were its neighbours'.
    assert!(client.stats().requests > 300 + 3 * 32);
}

#[tokio::test]
async fn tls_and_mutual_tls() {
    if sonic_tests::python().is_none() {
        return;
    }
    let certificates = Certificates::new();
    certificates.self_signed("stranger", "");
    certificates.issue("server", "subjectAltName=IP:127.0.0.1");
    // With no extension it is X.509 version 1, which only the server has to accept.
    certificates.issue("client", "");
    let file = |name: &str| certificates.file(name);
    let start = |mode: &str| {
        let flags = [
            ("server-cert", "server.pem"),
            ("server-key", "server.key"),
            ("root-cert", "ca.pem"),
        ];
        let flags = flags.map(|(flag, name)| format!("--grpc-{flag}={}", file(name).display()));
        flags
            .iter()
            .fold(echo().flag(mode), TritonBuilder::flag)
            .start()
            .unwrap()
    };
    let refused = async |server: Server| {
        call_error(refusal::<Echo>(on([]).server(server).allowed_tries(3)).await)
    };

    let triton = start("--grpc-use-ssl=true");
    let server = Server::from(triton.address());
    assert_echoes(
        &connect(
            Echo,
            on([]).server(server.clone().root_certificates(file("ca.pem"))),
        )
        .await
        .1,
        0..50,
    )
    .await;
    let untrusted = refused(server.clone().root_certificates(file("stranger.pem"))).await;
    assert_eq!(
        (untrusted.cause(), untrusted.attempts().len()),
        (Cause::Denied, 1)
    );
    assert_says(
        &refused(server.clone().use_ssl(true)).await,
        &["invalid peer certificate"],
    );
    assert_says(&refused(server).await, &["use_ssl"]);

    let triton = start("--grpc-use-ssl-mutual=true");
    let server = Server::from(triton.address()).root_certificates(file("ca.pem"));
    assert_says(&refused(server.clone()).await, &["certificate_chain"]);
    let server = server
        .private_key(file("client.key"))
        .certificate_chain(file("client.pem"));
    assert_echoes(&connect(Echo, on([]).server(server)).await.1, 0..50).await;
}
