//! HTTP behind real nginx.

use std::net::SocketAddr;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use sonic_runtime::{Cause, Client, ModelSettings, Protocol, Secret, Server, SonicModel};
use sonic_tests::{Log, Mock, Nginx, Triton};

use crate::certificates::Certificates;
use crate::other_servers::assert_wrong_port;
use crate::support::{
    Echo, EchoEntry, assert_echoes, assert_says, call_error, connect, echoes_in, ms, on, refusal,
};

const ECHO: &str = include_str!("../../models/echo/config.pbtxt");

/// Runs `events` through nginx and its two `pods`. Between pauses, nginx is reloaded, and each
/// third time a pod is killed and restarted by `restart`.
async fn survive(
    events: i64,
    pods: [SocketAddr; 2],
    pause: Duration,
    mut restart: impl FnMut(usize) + Send + 'static,
) -> Option<()> {
    let [first, second] = pods;
    let nginx = Nginx::start(|address| {
        format!(
            "upstream pods {{ server {first} max_fails=0; server {second} max_fails=0; keepalive 64; }}
             server {{ listen {address}; keepalive_requests 50; location /team/ {{
                 proxy_pass http://pods/; proxy_http_version 1.1; proxy_set_header connection ''; }} }}"
        )
    })?;
    let server = Server::new(format!("{}/team", nginx.address())).protocol(Protocol::Http);
    let settings = on([]).server(server).retry_window(Duration::from_mins(5));
    let (client, echo) = connect(Echo, settings).await;

    let (stop, stopped) = mpsc::channel::<()>();
    let tormentor = std::thread::spawn(move || {
        let mut reloads = 0;
        while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
            nginx.reload();
            reloads += 1;
            if reloads % 3 == 1 {
                restart(reloads % 2);
            }
        }
        reloads
    });
    // On a fast machine, one round may be over before any harm has met a request.
    let mut sent = 0;
    while client.stats().retries == 0 {
        assert_echoes(&echo, sent..sent + events).await;
        sent += events;
    }
    drop(stop);
    let (reloads, stats) = (tormentor.join().unwrap(), client.stats());
    println!(
        "{sent} events, {reloads} reloads, {} retries",
        stats.retries
    );
    assert_eq!(stats.events, sent.cast_unsigned());
    Some(())
}

#[tokio::test]
async fn events_survive_reloads_and_kills() {
    let mut pods = echoes_in(Protocol::Http);
    let addresses = pods.each_ref().map(Mock::address);
    survive(3_000, addresses, ms(100), move |pod| pods[pod].restart()).await;
}

#[tokio::test]
#[ignore = "takes minutes"]
async fn a_hundred_thousand_events_survive_reloads_and_kills_of_real_triton() {
    let start = || Triton::builder().echo("echo", ECHO).start();
    let Some(mut pods) = start().zip(start()).map(<[_; 2]>::from) else {
        return;
    };
    let addresses = pods.each_ref().map(Triton::http_address);
    survive(100_000, addresses, ms(1000), move |pod| pods[pod].restart()).await;
}

#[derive(SonicModel)]
#[sonic(config = "models/doubles")]
struct Doubles;

/// Triton's JSON would change the last bit of this double.
#[tokio::test]
async fn behind_a_proxy_that_hides_v2_a_double_arrives_exactly_or_not_at_all() {
    const DOUBLE: f64 = 2.330_844_502_575_726_2e-7;
    let Some(triton) = Triton::builder().own("doubles", "echo_model.py").start() else {
        return;
    };
    let pod = triton.http_address();
    let Some(nginx) = Nginx::start(|address| {
        format!(
            "server {{ listen {address}; location ~ ^/terse/.*/config$ {{ return 404; }}
                location /v2/ {{ proxy_pass http://{pod}; }}
                location /terse/v2/ {{ proxy_pass http://{pod}/v2/; }} }}"
        )
    }) else {
        return;
    };
    let at = |path: &str| {
        on([]).server(Server::new(format!("{}{path}", nginx.address())).protocol(Protocol::Http))
    };
    let model = Client::new(at(""))
        .unwrap()
        .model::<Doubles>()
        .await
        .unwrap();
    let mut inputs = model.inputs();
    *inputs.push().x = [DOUBLE];
    assert_eq!(model.infer(inputs).await.unwrap().y(), [[DOUBLE]]);
    assert_says(
        &refusal::<Doubles>(at("/terse")).await,
        &["is FP64, but JSON may change it"],
    );
}

#[tokio::test]
async fn an_ingress_with_tls_a_token_a_size_limit_no_keepalive_and_few_routes() {
    let Some(triton) = Triton::builder().echo("echo", ECHO).start() else {
        return;
    };
    let certificates = Certificates::new();
    certificates.issue("ingress", "subjectAltName=DNS:models.example");
    let [key, certificate] = ["ingress.key", "ingress.pem"].map(|name| certificates.file(name));
    let (key, certificate, pod) = (key.display(), certificate.display(), triton.http_address());
    let Some(nginx) = Nginx::start(|address| {
        format!(
            r#"server {{ listen {address} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
                client_max_body_size 400;
                if ($http_host != models.example) {{ return 421; }}
                if ($http_authorization != "Bearer sonic-tests") {{ return 401; }}
                location / {{ return 404; }}
                location ~ /config$ {{ return 404; }}
                location /team/v2/models/ {{ keepalive_timeout 0; proxy_pass http://{pod}/v2/models/; }} }}"#
        )
    }) else {
        return;
    };
    let at = |path: &str| {
        Server::new(format!("https://{}{path}", nginx.address()))
            .protocol(Protocol::Http)
            .authority("models.example:443")
            .root_certificates(certificates.file("ca.pem"))
    };
    let token = Secret::Env("CARGO_PKG_NAME".to_owned());
    let settings = on([]).server(at("/team").bearer_token(token));

    // Nothing tells the client that this is Triton, so real Triton reads and writes JSON.
    let (log, client) = (Log::capture(), Client::new(settings.clone()).unwrap());
    let model = client.model::<Echo>().await.unwrap();
    assert_eq!(log.warnings("tensors go as JSON"), 1);
    let mut inputs = model.inputs();
    for entry in 0..8 {
        let EchoEntry { x, n } = inputs.push();
        (*x, *n) = ([0.1, f32::MIN_POSITIVE], [i64::MAX - entry]);
    }
    let outputs = model.infer(inputs).await.unwrap();
    assert_eq!(outputs.y(), [[0.1, f32::MIN_POSITIVE]; 8]);
    assert!(
        (0..8)
            .map(|entry| [i64::MAX - entry])
            .eq(outputs.m().iter().copied())
    );
    assert_says(&log.text(), &["requests are split", "HTTP 413"]);

    let climbing = settings.every_model(ModelSettings::new().name("../../../admin"));
    assert_says(
        &refusal::<Echo>(climbing).await,
        &["cannot be a name in a URL"],
    );
    let error = call_error(refusal::<Echo>(on([]).server(at("/team"))).await);
    assert_eq!(
        (error.cause(), error.attempts().len()),
        (Cause::Denied, 1),
        "{error}"
    );
    assert_wrong_port(at(""), Protocol::Http).await;
}
