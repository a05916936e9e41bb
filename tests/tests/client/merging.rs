//! Batching across events.

use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join_all, try_join_all};
use sonic_runtime::{Client, Settings};
use sonic_tests::{Act, Mock};
use tonic::Status;

use crate::support::{Echo, Ragged, assert_echoes, assert_says, connect, ms, on, shapes, until};

/// Only a full batch is ever sent.
fn in_batches_of(size: usize, mock: &Mock) -> Settings {
    on([mock])
        .batch_size(size)
        .batch_delay(Duration::from_hours(1))
}

#[tokio::test]
async fn events_share_requests_and_get_their_own_rows() {
    let mock = Mock::serve("models/echo");
    let (client, echo) = connect(Echo, in_batches_of(4, &mock)).await;
    assert_echoes(&echo, 0..12).await;
    assert_eq!(shapes(&mock), [[4, 2]; 3]);
    assert_eq!((client.stats().events, client.stats().requests), (12, 3));
}

#[tokio::test]
async fn the_models_limit_caps_a_batch() {
    let mock = Mock::serve("models/echo");
    assert_echoes(&connect(Echo, in_batches_of(100, &mock)).await.1, 0..16).await;
    assert_eq!(shapes(&mock), [[8, 2]; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_batch_that_does_not_fill_leaves_after_the_delay() {
    let mock = Mock::serve("models/echo");
    // With no other timer, the clock moves only during the delay.
    let settings = on([&mock]).timeout(ms(0)).connect_timeout(ms(0));
    let settings = settings.hedging(false).batch_size(8).batch_delay(ms(200));
    let (client, echo) = connect(Echo, settings).await;
    assert_echoes(&echo, 0..3).await;
    assert_eq!(shapes(&mock), [[3, 2]]);
    let latency = client.stats().latency(100.0);
    assert!((ms(200)..ms(210)).contains(&latency), "{latency:?}");
}

#[tokio::test]
async fn only_entries_of_like_shape_are_merged() {
    let mock = Mock::serve("models/ragged");
    let model = Client::new(in_batches_of(3, &mock))
        .unwrap()
        .model::<Ragged>()
        .await
        .unwrap();
    let events = [
        vec![(1, 10), (2, 11), (1, 12)],
        vec![(2, 20)],
        vec![(2, 30), (1, 31)],
    ];
    let calls = events.iter().map(|entries| {
        let mut inputs = model.inputs();
        for &(len, value) in entries {
            inputs.push_columns(len, value);
        }
        model.infer(inputs)
    });
    for (outputs, entries) in try_join_all(calls).await.unwrap().iter().zip(&events) {
        let found: Vec<_> = outputs
            .y()
            .iter()
            .map(|entry| (entry.dims()[1], entry.at(1)[0]))
            .collect();
        assert_eq!(&found, entries);
    }
    assert_eq!(shapes(&mock), [[3, 2, 1], [3, 2, 2]]);
}

#[tokio::test]
async fn one_events_bad_data_does_not_fail_its_neighbours() {
    let mock = Mock::serve("models/echo");
    mock.script(|request| {
        if request.raw_input_contents[1]
            .as_chunks()
            .0
            .contains(&13_i64.to_le_bytes())
        {
            return Act::Fail(Status::internal("unlucky"));
        }
        Act::Echo
    });
    let (_, echo) = connect(Echo, in_batches_of(4, &mock)).await;
    let mut results = join_all([11, 12, 13, 14].iter().map(|event| echo.process(event))).await;
    assert_says(&results.remove(2).unwrap_err(), &["unlucky"]);
    assert!(results.into_iter().map(Result::unwrap).eq([11, 12, 14]));
}

#[tokio::test]
async fn an_outage_fails_every_member_without_more_requests() {
    let mock = Mock::serve("models/echo");
    mock.always(Act::Fail(Status::unavailable("draining")));
    let (_, echo) = connect(Echo, in_batches_of(2, &mock).allowed_tries(1)).await;
    for result in join_all([echo.process(&1), echo.process(&2)]).await {
        assert_says(&result.unwrap_err(), &["draining"]);
    }
    assert_eq!(mock.calls("ModelInfer"), 1);
}

#[tokio::test]
async fn a_merged_request_ends_when_all_its_callers_have_gone() {
    let mock = Mock::serve("models/echo");
    mock.always(Act::Stall);
    let (_, echo) = connect(Echo, in_batches_of(2, &mock).timeout(ms(0))).await;
    tokio::select! {
        _ = join_all([echo.process(&1), echo.process(&2)]) => unreachable!(),
        () = until(async || mock.state().in_flight == 1) => {}
    }
    until(async || mock.state().in_flight == 0).await;
    assert_eq!(mock.calls("ModelInfer"), 1);
}

#[tokio::test]
async fn a_batch_outlives_the_event_that_opened_it() {
    let mock = Mock::serve("models/echo");
    let (_, echo) = connect(Echo, in_batches_of(2, &mock)).await;
    assert!(echo.process(&1).now_or_never().is_none());
    assert_eq!(echo.process(&2).await.unwrap(), 2);
}
