//! What a Prometheus exporter shows of a client.

use metrics_exporter_prometheus::PrometheusBuilder;
use sonic_tests::Act;
use tonic::Status;

use crate::support::{Echo, assert_echoes, assert_says, connect, echoes, on, until};

#[tokio::test]
async fn requests_failures_and_latencies_are_counted_by_model_and_server() {
    let recorder = PrometheusBuilder::new().build_recorder();
    let _installed = metrics::set_default_local_recorder(&recorder);
    let [mut mock] = echoes();
    let (_client, echo) = connect(Echo, on([&mock]).allowed_tries(2)).await;
    let labels = format!("model=\"echo\",server=\"{}\"", mock.address());
    let assert_shows = |lines: &[&str]| {
        for line in lines {
            let line = format!("\n{}\n", line.replace("LABELS", &labels));
            assert_says(&recorder.handle().render(), &[&line]);
        }
    };

    mock.next([Act::Fail(Status::unavailable("Exceeds maximum queue size"))]);
    assert_echoes(&echo, 0..5).await;
    mock.always(Act::Stall);
    tokio::select! {
        _ = async { tokio::join!(echo.process(&1), echo.process(&2)) } => panic!("they stall"),
        () = async {
            until(async || mock.state().in_flight == 2).await;
            assert_shows(&["sonic_requests_in_flight{LABELS} 2"]);
        } => {}
    }
    assert_shows(&[
        "sonic_requests_total{LABELS} 8",
        "sonic_requests_in_flight{LABELS} 0",
        "sonic_request_failures_total{LABELS,cause=\"Overloaded\"} 1",
        "sonic_request_duration_seconds_count{LABELS} 5",
        "sonic_call_duration_seconds_count{model=\"echo\"} 5",
        "sonic_call_failures_total{model=\"echo\"} 0",
    ]);

    mock.kill();
    echo.process(&1).await.unwrap_err();
    assert_shows(&["sonic_call_failures_total{model=\"echo\"} 1"]);
    let failed_check = format!("sonic_check_failures_total{{{labels},cause=\"Unreachable\"}}");
    assert_says(&recorder.handle().render(), &[&failed_check]);
}
