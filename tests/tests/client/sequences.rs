//! Models that keep state between the steps of a sequence.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;

use futures_util::TryStreamExt;
use futures_util::future::join_all;
use sonic_proto::inference::infer_parameter::ParameterChoice;
use sonic_runtime::{
    Cause, Client, Error, Model, Responses, Result, Sequence, Settings, SonicModel,
};
use sonic_tests::{Act, Edit, Mock, Page, Triton};
use tonic::Status;

use crate::clock::{LIMIT, skipping_stalls};
use crate::support::{
    Counter, CounterInputs, EchoingCounter, assert_says, ms, on, on_tritons, refusal, until,
};

fn counter() -> Option<Triton> {
    Triton::builder().own("counter", "counter_model.py").start()
}

async fn model(settings: Settings) -> Model<Counter> {
    Client::new(settings).unwrap().model().await.unwrap()
}

fn entry(sequence: &Sequence<Counter>, add: i64) -> CounterInputs {
    let mut inputs = sequence.inputs();
    inputs.extend([[add]]);
    inputs
}

async fn add(sequence: &mut Sequence<Counter>, add: i64) -> Result<i64> {
    Ok(sequence.step(entry(sequence, add)).await?.sum()[0][0])
}

/// What a model has run: by sequence, what each step added and whether it was the first or the last.
fn journal(triton: &Triton, model: &str) -> BTreeMap<u64, Vec<(i64, bool, bool)>> {
    let text = fs::read_to_string(triton.repository().join(model).join("journal"));
    let mut steps = BTreeMap::<_, Vec<_>>::new();
    for line in text.unwrap_or_default().lines() {
        let (id, add, starts, ends) = serde_json::from_str(line).unwrap();
        steps.entry(id).or_default().push((add, starts, ends));
    }
    steps
}

#[track_caller]
fn loss(result: Result<i64>) -> Cause {
    match result {
        Err(Error::SequenceLost { reason, .. }) => reason.cause(),
        other => panic!("it is not lost: {other:?}"),
    }
}

#[tokio::test]
async fn fifty_sequences_keep_their_sums_and_a_killed_server_loses_only_its_own() {
    let (Some(mut doomed), Some(sound)) = (counter(), counter()) else {
        return;
    };
    let client = Client::new(on_tritons([&doomed, &sound]).balancing(false)).unwrap();
    let model = client.model::<Counter>().await.unwrap();
    until(async || {
        let mut sequence = model.sequence();
        add(&mut sequence, 0).await.unwrap();
        client.stats().served_by.len() == 2
    })
    .await;

    // Step `k` of sequence `n` adds 1000 n + k. The fifth is negative, which the doomed server holds.
    let steps = |n: i64| (1..=8).map(move |k| if k == 5 { -1000 * n } else { 1000 * n + k });
    fs::write(doomed.repository().join("counter/hold"), "").unwrap();
    let runs = (1..=50).map(|n| {
        let mut sequence = model.sequence();
        async move {
            let mut expected = 0;
            for step in steps(n) {
                expected += step;
                match add(&mut sequence, step).await {
                    Ok(sum) => assert_eq!(sum, expected),
                    lost => return (sequence.id(), n, Some(loss(lost))),
                }
            }
            let (id, last) = (sequence.id(), entry(&sequence, 7));
            assert_eq!(sequence.end(last).await.unwrap().sum(), [[expected + 7]]);
            (id, n, None)
        }
    });
    let (runs, ()) = tokio::join!(join_all(runs), async {
        let is_held = |steps: &Vec<(i64, _, _)>| steps.iter().any(|step| step.0 < 0);
        until(async || journal(&doomed, "counter").values().any(is_held)).await;
        doomed.kill();
    });

    let (on_doomed, on_sound) = (journal(&doomed, "counter"), journal(&sound, "counter"));
    assert_eq!(
        runs.iter().map(|run| run.0).collect::<BTreeSet<_>>().len(),
        50
    );
    for (id, n, lost) in &runs {
        let all = steps(*n).chain([7]).enumerate();
        let all: Vec<_> = all.map(|(k, add)| (add, k == 0, k == 8)).collect();
        if lost.is_some() {
            assert_eq!((*lost, on_sound.get(id)), (Some(Cause::Unreachable), None));
            assert!(all.starts_with(on_doomed.get(id).map_or(&[], Vec::as_slice)));
        } else {
            assert_eq!((&on_sound[id], on_doomed.get(id)), (&all, None));
        }
    }
    let lost = runs.iter().filter(|run| run.2.is_some()).count();
    assert!((10..=40).contains(&lost), "{lost}");
    assert_eq!((client.stats().hedges, client.stats().probes), (0, 0));

    // New sequences go to the server that is left.
    assert_eq!(add(&mut model.sequence(), 3).await.unwrap(), 3);
}

#[tokio::test]
async fn a_sequence_is_ended_if_dropped_and_more_may_wait_than_there_are_slots() {
    let Some(mut triton) = counter() else { return };
    let model = model(on_tritons([&triton]).max_in_flight(4)).await;
    let mut dropped = model.sequence();
    add(&mut dropped, 5).await.unwrap();
    let id = dropped.id();
    drop(dropped);
    let ended = [(5, true, false), (0, false, true)];
    until(async || journal(&triton, "counter")[&id] == ended).await;

    // Triton runs 64 at a time, and keeps the first steps of the others waiting.
    let started = &Cell::new(0);
    let runs = (0..100).map(|n| {
        let mut sequence = model.sequence();
        async move {
            add(&mut sequence, n).await.unwrap();
            started.update(|count| count + 1);
            until(async || started.get() >= 64).await;
            assert_eq!(add(&mut sequence, 1).await.unwrap(), n + 1);
        }
    });
    join_all(runs).await;

    let mut forgotten = model.sequence();
    add(&mut forgotten, 1).await.unwrap();
    triton.restart();
    until(async || model.ready().await.is_ok()).await;
    let error = add(&mut forgotten, 1).await.unwrap_err();
    assert!(!error.is_event_specific());
    assert_says(
        &error,
        &["is lost", "START flag", "max_sequence_idle_microseconds"],
    );
}

#[tokio::test]
async fn a_sequence_may_wait_for_a_slot_for_longer_than_it_may_be_idle() {
    let config = include_str!("../../models/counter/config.pbtxt");
    let config = config.edited("600000000", "3000000").edited(": 64", ": 1");
    let script = include_str!("../../python/counter_model.py");
    let Some(triton) = Triton::builder().model("counter", &config, script).start() else {
        return;
    };
    let client = Client::new(on_tritons([&triton]).allowed_tries(0)).unwrap();
    let model = client.model::<Counter>().await.unwrap();
    let (mut holder, mut waiter) = (model.sequence(), model.sequence());
    add(&mut holder, 1).await.unwrap();
    let (first, ()) = tokio::join!(add(&mut waiter, 5), async {
        // Each wait takes a fifth of the idle time.
        until(async || add(&mut holder, 0).await.is_ok() && client.stats().retries > 6).await;
        drop(holder);
    });
    assert_eq!((first.unwrap(), add(&mut waiter, 1).await.unwrap()), (5, 6));
    let steps = [(5, true, false), (1, false, false)];
    assert_eq!(journal(&triton, "counter")[&waiter.id()], steps);
}

#[tokio::test]
async fn a_draining_server_finishes_its_sequences_and_new_ones_begin_on_another() {
    let (Some(draining), Some(sound)) = (counter(), counter()) else {
        return;
    };
    let settings = on_tritons([&draining, &sound]).preferred_server(draining.address().to_string());
    let model = model(settings).await;
    let mut open = model.sequence();
    add(&mut open, 1).await.unwrap();
    draining.terminate();
    until(async || {
        let mut new = model.sequence();
        assert_eq!(add(&mut new, 3).await.unwrap(), 3);
        journal(&sound, "counter").contains_key(&new.id())
    })
    .await;
    assert_eq!(add(&mut open, 1).await.unwrap(), 2);
}

/// An ensemble whose only step is the decoupled counter, which is beside it.
#[derive(SonicModel)]
#[sonic(config = "models/counting_ensemble")]
struct Ensemble;

#[tokio::test]
async fn a_model_can_be_both_and_an_ensemble_is_what_its_steps_are() {
    async fn sums(responses: Result<Responses<'_, EchoingCounter>>) -> Vec<i64> {
        let sums = responses.unwrap().map_ok(|outputs| outputs.sum()[0][0]);
        sums.try_collect().await.unwrap()
    }
    let config = include_str!("../../models/counting_ensemble/config.pbtxt");
    let triton = Triton::builder().own("echoing_counter", "counter_model.py");
    let triton = triton.model("counting_ensemble", config, "");
    let Some(triton) = triton.start() else { return };
    let client = Client::new(on_tritons([&triton])).unwrap();
    let model = client.model::<EchoingCounter>().await.unwrap();
    let entry = |add| {
        let mut inputs = model.inputs();
        inputs.extend([[add]]);
        inputs
    };

    let (mut first, mut second) = (model.sequence(), model.sequence());
    assert_eq!(sums(first.step_stream(entry(2)).await).await, [0, 2]);
    assert_eq!(sums(second.step_stream(entry(10)).await).await, [0, 10]);
    assert_eq!(sums(first.step_stream(entry(3)).await).await, [2, 5]);
    let (ended, dropped) = (first.id(), second.id());
    assert_eq!(sums(first.end_stream(entry(4)).await).await, [5, 9]);
    drop(second);
    until(async || journal(&triton, "echoing_counter")[&dropped].len() == 2).await;
    let expected = [(2, true, false), (3, false, false), (4, false, true)];
    assert_eq!(journal(&triton, "echoing_counter")[&ended], expected);

    let mut sequence = client.model::<Ensemble>().await.unwrap().sequence();
    for expected in [[0, 6], [6, 12]] {
        let mut inputs = sequence.inputs();
        inputs.extend([[6]]);
        let responses = sequence.step_stream(inputs).await.unwrap();
        let totals = responses.map_ok(|outputs| outputs.total()[0][0]);
        assert_eq!(totals.try_collect::<Vec<_>>().await.unwrap(), expected);
    }

    // This comes last, since Triton 2.51 now and then crashes when a stream is cancelled.
    let mut unread = model.sequence();
    drop(unread.step_stream(entry(1)).await.unwrap());
    let error = unread.step_stream(entry(1)).await.unwrap_err();
    assert_says(&error, &["is lost", "dropped before its answer"]);
}

#[tokio::test]
async fn a_step_is_sent_again_only_if_it_cannot_have_run() {
    let full = "Exceeds maximum queue size";
    let by_envoy = vec![("grpc-status", "14"), ("x-envoy-ratelimited", "true")];
    for (failure, lost) in [
        (Act::Page(Page(429, Vec::new())), None),
        (Act::Reset(h2::Reason::REFUSED_STREAM.into()), None),
        (Act::Fail(Status::unavailable("local_rate_limited")), None),
        (Act::Page(Page(200, by_envoy)), None),
        (Act::Fail(Status::unimplemented("")), None),
        (
            Act::Fail(Status::invalid_argument("bad data")),
            Some(Cause::ModelFailed),
        ),
        // The model may have passed this on from another.
        (
            Act::Fail(Status::unavailable(full)),
            Some(Cause::Overloaded),
        ),
        (
            Act::Fail(Status::internal("it raised")),
            Some(Cause::ModelFailed),
        ),
        (
            Act::tamper(|reply| reply.outputs.clear()),
            Some(Cause::BadReply),
        ),
        (Act::Stall, Some(Cause::TimedOut)),
    ] {
        let mocks = [(); 2].map(|()| Mock::serve("models/counter"));
        let model = model(on(&mocks).batch_size(8).timeout(LIMIT)).await;
        let mut sequence = model.sequence();
        add(&mut sequence, 1).await.unwrap();
        let home = mocks
            .iter()
            .position(|mock| mock.calls("ModelInfer") == 1)
            .unwrap();
        let is_a_stall = matches!(failure, Act::Stall);
        mocks[home].next([failure]);

        let stalls = || usize::from(is_a_stall && mocks[home].state().in_flight > 0);
        let result = skipping_stalls(stalls, add(&mut sequence, 2)).await;
        let sent = if let Some(cause) = lost {
            assert_eq!(
                (loss(result), loss(add(&mut sequence, 3).await)),
                (cause, cause)
            );
            2
        } else {
            assert_eq!(result.unwrap(), 2);
            3
        };
        let calls = [home, 1 - home].map(|index| mocks[index].calls("ModelInfer"));
        assert_eq!(calls, [sent, 0], "{lost:?}");
    }
}

#[tokio::test]
async fn a_sequence_outlives_its_connection_and_a_mistake_in_its_inputs() {
    let mut mock = Mock::serve("models/counter");
    mock.state().connection_age = Some(ms(30));
    mock.restart();
    let mut sequence = model(on([&mock])).await.sequence();
    add(&mut sequence, 1).await.unwrap();

    let mut two = entry(&sequence, 1);
    two.extend([[2]]);
    assert_says(
        &sequence.step(two).await.unwrap_err(),
        &["2 entries, and not exactly 1"],
    );
    until(async || {
        add(&mut sequence, 1)
            .await
            .is_ok_and(|_| mock.state().connections > 2)
    })
    .await;

    let starts = |request: &&sonic_proto::inference::ModelInferRequest| {
        request.parameters["sequence_start"].parameter_choice
            == Some(ParameterChoice::BoolParam(true))
    };
    assert_eq!(mock.state().requests.iter().filter(starts).count(), 1);
}

#[tokio::test]
async fn a_server_whose_model_keeps_no_state_is_refused() {
    let mock = Mock::serve("models/counter");
    mock.state().config.scheduling_choice = None;
    assert_says(&refusal::<Counter>(on([&mock])).await, &["keeps no state"]);
}

/// Triton's Python backend cannot read an id of text, so this one is checked on the mock.
#[tokio::test]
async fn a_model_that_wants_text_gets_the_ids_digits() {
    #[derive(SonicModel)]
    #[sonic(config = "models/counter", sequence = "STRING")]
    struct ByText;

    let mock = Mock::serve("models/counter");
    let client = Client::new(on([&mock])).unwrap();
    let mut sequence = client.model::<ByText>().await.unwrap().sequence();
    let mut inputs = sequence.inputs();
    inputs.push();
    sequence.step(inputs).await.unwrap();
    let sent = mock.state().requests[0].parameters["sequence_id"].clone();
    let digits = ParameterChoice::StringParam(sequence.id().to_string());
    assert_eq!(sent.parameter_choice, Some(digits));
}
