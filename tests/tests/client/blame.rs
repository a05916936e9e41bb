//! An event is rejected only on evidence, and a server's failure is never the event's.

use sonic_runtime::{Cause, Client, Mode};
use sonic_tests::{Act, Log, Mock, Page};
use tonic::Status;

use crate::clock::{LIMIT, skipping_stalls};
use crate::support::{
    Echo, Ragged, assert_echoes, assert_says, call_error, connect, echoes, events_in, ms, on,
    raise, rejected, shapes, warm_up,
};

fn poison(mock: &Mock, is_poisoned: fn(i64) -> bool) {
    mock.script(move |request| {
        if events_in(request).any(is_poisoned) {
            raise()
        } else {
            Act::Echo
        }
    });
}

fn times_sent(mock: &Mock, event: i64) -> usize {
    let state = mock.state();
    let events = state.requests.iter().flat_map(events_in);
    events.filter(|&sent| sent == event).count()
}

#[tokio::test]
async fn two_broken_servers_cost_no_event_and_each_gets_one_warning() {
    let log = Log::capture();
    let mocks = echoes::<3>();
    let (client, echo) = connect(Echo, on(&mocks).hedging(false)).await;
    warm_up(&client, &echo, 3).await;
    mocks[..2].iter().for_each(|mock| mock.always(raise()));
    let warnings = |mock: &Mock| log.warnings(&format!("{} for now: INTERNAL", mock.address()));
    while mocks[..2].iter().any(|mock| warnings(mock) == 0) {
        assert_echoes(&echo, 0..200).await;
    }
    assert_echoes(&echo, 0..1000).await;
    assert_eq!(mocks.each_ref().map(warnings), [1, 1, 0]);
}

#[tokio::test]
async fn when_the_only_server_is_broken_no_event_is_blamed() {
    for (worked_before, allowed_tries) in [
        (false, None),
        (true, None),
        (false, Some(0)),
        (true, Some(3)),
    ] {
        let [mock] = echoes();
        let mut settings = on([&mock]).retry_window(ms(300));
        if let Some(tries) = allowed_tries {
            settings = settings.allowed_tries(tries);
        }
        let (_, echo) = connect(Echo, settings).await;
        assert_echoes(&echo, 0..worked_before.into()).await;
        mock.always(raise());
        let error = echo.process(&7).await.unwrap_err();
        assert!(!error.is_event_specific(), "{error}");
        assert_eq!(call_error(error).cause(), Cause::ModelFailed);
        if let Some(tries) = allowed_tries {
            assert_eq!(times_sent(&mock, 7), tries.max(1) as usize);
        }
    }
}

#[tokio::test]
async fn a_poisoned_event_is_rejected_alone_and_no_server_is_ejected_for_it() {
    let mocks = echoes::<4>();
    for (servers, mode) in [
        (1, Mode::Sync),
        (1, Mode::Async),
        (2, Mode::Async),
        (4, Mode::Sync),
    ] {
        let log = Log::capture();
        // The first event, one among good ones, and a run of them.
        let is_poisoned = |event| matches!(event, 1 | 20 | 50..60);
        for mock in &mocks {
            poison(mock, is_poisoned);
        }
        let (_, echo) = connect(Echo, on(&mocks[..servers]).mode(mode).hedging(false)).await;
        let expected: Vec<_> = (1..100).filter(|&event| is_poisoned(event)).collect();
        assert_eq!(rejected(&echo, 1..100).await, expected);
        assert_eq!(log.warnings("INTERNAL"), 0, "{}", log.text());
    }
}

#[tokio::test]
async fn a_poisoned_event_is_sent_four_times_or_as_often_as_allowed_tries_says() {
    for (allowed_tries, expected) in [(None, 4), (Some(0), 1), (Some(2), 2), (Some(9), 4)] {
        let [mock] = echoes();
        poison(&mock, |event| event == 13);
        let settings = allowed_tries
            .into_iter()
            .fold(on([&mock]), sonic_runtime::Settings::allowed_tries);
        let (_, echo) = connect(Echo, settings).await;
        let error = echo.process(&13).await.unwrap_err();
        assert!(error.is_event_specific(), "{error}");
        assert_eq!(times_sent(&mock, 13), expected);
    }
}

#[tokio::test]
async fn zeros_that_the_model_refuses_convict_nobody_until_a_good_event_has_passed() {
    let [mock] = echoes();
    poison(&mock, |event| event <= 0);
    let (_, echo) = connect(Echo, on([&mock]).retry_window(ms(200))).await;
    assert!(!echo.process(&-1).await.unwrap_err().is_event_specific());
    assert_echoes(&echo, 1..2).await;
    assert!(echo.process(&-1).await.unwrap_err().is_event_specific());
}

#[tokio::test]
async fn a_witness_has_the_shapes_of_the_event_even_with_strings_and_optional_inputs() {
    let mock = Mock::serve("models/ragged");
    mock.script(|request| {
        if request.raw_input_contents[0].contains(&13) {
            raise()
        } else {
            Act::Echo
        }
    });
    let model = Client::new(on([&mock]).allowed_tries(1)).unwrap();
    let model = model.model::<Ragged>().await.unwrap();
    let mut inputs = model.inputs();
    for _ in 0..2 {
        let entry = inputs.push();
        entry.x.set_flat([1], &[13, 13]).unwrap();
        entry.text.set([3], &["a", "bc", ""]).unwrap();
    }
    assert!(model.infer(inputs).await.unwrap_err().is_event_specific());
    let requests = &mock.state().requests;
    assert_eq!(requests[1].inputs, requests[0].inputs);
    assert_eq!(requests[1].raw_input_contents, [vec![0; 16], vec![0; 24]]);
}

#[tokio::test]
async fn a_server_that_fails_at_random_gets_only_the_poisoned_events_rejected() {
    for percent in [10, 50] {
        let [mock] = echoes();
        let mut random = fastrand::Rng::with_seed(percent.into());
        mock.script(move |request| {
            let fails = random.u8(..100) < percent || events_in(request).any(|event| event == 150);
            if fails { raise() } else { Act::Echo }
        });
        let (_, echo) = connect(Echo, on([&mock]).max_backoff(ms(1))).await;
        assert_eq!(rejected(&echo, 0..300).await, [150]);
    }
}

#[tokio::test]
async fn a_balancer_with_broken_servers_behind_it_gets_no_event_rejected() {
    // The order of probes and retries differs from run to run.
    for broken in (1..=4).cycle().take(40) {
        let [balancer, pods @ ..] = echoes::<6>();
        balancer.balance(&pods[..=broken]);
        pods[..broken].iter().for_each(|pod| pod.always(raise()));
        let (_, echo) = connect(Echo, on([&balancer]).mode(Mode::Sync).max_backoff(ms(1))).await;
        assert_echoes(&echo, 0..20).await;
    }
}

#[tokio::test]
async fn bad_data_is_sent_once_however_many_servers_there_are() {
    let mocks = echoes::<2>();
    let (client, echo) = connect(Echo, on(&mocks).hedging(false)).await;
    warm_up(&client, &echo, 2).await;
    for mock in &mocks {
        mock.always(Act::Fail(Status::invalid_argument("unexpected shape")));
    }
    assert!(echo.process(&77).await.unwrap_err().is_event_specific());
    assert_eq!(times_sent(&mocks[0], 77) + times_sent(&mocks[1], 77), 1);
}

fn size_limits() -> [Act; 4] {
    [
        Act::Page(Page(413, Vec::new())),
        Act::Fail(Status::resource_exhausted(
            "Received message larger than max (9 vs. 4)",
        )),
        Act::Fail(Status::out_of_range(
            "Error, decoded message length too large",
        )),
        Act::Fail(Status::invalid_argument(
            "inference request batch-size must be <= 2",
        )),
    ]
}

#[tokio::test]
async fn a_limit_on_the_way_is_never_the_events_fault() {
    let others = [
        Act::Page(Page(400, Vec::new())),
        Act::Page(Page(500, vec![("grpc-status", "13")])),
        Act::Page(Page(400, vec![("grpc-status", "3")])),
        Act::Fail(Status::internal("CUDA out of memory")),
        Act::Fail(Status::invalid_argument("unexpected inference input 'x'")),
        Act::Reset(2),
        Act::Stall,
    ];
    for act in size_limits().into_iter().chain(others) {
        let [mock] = echoes();
        let is_a_stall = matches!(act, Act::Stall);
        // Other events pass, as they would if this one were only the largest.
        mock.script(move |request| {
            if events_in(request).any(|event| event == 7) {
                act.clone()
            } else {
                Act::Echo
            }
        });
        let (_, echo) = connect(Echo, on([&mock]).retry_window(ms(50)).timeout(LIMIT)).await;
        assert_echoes(&echo, 0..3).await;
        let stalls = || if is_a_stall { times_sent(&mock, 7) } else { 0 };
        let error = skipping_stalls(stalls, echo.process(&7)).await.unwrap_err();
        assert!(!error.is_event_specific(), "{error}");
    }
}

#[tokio::test]
async fn a_request_past_a_limit_is_split_and_the_limit_is_remembered() {
    for refusal in size_limits() {
        let log = Log::capture();
        let [mock] = echoes();
        mock.script(move |request| match request.inputs[0].shape[0] {
            ..=2 => Act::Echo,
            _ => refusal.clone(),
        });
        let model = Client::new(on([&mock]))
            .unwrap()
            .model::<Echo>()
            .await
            .unwrap();
        for _ in 0..2 {
            mock.state().requests.clear();
            let mut inputs = model.inputs();
            (0..8).for_each(|entry| *inputs.push().n = [entry]);
            let outputs = model.infer(inputs).await.unwrap();
            assert!(outputs.m().as_flattened().iter().copied().eq(0..8));
        }
        assert_eq!(shapes(&mock), [[2, 2]; 4]);
        assert_eq!(log.warnings("turned down"), 1);
        assert_says(&log.text(), &["`max_request_bytes`"]);
    }
}
