//! A name stands for as many servers as it has addresses, now and later.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use sonic_runtime::{Client, Settings};
use sonic_tests::{Act, Log, Mock};
use tonic::Status;

use crate::support::{Echo, assert_echoes, assert_says, connect, echoes, ms, on, refusal, until};

/// The addresses of `fleet.test`. With none, a lookup fails.
#[derive(Clone, Default)]
struct Name {
    addresses: Arc<Mutex<Vec<SocketAddr>>>,
    lookups: Arc<AtomicUsize>,
}

impl Name {
    fn point_to<'a>(&self, mocks: impl IntoIterator<Item = &'a Mock>) {
        *self.addresses.lock() = mocks.into_iter().map(Mock::address).collect();
    }

    fn settings(&self) -> Settings {
        let name = self.clone();
        on([]).server("fleet.test:9").resolver(move |host, port| {
            assert_eq!((host, port), ("fleet.test", 9));
            name.lookups.fetch_add(1, Ordering::SeqCst);
            let addresses = Some(name.addresses.lock().clone()).filter(|found| !found.is_empty());
            addresses.ok_or_else(|| io::Error::other("no such name"))
        })
    }
}

#[tokio::test]
async fn each_address_is_a_server_with_its_own_limit_and_its_own_health() {
    let log = Log::capture();
    let (name, mut mocks) = (Name::default(), echoes::<3>());
    name.point_to(&mocks);
    for mock in &mocks {
        mock.always(Act::Delay(ms(30)));
    }
    let (_, echo) = connect(Echo, name.settings().max_in_flight(2).hedging(false)).await;
    until(async || {
        assert_echoes(&echo, 0..30).await;
        mocks.iter().all(|mock| mock.state().most_in_flight == 2)
    })
    .await;
    assert_eq!(mocks[0].state().uri.authority().unwrap(), "fleet.test:9");

    mocks[1].kill();
    let label = format!("fleet.test:9 at {}", mocks[1].address());
    until(async || echo.process(&1).await.is_ok() && log.warnings(&label) > 0).await;
}

#[tokio::test]
async fn servers_join_and_leave_as_the_name_changes_and_a_failed_lookup_changes_nothing() {
    let (name, [old, new]) = (Name::default(), echoes());
    name.point_to([&old]);
    let (_, echo) = connect(Echo, name.settings().resolve_interval(ms(20))).await;
    name.point_to([&old, &new]);
    until(async || echo.process(&1).await.is_ok() && new.calls("ModelInfer") > 0).await;

    name.point_to([&new]);
    until(async || {
        let before = old.calls("ModelInfer");
        assert_echoes(&echo, 0..200).await;
        old.calls("ModelInfer") == before
    })
    .await;

    name.point_to([]);
    let before = old.calls("ModelInfer");
    name.lookups.store(0, Ordering::SeqCst);
    until(async || {
        assert_echoes(&echo, 0..20).await;
        name.lookups.load(Ordering::SeqCst) >= 5
    })
    .await;
    assert_eq!(old.calls("ModelInfer"), before);
}

#[tokio::test]
async fn a_server_that_has_moved_is_followed_without_asking_for_admission_again() {
    let (name, [mut old, new]) = (Name::default(), echoes());
    name.point_to([&old]);
    let (_, echo) = connect(Echo, name.settings().resolve_interval(ms(0))).await;
    new.state()
        .refusals
        .insert("RepositoryIndex", Status::cancelled(""));
    name.point_to([&new]);
    old.kill();
    assert_echoes(&echo, 0..20).await;
}

#[tokio::test]
async fn a_name_with_no_address_is_waited_for_and_named_in_the_error() {
    let (name, [mock]) = (Name::default(), echoes());
    let error = refusal::<Echo>(name.settings().allowed_tries(2)).await;
    assert_says(&error, &["cannot look up `fleet.test`: no such name"]);

    let client = Client::new(name.settings()).unwrap();
    let (echo, ()) = tokio::join!(client.connect(Echo), async {
        until(async || client.stats().retries > 2).await;
        name.point_to([&mock]);
    });
    assert_echoes(&echo.unwrap(), 0..1).await;
}
