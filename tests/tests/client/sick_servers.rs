//! Servers that pass their checks while their model hangs or crawls.
//!
//! No test here measures time. Where a wait would be the fault, it would be a wait for ever.

use std::time::Duration;

use futures_util::future::try_join_all;
use sonic_runtime::{Client, Connected, Mode, Protocol, Settings};
use sonic_tests::{Act, Log, Mock};
use tokio::time::timeout;
use tonic::Status;

use crate::clock::fast_forward;
use crate::support::{
    Echo, Ragged, assert_echoes, assert_says, connect, echoes, echoes_in, events_in, ms, on,
    over_both_protocols, raise, rejected, served, until, warm_up,
};

over_both_protocols! {
    a_hung_server_is_ejected_gets_only_probes_and_returns_when_it_answers_one,
    one_healthy_server_is_found_among_hung_ones_even_one_event_at_a_time,
    a_hung_preferred_server_is_worked_around,
    when_the_last_server_hangs_its_requests_move_to_one_that_has_come_back,
    an_event_that_has_failed_elsewhere_is_not_left_on_a_hung_server,
    a_slow_server_gets_few_requests_unless_balancing_is_off,
    a_hedge_is_a_try_and_can_be_turned_off,
    without_ejection_a_broken_server_stays_in_use_and_still_costs_no_event,
}

fn with_no_deadline(mocks: &[Mock]) -> Settings {
    on(mocks).timeout(Duration::ZERO)
}

async fn finishes(work: impl Future<Output = ()>) {
    timeout(Duration::from_mins(2), work)
        .await
        .expect("it hung");
}

async fn until_warned_of(mock: &Mock, log: &Log, echo: &Connected<Echo>) {
    let address = mock.address().to_string();
    finishes(async {
        while log.warnings(&address) == 0 {
            assert_echoes(echo, 0..200).await;
        }
    })
    .await;
}

async fn a_hung_server_is_ejected_gets_only_probes_and_returns_when_it_answers_one(
    protocol: Protocol,
) {
    for from_the_start in [true, false] {
        let log = Log::capture();
        let mocks = echoes_in::<3>(protocol);
        let hung = &mocks[0];
        let (client, echo) = connect(Echo, with_no_deadline(&mocks)).await;
        if !from_the_start {
            warm_up(&client, &echo, 3).await;
        }
        hung.always(Act::Stall);
        until_warned_of(hung, &log, &echo).await;
        assert_says(&log.text(), &["far slower than the others"]);

        let before = hung.calls("ModelInfer");
        hung.state().requests.clear();
        while hung.calls("ModelInfer") < before + 2 {
            finishes(assert_echoes(&echo, 1000..1200)).await;
        }
        let sent: Vec<_> = hung.state().requests.iter().flat_map(events_in).collect();
        assert!(sent.iter().all(|&event| event < 1000), "{sent:?}");

        hung.always(Act::Echo);
        let before = served(&client, hung);
        until(async || echo.process(&1).await.is_ok() && served(&client, hung) > before).await;
        assert_says(
            &log.text(),
            &[&format!("served by {} again", hung.address())],
        );
    }
}

async fn one_healthy_server_is_found_among_hung_ones_even_one_event_at_a_time(protocol: Protocol) {
    for mode in [Mode::Async, Mode::Sync] {
        let mocks = echoes_in::<3>(protocol);
        mocks[..2].iter().for_each(|mock| mock.always(Act::Stall));
        let (_, echo) = connect(Echo, with_no_deadline(&mocks).mode(mode)).await;
        finishes(assert_echoes(&echo, 0..300)).await;
    }
}

async fn a_hung_preferred_server_is_worked_around(protocol: Protocol) {
    for answered_before in [0, 100] {
        let mocks = echoes_in::<2>(protocol);
        let settings = with_no_deadline(&mocks).preferred_server(mocks[1].address().to_string());
        let (_, echo) = connect(Echo, settings).await;
        assert_echoes(&echo, 0..answered_before).await;
        mocks[1].always(Act::Stall);
        finishes(assert_echoes(&echo, 0..300)).await;
    }
}

async fn when_the_last_server_hangs_its_requests_move_to_one_that_has_come_back(
    protocol: Protocol,
) {
    let log = Log::capture();
    let mut mocks = echoes_in::<2>(protocol);
    let (client, echo) = connect(Echo, with_no_deadline(&mocks)).await;
    warm_up(&client, &echo, 2).await;
    mocks[0].kill();
    until_warned_of(&mocks[0], &log, &echo).await;
    mocks[1].always(Act::Stall);
    tokio::join!(finishes(assert_echoes(&echo, 0..20)), async {
        until(async || mocks[1].state().in_flight >= 20).await;
        mocks[0].restart();
    });
}

async fn an_event_that_has_failed_elsewhere_is_not_left_on_a_hung_server(protocol: Protocol) {
    for poisoned in [false, true] {
        let mocks = echoes_in::<2>(protocol);
        let settings = with_no_deadline(&mocks).preferred_server(mocks[0].address().to_string());
        let (client, echo) = connect(Echo, settings).await;
        // Only a failure sends an event to the second server.
        assert_echoes(&echo, 0..5).await;
        until(async || {
            mocks[0].next([Act::Fail(Status::resource_exhausted(""))]);
            echo.process(&1).await.is_ok() && client.stats().served_by.len() == 2
        })
        .await;
        mocks[1].always(Act::Stall);
        let mut failures = if poisoned { 0..u32::MAX } else { 0..1 };
        mocks[0].script(move |request| {
            let fails = events_in(request).any(|event| event == 7) && failures.next().is_some();
            if fails { raise() } else { Act::Echo }
        });
        let expected = Vec::from_iter(poisoned.then_some(7));
        finishes(async { assert_eq!(rejected(&echo, 7..8).await, expected) }).await;
    }
}

async fn a_slow_server_gets_few_requests_unless_balancing_is_off(protocol: Protocol) {
    for balancing in [true, false] {
        let mocks = echoes_in::<2>(protocol);
        let settings = on(&mocks)
            .balancing(balancing)
            .hedging(false)
            .ejection(false);
        let (client, echo) = connect(Echo, settings.max_in_flight(4)).await;
        mocks[0].always(Act::Delay(ms(300)));
        warm_up(&client, &echo, 2).await;
        let before = served(&client, &mocks[0]);
        let events = if balancing { 400 } else { 40 };
        assert_echoes(&echo, 0..events).await;
        let percent = 100 * (served(&client, &mocks[0]) - before) / events.cast_unsigned();
        assert_eq!(percent < 10, balancing, "{percent}%");
    }
}

#[tokio::test]
async fn equal_servers_share_the_work_and_few_requests_are_hedged() {
    let mocks = echoes::<3>();
    for mock in &mocks {
        mock.always(Act::Delay(ms(100)));
    }
    let (client, echo) = connect(Echo, on(&mocks).max_in_flight(32)).await;
    assert_echoes(&echo, 0..3000).await;
    let stats = client.stats();
    assert!(
        mocks.iter().all(|mock| served(&client, mock) > 200),
        "{stats:?}"
    );
    assert!(stats.hedges < 60, "{stats:?}");
}

#[tokio::test]
async fn a_large_event_is_not_taken_for_a_slow_server() {
    let log = Log::capture();
    let mocks = [(); 2].map(|()| Mock::serve("models/ragged"));
    for mock in &mocks {
        // The small requests behind a large one have to wait for it.
        mock.script(|request| {
            let columns = request.inputs[0].shape[2].cast_unsigned();
            Act::Work(Duration::from_micros(500 * columns))
        });
    }
    let client = Client::new(on(&mocks)).unwrap();
    let model = client.model::<Ragged>().await.unwrap();
    let call = |columns| {
        let mut inputs = model.inputs();
        inputs.push_columns(columns, 0);
        model.infer(inputs)
    };
    until(async || call(2).await.is_ok() && client.stats().served_by.len() == 2).await;
    for columns in [2, 2, 2000, 2, 2000] {
        try_join_all([columns].into_iter().chain([2; 30]).map(call))
            .await
            .unwrap();
    }
    // A busy machine may delay the small rounds. Taking the large for late would hedge a dozen.
    assert!(client.stats().hedges <= 4, "{:?}", client.stats());
    assert_eq!(log.warnings("slower"), 0, "{}", log.text());
}

#[tokio::test]
async fn when_every_server_slows_down_hedges_stay_in_budget_and_none_is_ejected() {
    let log = Log::capture();
    let mocks = echoes::<2>();
    let (client, echo) = connect(Echo, on(&mocks)).await;
    warm_up(&client, &echo, 2).await;
    let (before, warnings) = (client.stats(), log.warnings("slower"));
    for mock in &mocks {
        mock.always(Act::Delay(ms(1500)));
    }
    assert_echoes(&echo, 0..100).await;
    let hedges = client.stats().hedges - before.hedges;
    assert!(hedges <= 2 + 8 + (before.events + 100) / 64, "{hedges}");
    assert_eq!(log.warnings("slower"), warnings, "{}", log.text());
}

async fn a_hedge_is_a_try_and_can_be_turned_off(protocol: Protocol) {
    type Change = fn(Settings) -> Settings;
    let cases: [(Change, usize); 4] = [
        (|settings| settings.allowed_tries(0), 1),
        (|settings| settings.allowed_tries(2), 2),
        (|settings| settings.allowed_tries(3), 3),
        (|settings| settings.hedging(false), 1),
    ];
    for (change, expected) in cases {
        let mocks = echoes_in::<4>(protocol);
        let settings = with_no_deadline(&mocks).connect_timeout(Duration::ZERO);
        let (client, echo) = connect(Echo, change(settings)).await;
        warm_up(&client, &echo, 4).await;
        let before = client.stats().requests;
        for mock in &mocks {
            mock.always(Act::Stall);
        }
        let out = || {
            mocks
                .iter()
                .map(|mock| mock.state().in_flight)
                .sum::<usize>()
        };
        tokio::select! {
            _ = echo.process(&77) => unreachable!(),
            () = async {
                until(async || out() > 0).await;
                fast_forward(Duration::from_mins(10)).await;
                assert_eq!(client.stats().requests - before, expected as u64);
                until(async || out() == expected).await;
            } => {}
        }
        // HTTP cancels nothing.
        until(async || out() == 0 || protocol == Protocol::Http).await;
    }
}

async fn without_ejection_a_broken_server_stays_in_use_and_still_costs_no_event(
    protocol: Protocol,
) {
    let log = Log::capture();
    let mocks = echoes_in::<2>(protocol);
    let (client, echo) = connect(Echo, on(&mocks).ejection(false).balancing(false)).await;
    warm_up(&client, &echo, 2).await;
    mocks[0].always(raise());
    for _ in 0..3 {
        let before = mocks[0].calls("ModelInfer");
        assert_echoes(&echo, 0..100).await;
        assert!(mocks[0].calls("ModelInfer") > before + 10);
    }
    assert_eq!((client.stats().probes, log.warnings("cannot use")), (0, 0));
}
