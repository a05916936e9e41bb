//! Decoupled models, which answer a request with any number of responses.

use futures_util::{StreamExt, TryStreamExt};
use sonic_runtime::{CallOptions, Cause, Client, Model, Responses, Result, SonicModel};
use sonic_tests::Triton;

use crate::clock::{LIMIT, jump};
use crate::support::{Repeat, assert_says, call_error, ms, on_tritons, refusal, until};

/// The same tensors, from a config that does not say that the model is decoupled.
#[derive(SonicModel)]
#[sonic(config = "models/repeat/plain.pbtxt")]
struct Plain;

fn repeat() -> Option<Triton> {
    Triton::builder().own("repeat", "repeat_model.py").start()
}

async fn ask(model: &Model<Repeat>, count: i32, bytes: i32) -> Result<Responses<'static, Repeat>> {
    let mut inputs = model.inputs();
    let entry = inputs.push();
    (*entry.count, *entry.bytes) = ([count], [bytes]);
    model.infer_stream(inputs).await
}

fn then(model: &Model<Repeat>, what: &str) -> Model<Repeat> {
    model.with(CallOptions::new().parameter("then", what))
}

async fn indices(responses: Responses<'_, Repeat>) -> Vec<i32> {
    let indices = responses.map_ok(|outputs| outputs.index()[0][0]);
    indices.try_collect().await.unwrap()
}

#[tokio::test]
async fn any_number_of_responses_come_in_order_and_dropping_them_cancels() {
    let Some(triton) = repeat() else { return };
    let client = Client::new(on_tritons([&triton]).max_in_flight(1)).unwrap();
    let model = client.model::<Repeat>().await.unwrap();
    for count in [0, 1, 10_000] {
        let responses = ask(&model, count, 0).await.unwrap();
        assert_eq!(responses.version(), Some("1"));
        assert!(indices(responses).await.into_iter().eq(0..count));
    }
    // One response is larger than the window.
    let mut large = ask(&model, 2, 3 << 20).await.unwrap();
    large.recv().await.unwrap();
    assert!(large.recv().await.unwrap().unwrap().payload().at(0) == vec![1; 3 << 20]);
    assert!(large.next().await.is_none() && large.next().await.is_none());

    let cancelled = |count| {
        triton
            .repository()
            .join(format!("repeat/cancelled_{count}"))
    };
    let mut endless = ask(&then(&model, "wait"), 3, 0).await.unwrap();
    endless.recv().await.unwrap();
    let hurried = model.with(CallOptions::new().deadline(ms(100)));
    assert_says(
        &ask(&hurried, 1, 0).await.unwrap_err(),
        &["the client", "deadline"],
    );
    assert!(!cancelled(3).exists());
    drop(endless);
    until(async || cancelled(3).exists()).await;
    assert_eq!(indices(ask(&model, 1, 0).await.unwrap()).await, [0]);

    // A deadline is for the whole stream.
    let hurried = then(&model, "wait").with(CallOptions::new().deadline(LIMIT));
    let mut late = ask(&hurried, 2, 0).await.unwrap();
    for _ in 0..2 {
        late.recv().await.unwrap().unwrap();
    }
    jump(LIMIT).await;
    assert_says(&late.recv().await.unwrap_err(), &["deadline of 30s"]);
    assert!(late.next().await.is_none());
    until(async || cancelled(2).exists()).await;

    let mut two = model.inputs();
    two.push();
    two.push();
    assert_says(
        &model.infer_stream(two).await.unwrap_err(),
        &["is one request", "2 entries"],
    );
    let refused = refusal::<Plain>(on_tritons([&triton])).await;
    assert_says(&refused, &["the server's model is decoupled"]);
}

#[tokio::test]
async fn a_request_is_retried_only_before_its_first_response() {
    let Some(mut triton) = repeat() else { return };
    let client = Client::new(on_tritons([&triton]).allowed_tries(1_000_000)).unwrap();
    let model = client.model::<Repeat>().await.unwrap();

    let results: Vec<_> = ask(&then(&model, "fail"), 2, 0)
        .await
        .unwrap()
        .collect()
        .await;
    let [Ok(_), Ok(_), Err(error)] = &results[..] else {
        panic!("{results:?}");
    };
    assert_says(error, &["out of ink"]);
    assert_eq!(client.stats().requests, 1);

    let mut cut_off = ask(&then(&model, "wait"), 1, 0).await.unwrap();
    cut_off.recv().await.unwrap();
    let waiting = then(&model, "wait");
    let unanswered = ask(&waiting, 0, 0);
    let sent = triton.repository().join("repeat/sent_0");
    let restarted = async {
        until(async || sent.exists()).await;
        std::fs::remove_file(&sent).unwrap();
        triton.restart();
        until(async || sent.exists()).await;
    };
    tokio::select! {
        result = unanswered => panic!("it should wait on the restarted server: {result:?}"),
        () = restarted => {}
    }
    let error = call_error(cut_off.recv().await.unwrap_err());
    assert_eq!(
        (error.cause(), error.attempts().len()),
        (Cause::Unreachable, 1)
    );

    // A request that always fails at once is blamed, as that of a plain model would be.
    let error = ask(&then(&model, "fail"), 0, 0).await.unwrap_err();
    assert!(error.is_event_specific(), "{error}");
}
