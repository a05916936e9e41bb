//! Regions: when they are used, reused, retired and cleaned up.

use std::fs;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::process::{Command, Stdio};
use std::sync::Arc;

use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use sonic_runtime::{Cause, Client, Model};
use sonic_tests::{Act, Log, Mock};
use tonic::Status;

use crate::clock::{LIMIT, skipping_stalls};
use crate::support::{Wide, WideOutputs, call_error, connect, ms, on, until};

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
async fn a_private_nameless_region_for_each_tensor_serves_until_closing() {
    let mock = Mock::serve("models/wide");
    let (client, wide) = connect(Wide, on([&mock])).await;
    for value in 0..3 {
        assert!(wide.process(&(2, value)).await.unwrap());
    }
    assert_eq!(
        (mock.calls(REGISTER), sent_inline(&mock)),
        (2, vec![false; 3])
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

/// Whether `values` lie in a region, going by the kernel's list of this process's mappings.
fn lie_in_a_region<T>(values: &[T]) -> bool {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let mut regions = maps.lines().filter(|line| line.contains("/dev/shm/sonic-"));
    regions.any(|line| {
        let (start, end) = line.split_once(' ').unwrap().0.split_once('-').unwrap();
        let [start, end] = [start, end].map(|hex| usize::from_str_radix(hex, 16).unwrap());
        (start..end).contains(&values.as_ptr().addr())
    })
}

/// Sends entries of 1, 2 and so on, and tells whether they were filled in a region.
async fn send(model: &Model<Wide>, entries: u32) -> (bool, WideOutputs) {
    let (mut inputs, mut in_place) = (model.inputs(), false);
    for value in 1..=entries {
        let entry = inputs.push();
        assert!(entry.x.iter().all(|&left_over| left_over == 0));
        entry.x.fill(value);
        in_place = lie_in_a_region(entry.x);
    }
    let outputs = model.infer(inputs).await.unwrap();
    assert!((outputs.y().iter().zip(1..)).all(|(entry, value)| entry[..] == vec![value; 8192]));
    (in_place, outputs)
}

#[tokio::test]
async fn once_warm_inputs_are_filled_and_outputs_read_in_place_unless_the_batch_grows() {
    let mock = Mock::serve("models/wide");
    let model = Client::new(on([&mock])).unwrap().model().await.unwrap();
    for (entries, expected) in [(1, false), (1, true), (3, false), (3, true), (2, true)] {
        let (in_place, outputs) = send(&model, entries).await;
        assert_eq!((in_place, lie_in_a_region(outputs.y())), (expected, true));
    }
    assert_eq!(regions(&mock).len(), 2);
}

#[tokio::test]
async fn inputs_in_one_servers_region_are_retried_on_another_and_that_region_is_spent() {
    let [first, second] = [(); 2].map(|()| Mock::serve("models/wide"));
    let settings = on([&first, &second]).preferred_server(first.address().to_string());
    let model = Client::new(settings).unwrap().model().await.unwrap();
    send(&model, 1).await;
    let abandoned = regions(&first);

    first.always(Act::Fail(Status::unavailable("it may have run")));
    assert!(send(&model, 1).await.0);
    assert!(sent_inline(&second).iter().all(|inline| !inline));
    until(async || !abandoned.iter().any(|name| is_mapped(name))).await;
}

#[tokio::test]
async fn outputs_that_are_kept_hold_a_bounded_number_of_regions_and_outlive_the_client() {
    let mock = Mock::serve("models/wide");
    let client = Client::new(on([&mock])).unwrap();
    let model = client.model::<Wide>().await.unwrap();
    let mut kept = Vec::new();
    for value in 0..700 {
        let mut inputs = model.inputs();
        inputs.push().x.fill(value);
        kept.push(model.infer(inputs).await.unwrap());
    }
    assert_eq!(regions(&mock).len(), 513);
    client.close().await;
    assert_eq!(regions(&mock), [""; 0]);
    assert!((kept.iter().zip(0..)).all(|(outputs, value)| outputs.y()[0][..] == vec![value; 8192]));
}

#[tokio::test]
async fn a_server_that_never_lets_go_of_regions_gets_no_more_than_the_limit() {
    let mock = Mock::serve("models/wide");
    let in_use =
        Status::internal("Cannot unregister shared memory region, it is currently in use.");
    mock.state()
        .refusals
        .insert("SystemSharedMemoryUnregister", in_use);
    mock.always(Act::Fail(Status::invalid_argument(
        "it exceeds gRPC's byte size limit",
    )));
    let (_, wide) = connect(Wide, on([&mock]).max_in_flight(600)).await;
    for _ in 0..2 {
        join_all((0..600).map(|_| wide.process(&(1, 1)))).await;
    }
    mock.always(Act::Echo);
    assert!(wide.process(&(1, 2)).await.unwrap());
    assert_eq!(
        (regions(&mock).len(), sent_inline(&mock).pop()),
        (1024, Some(true))
    );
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
    assert_eq!(regions(&mock).len(), 2);
    drop(wide);
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(until(async || regions(&mock).is_empty()));
}

#[tokio::test]
async fn a_refusal_is_reported_once_and_tensors_go_inline() {
    let unopened = "Unable to open shared memory region";
    for (status, reason) in [
        (
            Status::unimplemented("Client shared memory is disabled"),
            "does not offer it",
        ),
        (Status::internal(unopened), unopened),
    ] {
        let log = Log::capture();
        let mock = Mock::serve("models/wide");
        mock.state().refusals.insert(REGISTER, status);
        let (_, wide) = connect(Wide, on([&mock]).allowed_tries(1)).await;
        for value in 0..3 {
            assert!(wide.process(&(1, value)).await.unwrap());
        }
        assert_eq!(
            (mock.calls(REGISTER), sent_inline(&mock)),
            (1, vec![true; 3])
        );
        assert_eq!(log.warnings(reason), 1);
    }
}

#[tokio::test]
async fn a_later_refusal_frees_the_regions_that_are_no_longer_used() {
    let mock = Mock::serve("models/wide");
    let (_client, wide) = connect(Wide, on([&mock]).allowed_tries(1)).await;
    assert!(wide.process(&(1, 1)).await.unwrap());
    let names = regions(&mock);
    assert_eq!(names.len(), 2);

    let full = Status::internal("No space left on device");
    mock.state().refusals.insert(REGISTER, full);
    let needs_more_regions = [(1, 2), (1, 3), (8, 4)];
    for result in join_all(needs_more_regions.iter().map(|event| wide.process(event))).await {
        assert!(result.unwrap());
    }
    until(async || regions(&mock).is_empty() && !names.iter().any(|name| is_mapped(name))).await;
    assert!(wide.process(&(1, 5)).await.unwrap());
}

#[tokio::test]
async fn an_answer_in_typed_values_is_not_taken_from_the_region() {
    let mock = Mock::serve("models/wide");
    let (_, wide) = connect(Wide, on([&mock]).allowed_tries(1)).await;
    mock.always(Act::tamper(|reply| {
        reply.raw_output_contents.clear();
        reply.outputs[0]
            .contents
            .get_or_insert_default()
            .uint_contents = vec![1; 8192];
    }));
    // The mock has echoed these into the region too.
    let mut inputs = wide.model().inputs();
    inputs.extend_from_slice(vec![7; 8192].as_chunks().0);
    let outputs = wide.model().infer(inputs).await.unwrap();
    assert!(outputs.y().as_flattened() == vec![1; 8192]);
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
        assert!(balancer.calls(REGISTER) <= 2 * 3 * at_once);
        assert!(pods.iter().all(|pod| regions(pod).is_empty()));
    }
}

#[tokio::test]
async fn a_late_write_to_an_abandoned_region_cannot_alter_a_later_event() {
    for by_timeout in [true, false] {
        let mock = Mock::serve("models/wide");
        mock.always(Act::Stall);
        let timeout = if by_timeout { LIMIT } else { ms(0) };
        let (_, wide) = connect(Wide, on([&mock]).timeout(timeout).allowed_tries(1)).await;
        let call = skipping_stalls(|| mock.state().in_flight, wide.process(&(1, 1)));
        tokio::select! {
            result = call => assert_eq!(call_error(result.unwrap_err()).cause(), Cause::TimedOut),
            () = until(async || !by_timeout && !sent_inline(&mock).is_empty()) => {}
        }
        let names = regions(&mock);
        let abandoned = mock.state().regions.clone();
        assert!(names.len() == 2 && !names.iter().any(|name| is_mapped(name)));

        mock.always(Act::tamper(move |_| {
            for file in abandoned.values() {
                file.write_all_at(&vec![0xff; 32_768], 0).unwrap();
            }
        }));
        assert!(wide.process(&(1, 2)).await.unwrap());
        assert_eq!(sent_inline(&mock), [false, false]);
        assert!(regions(&mock).iter().all(|name| !names.contains(name)));
    }
}

#[tokio::test]
async fn losing_the_server_reports_the_inference_error_and_frees_the_regions() {
    let mut mock = Mock::serve("models/wide");
    let (client, wide) = connect(Wide, on([&mock]).allowed_tries(2)).await;
    let (first, second) = tokio::join!(wide.process(&(1, 1)), wide.process(&(1, 2)));
    assert!(first.unwrap() && second.unwrap());
    let names = regions(&mock);
    assert!(names.len() == 4 && names.iter().all(|name| is_mapped(name)));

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
