//! Regions: when they are used, reused, retired and cleaned up.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::process::{Command, Stdio};
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use sonic_runtime::{Cause, Client};
use sonic_tests::{Act, Log, Mock};
use tonic::Status;

use crate::support::{Wide, call_error, connect, ms, on, until};

const REGISTER: &str = "SystemSharedMemoryRegister";

fn regions(mock: &Mock) -> Vec<String> {
    mock.state().regions.keys().cloned().collect()
}

fn is_mapped(region: &str) -> bool {
    fs::read_to_string("/proc/self/maps")
        .unwrap()
        .contains(region)
}

fn sent_inline(mock: &Mock) -> Vec<bool> {
    mock.state()
        .requests
        .iter()
        .map(|request| !request.raw_input_contents.is_empty())
        .collect()
}

#[tokio::test]
async fn one_private_nameless_region_serves_request_after_request_until_closing() {
    let mock = Mock::serve("models/wide");
    let (client, wide) = connect(Wide, on([&mock])).await;
    for value in 0..3 {
        assert!(wide.process(&(2, value)).await.unwrap());
    }
    assert_eq!(
        (mock.calls(REGISTER), sent_inline(&mock)),
        (1, vec![false; 3])
    );
    let file = mock
        .state()
        .regions
        .values()
        .next()
        .unwrap()
        .metadata()
        .unwrap();
    assert_eq!((file.mode() & 0o777, file.nlink()), (0o600, 0));

    client.close().await;
    assert_eq!(regions(&mock), [""; 0]);
}

#[tokio::test]
async fn the_setting_turns_it_off() {
    let mock = Mock::serve("models/wide");
    let (_, wide) = connect(Wide, on([&mock]).use_shared_memory(false)).await;
    assert!(wide.process(&(2, 1)).await.unwrap());
    assert_eq!((mock.calls(REGISTER), sent_inline(&mock)), (0, vec![true]));
}

#[test]
fn dropping_the_last_handle_unregisters_in_the_background() {
    let mock = Mock::serve("models/wide");
    let wide = Client::new(on([&mock]))
        .unwrap()
        .connect_blocking(Wide)
        .unwrap();
    assert!(wide.process_blocking(&(1, 1)).unwrap());
    assert_eq!(regions(&mock).len(), 1);
    drop(wide);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(until(async || regions(&mock).is_empty()));
}

#[tokio::test]
async fn a_refusal_is_reported_once_and_tensors_go_inline() {
    for status in [
        Status::unimplemented("Client shared memory is disabled"),
        Status::internal("Unable to open shared memory region"),
    ] {
        let log = Log::capture();
        let mock = Mock::serve("models/wide");
        mock.state().refusals.insert(REGISTER, status.clone());
        let (_, wide) = connect(Wide, on([&mock]).allowed_tries(1)).await;
        for value in 0..3 {
            assert!(wide.process(&(1, value)).await.unwrap());
        }
        assert_eq!(
            (mock.calls(REGISTER), sent_inline(&mock)),
            (1, vec![true; 3])
        );
        assert_eq!(log.warnings(status.message()), 1);
    }
}

#[tokio::test]
async fn regions_that_the_server_forgot_are_registered_anew() {
    let mut mock = Mock::serve("models/wide");
    let (_, wide) = connect(Wide, on([&mock])).await;
    assert!(wide.process(&(1, 1)).await.unwrap());
    mock.state().regions.clear();
    assert!(wide.process(&(1, 2)).await.unwrap() && wide.process(&(1, 3)).await.unwrap());
    mock.restart();
    assert!(wide.process(&(1, 4)).await.unwrap());
    assert_eq!(sent_inline(&mock), [false, false, true, false, false]);
}

#[tokio::test]
async fn behind_a_balancer_it_is_given_up_and_nothing_stays_registered() {
    for (pods, at_once, events) in [
        (2, 1, 1),
        (2, 1, 20),
        (3, 1, 20),
        (2, 16, 100),
        (5, 16, 100),
    ] {
        let log = Log::capture();
        let pods: Vec<_> = (0..pods).map(|_| Mock::serve("models/wide")).collect();
        let balancer = Mock::serve("models/wide");
        balancer.balance(&pods);
        let settings = on([&balancer]).allowed_tries(1).max_in_flight(at_once);
        let (client, wide) = connect(Wide, settings).await;
        let products = wide.stream(stream::iter((0..events).map(|value| (1, value))));
        assert!(products.all(async |product| product.unwrap()).await);
        client.close().await;

        assert_eq!(log.warnings("balancer"), 1, "{}", log.text());
        assert!(balancer.calls(REGISTER) <= 3 * at_once);
        assert!(pods.iter().all(|pod| regions(pod).is_empty()));
    }
}

#[tokio::test]
async fn a_late_write_to_an_abandoned_region_cannot_alter_a_later_event() {
    for by_timeout in [true, false] {
        let mock = Mock::serve("models/wide");
        mock.always(Act::Stall);
        let timeout = if by_timeout { ms(2000) } else { ms(0) };
        let (_, wide) = connect(Wide, on([&mock]).timeout(timeout).allowed_tries(1)).await;
        tokio::select! {
            result = wide.process(&(1, 1)) => assert_eq!(call_error(result.unwrap_err()).cause(), Cause::TimedOut),
            () = until(async || !by_timeout && !sent_inline(&mock).is_empty()) => {}
        }
        let (name, abandoned) = mock.state().regions.clone().pop_first().unwrap();
        assert!(!is_mapped(&name));

        mock.always(Act::tamper(move |_| {
            abandoned.write_all_at(&vec![0xff; 65_536], 0).unwrap();
        }));
        assert!(wide.process(&(1, 2)).await.unwrap());
        assert_eq!(sent_inline(&mock), [false, false]);
        assert!(!regions(&mock).contains(&name));
    }
}

#[tokio::test]
async fn losing_the_server_reports_the_inference_error_and_frees_the_regions() {
    let mut mock = Mock::serve("models/wide");
    let (client, wide) = connect(Wide, on([&mock]).allowed_tries(2)).await;
    let (first, second) = tokio::join!(wide.process(&(1, 1)), wide.process(&(1, 2)));
    assert!(first.unwrap() && second.unwrap());
    let names = regions(&mock);
    assert!(names.len() == 2 && names.iter().all(|name| is_mapped(name)));

    mock.kill();
    assert_eq!(
        call_error(wide.process(&(1, 3)).await.unwrap_err()).cause(),
        Cause::Unreachable
    );
    drop((client, wide));
    until(async || !names.iter().any(|name| is_mapped(name))).await;
}

#[tokio::test]
async fn sigkill_leaves_no_file_and_the_next_client_frees_the_servers_memory() {
    const SERVER: &str = "SONIC_TEST_VICTIM_OF";
    if let Ok(address) = std::env::var(SERVER) {
        let (_, wide) = connect(Wide, on([]).server(address).allowed_tries(1)).await;
        return drop(wide.process(&(1, 1)).await);
    }
    let mock = Mock::serve("models/wide");
    mock.next([Act::Stall]);
    let mut victim = Command::new(std::env::current_exe().unwrap());
    victim
        .arg("sigkill_leaves_no_file")
        .env(SERVER, mock.address().to_string())
        .stdout(Stdio::null());
    let mut victim = victim.spawn().unwrap();
    until(async || mock.calls("ModelInfer") == 1).await;
    victim.kill().unwrap();
    victim.wait().unwrap();
    let (orphan, file) = mock.state().regions.clone().pop_first().unwrap();
    assert_eq!(file.metadata().unwrap().nlink(), 0);

    // As if the kill had come while the region was being registered.
    let stray = format!("/dev/shm/{orphan}0");
    fs::write(&stray, "").unwrap();
    mock.state()
        .regions
        .insert("someone-elses".to_owned(), Arc::clone(&file));
    let (client, wide) = connect(Wide, on([&mock])).await;
    assert!(wide.process(&(1, 2)).await.unwrap());
    client.close().await;
    assert_eq!(regions(&mock), ["someone-elses"]);
    assert!(!fs::exists(stray).unwrap());
}
