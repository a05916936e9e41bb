//! An event is rejected only on evidence, and a server's failure is never the event's.

use std::collections::HashSet;

use sonic_proto::inference::ModelInferRequest;
use sonic_runtime::{CallOptions, Cause, Client, Mode, Model, Protocol, Result, Settings};
use sonic_tests::{Act, Log, Mock, Page};
use tonic::Status;

use crate::clock::{LIMIT, skipping_stalls};
use crate::support::{
    Echo, Ragged, assert_echoes, assert_says, call_error, connect, echoes, echoes_in, events_in,
    ms, on, over_both_protocols, raise, rejected, shapes, warm_up,
};

over_both_protocols! {
    two_broken_servers_cost_no_event_and_each_gets_one_warning,
    when_the_only_server_is_broken_no_event_is_blamed,
    a_poisoned_event_is_rejected_alone_and_no_server_is_ejected_for_it,
    a_bad_event_costs_33_requests_on_each_server_whatever_the_status,
    too_few_tries_blame_nobody_and_controls_are_no_tries,
    zeros_that_the_model_refuses_convict_nobody_until_a_good_event_has_passed,
    a_control_has_the_events_shapes_and_headers_and_good_values,
    a_response_cache_cannot_vouch_for_a_broken_model,
    a_shape_is_the_events_fault_only_if_a_larger_one_works,
    a_request_is_split_if_smaller_ones_work_and_so_is_the_next,
    the_number_of_entries_is_never_the_events_fault,
    a_network_that_takes_one_length_gets_no_shorter_event_rejected,
    a_model_that_has_changed_its_shape_is_a_mismatch,
    a_server_that_fails_at_random_gets_only_the_poisoned_events_rejected,
    a_balancer_with_broken_servers_behind_it_gets_no_event_rejected,
    before_the_first_answer_a_broken_server_does_not_shut_out_one_that_has_recovered,
    a_server_that_calls_every_event_invalid_gets_none_rejected,
    a_limit_on_the_way_is_never_the_events_fault,
    a_request_past_a_limit_is_split_and_the_limit_is_remembered,
}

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

async fn two_broken_servers_cost_no_event_and_each_gets_one_warning(protocol: Protocol) {
    let log = Log::capture();
    let mocks = echoes_in::<3>(protocol);
    let (client, echo) = connect(Echo, on(&mocks).hedging(false)).await;
    warm_up(&client, &echo, 3).await;
    mocks[..2].iter().for_each(|mock| mock.always(raise()));
    let warnings = |mock: &Mock| log.warnings(&format!("{} for now", mock.address()));
    while mocks[..2].iter().any(|mock| warnings(mock) == 0) {
        assert_echoes(&echo, 0..200).await;
    }
    assert_echoes(&echo, 0..1000).await;
    assert_eq!(mocks.each_ref().map(warnings), [1, 1, 0]);
}

async fn when_the_only_server_is_broken_no_event_is_blamed(protocol: Protocol) {
    for (worked_before, allowed_tries) in [
        (false, None),
        (true, None),
        (false, Some(0)),
        (true, Some(3)),
    ] {
        let [mock] = echoes_in(protocol);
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

async fn a_poisoned_event_is_rejected_alone_and_no_server_is_ejected_for_it(protocol: Protocol) {
    let mocks = echoes_in::<4>(protocol);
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
        assert_eq!(log.warnings("Failed to process"), 0, "{}", log.text());
    }
}

async fn a_bad_event_costs_33_requests_on_each_server_whatever_the_status(protocol: Protocol) {
    for status in [
        Status::internal("it raised"),
        Status::invalid_argument("no"),
    ] {
        let mocks = echoes_in::<2>(protocol);
        let (client, echo) = connect(Echo, on(&mocks).hedging(false).ejection(false)).await;
        warm_up(&client, &echo, 2).await;
        for mock in &mocks {
            let refusal = Act::Fail(status.clone());
            mock.script(move |request| {
                let is_bad = events_in(request).any(|event| event == 77);
                if is_bad { refusal.clone() } else { Act::Echo }
            });
            mock.state().requests.clear();
        }
        let error = echo.process(&77).await.unwrap_err();
        assert!(error.is_event_specific(), "{error}");
        assert_says(
            &error,
            &[status.message(), "the same", "controls were answered"],
        );
        // A second server lets the client send a probe too.
        let requests = mocks.each_ref().map(|mock| mock.state().requests.len());
        assert!(
            requests.iter().all(|count| (33..=34).contains(count)),
            "{requests:?}"
        );
    }
}

async fn too_few_tries_blame_nobody_and_controls_are_no_tries(protocol: Protocol) {
    for (allowed_tries, is_blamed) in [(0, false), (2, false), (33, true)] {
        let [mock] = echoes_in(protocol);
        poison(&mock, |event| event == 13);
        let (_, echo) = connect(Echo, on([&mock]).allowed_tries(allowed_tries)).await;
        assert_echoes(&echo, 1..2).await;
        let error = echo.process(&13).await.unwrap_err();
        assert_eq!(error.is_event_specific(), is_blamed, "{error}");
        if !is_blamed {
            assert_eq!(times_sent(&mock, 13), allowed_tries.max(1) as usize);
            assert_says(&error, &["`allowed_tries`"]);
        }
    }
}

async fn zeros_that_the_model_refuses_convict_nobody_until_a_good_event_has_passed(
    protocol: Protocol,
) {
    let [mock] = echoes_in(protocol);
    poison(&mock, |event| event <= 0);
    let (_, echo) = connect(Echo, on([&mock]).retry_window(ms(200))).await;
    assert!(!echo.process(&-1).await.unwrap_err().is_event_specific());
    assert_echoes(&echo, 1..2).await;
    assert!(echo.process(&-1).await.unwrap_err().is_event_specific());
}

async fn ragged(settings: Settings) -> Model<Ragged> {
    Client::new(settings).unwrap().model().await.unwrap()
}

/// Sends so many entries of `columns` ones each.
async fn ask(model: &Model<Ragged>, entries: usize, columns: usize) -> Result<()> {
    let mut inputs = model.inputs();
    (0..entries).for_each(|_| inputs.push_columns(columns, 1));
    assert_eq!(model.infer(inputs).await?.y().len(), entries);
    Ok(())
}

/// Has `mock` refuse by the number of entries and of columns.
fn refuse_shapes(mock: &Mock, refusal: Status, is_refused: fn(i64, i64) -> bool) {
    mock.script(move |request| match request.inputs[0].shape[..] {
        [entries, _, columns] if is_refused(entries, columns) => Act::Fail(refusal.clone()),
        _ => Act::Echo,
    });
}

async fn a_control_has_the_events_shapes_and_headers_and_good_values(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/ragged");
    let is_bad = |request: &ModelInferRequest| request.raw_input_contents[0].contains(&13);
    mock.script(move |request| if is_bad(request) { raise() } else { Act::Echo });
    let model = ragged(on([&mock])).await;
    let mut good = model.inputs();
    let entry = good.push();
    entry.x.set_flat([2], &[1, 2, 3, 4]).unwrap();
    entry.text.set([1], &["ok"]).unwrap();
    model.infer(good).await.unwrap();

    let mut bad = model.inputs();
    let entry = bad.push();
    entry.x.set_flat([3], &[13; 6]).unwrap();
    entry.text.set([2], &["a", &"b".repeat(300)]).unwrap();
    let routed = model.with(CallOptions::new().header("x-pod", "7"));
    assert!(routed.infer(bad).await.unwrap_err().is_event_specific());

    let state = mock.state();
    let control = state.requests[1..].iter().find(|own| !is_bad(own)).unwrap();
    assert_eq!(control.inputs, state.requests[1].inputs);
    let numbers = [1_i32, 2, 1, 3, 4, 3].map(i32::to_le_bytes).concat();
    let text = [b"\x02\0\0\0ok\x2c\x01\0\0ok".as_slice(), &[b' '; 298]].concat();
    assert_eq!(control.raw_input_contents, [numbers, text]);
    assert_eq!(state.headers["x-pod"], "7");
}

/// From now on `mock` answers only what it has answered before.
fn break_behind_a_cache(mock: &Mock) {
    let requests = mock.state().requests.clone();
    let cached: HashSet<_> = requests
        .into_iter()
        .map(|own| own.raw_input_contents)
        .collect();
    mock.script(move |request| {
        if cached.contains(&request.raw_input_contents) {
            Act::Echo
        } else {
            raise()
        }
    });
}

async fn a_response_cache_cannot_vouch_for_a_broken_model(protocol: Protocol) {
    let [mock] = echoes_in(protocol);
    let (_, echo) = connect(Echo, on([&mock]).retry_window(ms(100))).await;
    assert_echoes(&echo, 0..5).await;
    break_behind_a_cache(&mock);
    assert_eq!(
        call_error(echo.process(&7).await.unwrap_err()).cause(),
        Cause::ModelFailed
    );

    // These requests have no floats, and the second kind has nothing that could be varied.
    for values in [[1, 2, 3, 4, 5, 6], [1; 6]] {
        let mock = Mock::speaking(protocol, "models/ragged");
        mock.state()
            .config
            .response_cache
            .get_or_insert_default()
            .enable = true;
        let model = ragged(on([&mock]).retry_window(ms(100))).await;
        let send = async |values: [i32; 6]| {
            let mut inputs = model.inputs();
            let entry = inputs.push();
            entry.x.set_flat([3], &values).unwrap();
            entry.text.set([0], &[""; 0]).unwrap();
            model.infer(inputs).await
        };
        send(values).await.unwrap();
        break_behind_a_cache(&mock);
        assert_eq!(
            call_error(send([9; 6]).await.unwrap_err()).cause(),
            Cause::ModelFailed
        );
    }
}

async fn a_shape_is_the_events_fault_only_if_a_larger_one_works(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/ragged");
    refuse_shapes(&mock, Status::internal("no"), |_, columns| {
        !(1..=20).contains(&columns)
    });
    for reject_oversized in [false, true] {
        let settings = on([&mock]).retry_window(ms(100));
        let model = ragged(settings.reject_oversized(reject_oversized)).await;
        ask(&model, 1, 3).await.unwrap();
        for entries in [1, 4] {
            assert!(
                ask(&model, entries, 0)
                    .await
                    .unwrap_err()
                    .is_event_specific()
            );
            let error = ask(&model, entries, 21).await.unwrap_err();
            assert_eq!(error.is_event_specific(), reject_oversized, "{error}");
            assert_eq!(
                error.to_string().contains("`reject_oversized"),
                !reject_oversized
            );
        }
    }
}

async fn a_request_is_split_if_smaller_ones_work_and_so_is_the_next(protocol: Protocol) {
    for refusal in [
        Status::internal("std::bad_alloc"),
        // HTTP has no status for a lack of memory.
        match protocol {
            Protocol::Grpc => Status::resource_exhausted("OOM"),
            _ => Status::internal("OOM"),
        },
    ] {
        let (log, mock) = (Log::capture(), Mock::speaking(protocol, "models/ragged"));
        refuse_shapes(&mock, refusal, |entries, _| entries > 2);
        let model = ragged(on([&mock])).await;
        for _ in 0..2 {
            mock.state().requests.clear();
            ask(&model, 8, 3).await.unwrap();
        }
        assert_eq!(shapes(&mock), [[2, 2, 3]; 4]);
        assert_eq!(log.warnings("split for a while"), 1);
    }
}

async fn the_number_of_entries_is_never_the_events_fault(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/ragged");
    refuse_shapes(
        &mock,
        Status::invalid_argument("traced at 2"),
        |entries, _| entries != 2,
    );
    let model = ragged(on([&mock]).retry_window(ms(100))).await;
    ask(&model, 2, 3).await.unwrap();
    for entries in [1, 3] {
        assert!(
            !ask(&model, entries, 2)
                .await
                .unwrap_err()
                .is_event_specific()
        );
    }
}

async fn a_network_that_takes_one_length_gets_no_shorter_event_rejected(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/ragged");
    let model = ragged(on([&mock]).retry_window(ms(100))).await;
    ask(&model, 1, 9).await.unwrap();
    let refusal = Status::invalid_argument("no");
    refuse_shapes(&mock, refusal.clone(), |_, columns| columns != 9);
    assert!(!ask(&model, 1, 2).await.unwrap_err().is_event_specific());
    refuse_shapes(&mock, refusal, |_, columns| columns < 3);
    assert!(ask(&model, 1, 2).await.unwrap_err().is_event_specific());
}

#[tokio::test]
async fn a_refusal_that_asks_for_no_wait_is_judged_like_any_other() {
    let [mock] = echoes();
    let refusal = vec![("grpc-status", "13"), ("grpc-retry-pushback-ms", "0")];
    mock.script(move |request| match events_in(request).next() {
        Some(7) => Act::Page(Page(200, refusal.clone())),
        _ => Act::Echo,
    });
    let (_, echo) = connect(Echo, on([&mock])).await;
    assert_eq!(rejected(&echo, 1..10).await, [7]);
}

async fn a_model_that_has_changed_its_shape_is_a_mismatch(protocol: Protocol) {
    let mock = Mock::speaking(protocol, "models/ragged");
    let model = ragged(on([&mock])).await;
    ask(&model, 1, 5).await.unwrap();
    // The shape that has worked still does, and is larger than the event's.
    mock.state().config.input[0].dims = vec![2, 5];
    refuse_shapes(
        &mock,
        Status::invalid_argument("unexpected shape"),
        |_, columns| columns != 5,
    );
    assert_eq!(
        call_error(ask(&model, 1, 3).await.unwrap_err()).cause(),
        Cause::Mismatch
    );
}

async fn a_server_that_fails_at_random_gets_only_the_poisoned_events_rejected(protocol: Protocol) {
    for percent in [10, 50] {
        let [mock] = echoes_in(protocol);
        let mut random = fastrand::Rng::with_seed(percent.into());
        mock.script(move |request| {
            let fails = random.u8(..100) < percent || events_in(request).any(|event| event == 150);
            if fails { raise() } else { Act::Echo }
        });
        let (_, echo) = connect(Echo, on([&mock]).max_backoff(ms(1))).await;
        assert_eq!(rejected(&echo, 0..300).await, [150]);
    }
}

async fn a_balancer_with_broken_servers_behind_it_gets_no_event_rejected(protocol: Protocol) {
    // The order of probes and retries differs from run to run.
    for broken in (1..=4).cycle().take(40) {
        let [balancer, pods @ ..] = echoes_in::<6>(protocol);
        balancer.balance(&pods[..=broken]);
        pods[..broken].iter().for_each(|pod| pod.always(raise()));
        let (_, echo) = connect(Echo, on([&balancer]).mode(Mode::Sync).max_backoff(ms(1))).await;
        assert_echoes(&echo, 0..20).await;
    }
}

async fn before_the_first_answer_a_broken_server_does_not_shut_out_one_that_has_recovered(
    protocol: Protocol,
) {
    let [broken, recovering] = echoes_in(protocol);
    broken.always(raise());
    recovering.next([Act::Fail(Status::unavailable("starting"))]);
    let (_, echo) = connect(Echo, on([&broken, &recovering])).await;
    assert_echoes(&echo, 1..2).await;
}

async fn a_server_that_calls_every_event_invalid_gets_none_rejected(protocol: Protocol) {
    let mocks = echoes_in::<2>(protocol);
    mocks[0].always(Act::Fail(Status::invalid_argument("unexpected shape")));
    poison(&mocks[1], |event| event == 150);
    let (_, echo) = connect(Echo, on(&mocks)).await;
    assert_eq!(rejected(&echo, 1..300).await, [150]);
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

async fn a_limit_on_the_way_is_never_the_events_fault(protocol: Protocol) {
    let others = [
        Act::Page(Page(400, Vec::new())),
        Act::Page(Page(500, vec![("grpc-status", "13")])),
        Act::Page(Page(400, vec![("grpc-status", "3")])),
        Act::Fail(Status::resource_exhausted("out of memory")),
        Act::Reset(2),
        Act::Stall,
    ];
    for act in size_limits().into_iter().chain(others) {
        let [mock] = echoes_in(protocol);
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

async fn a_request_past_a_limit_is_split_and_the_limit_is_remembered(protocol: Protocol) {
    for refusal in size_limits() {
        let log = Log::capture();
        let [mock] = echoes_in(protocol);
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
