//! Whole jobs on servers that are broken, lack the model or differ.

use std::thread;

use serde_json::Value;
use sonic_runtime::Protocol;
use sonic_tests::{Act, Faast, Gate, Mock, Page};

use crate::support::{Folder, channel_event, lines, model, parse, wait_until};

fn facile() -> Mock {
    let mock = Mock::serve(model("facile_all_v2"));
    mock.always(Act::Zeros);
    mock
}

fn raise() -> Act {
    let headers = [("content-type", "application/grpc"), ("grpc-status", "13")];
    Act::Page(Page(200, headers.into()))
}

fn folder_with(events: u32) -> Folder {
    let folder = Folder::new();
    folder.write("events.jsonl", lines((0..events).map(channel_event)));
    folder
}

fn numbers(results: &[Value]) -> Vec<u64> {
    let number = |result: &Value| result["event"].as_u64().unwrap();
    results.iter().map(number).collect()
}

#[test]
fn with_sick_servers_beside_a_healthy_one_exactly_the_poisoned_events_are_skipped() {
    let [broken, hung, healthy] = [facile(), facile(), facile()];
    broken.always(raise());
    hung.always(Act::Stall);
    healthy.script(|request| {
        if request.raw_input_contents[0].starts_with(&77_f32.to_le_bytes()) {
            raise()
        } else {
            Act::Zeros
        }
    });
    let servers = [&broken, &hung, &healthy].map(|mock| format!("--server {}", mock.address()));
    let folder = folder_with(500);
    let run = folder.run(&format!(
        "facile events.jsonl --on-error skip --set timeout=0 {}",
        servers.join(" ")
    ));
    assert!(
        numbers(&run.ok())
            .into_iter()
            .eq((0..500).filter(|&event| event != 77))
    );
    assert_eq!(parse(&folder.read("rejects.jsonl")).len(), 1);
    run.says(&[&format!("cannot use {}", broken.address())]);
}

#[test]
fn with_no_healthy_server_a_job_stops_and_can_be_resumed() {
    let mock = facile();
    mock.next((0..).map(|request| if request < 100 { Act::Zeros } else { raise() }));
    let folder = folder_with(300);
    let job = format!(
        "facile events.jsonl --server {} --on-error skip --out out.jsonl --resume --set retry_window=1",
        mock.address()
    );
    folder.run(&job).fails(&["INTERNAL", "0 rejected"]);
    mock.always(Act::Zeros);
    folder.run(&job).ok();
    assert!(
        numbers(&parse(&folder.read("out.jsonl")))
            .into_iter()
            .eq(0..300)
    );
}

#[test]
fn the_summary_says_when_servers_with_different_converters_have_answered() {
    let (gpu, fpga) = (facile(), Faast::facile());
    // The first server stops answering, so that both have a share however quick they are.
    gpu.next((0..).map(|request| if request < 10 { Act::Zeros } else { Act::Stall }));
    let (first, second) = (gpu.address(), fpga.address());
    let folder = folder_with(300);
    let job = format!("facile events.jsonl --server {first} --server {second}");
    let run = folder.run(&format!(
        "{job} --set allow_mixed_converters=true --set allow_wrapping=true"
    ));
    run.ok();
    run.says(&[
        "depend on the server",
        "converters mixed for `facile_all_v2`: `ap_fixed<16,6",
        &format!("on {second}; no converter on {first}"),
    ]);
}

#[test]
fn a_job_fails_if_its_server_loads_other_weights_meanwhile() {
    let (mock, gate) = (facile(), Gate::closed());
    let list_checksum = |checksum: &str| {
        let mut state = mock.state();
        let agents = &mut state
            .config
            .model_repository_agents
            .insert(<_>::default())
            .agents;
        agents.push(<_>::default());
        let agent = &mut agents[0];
        agent.name = "checksum".to_owned();
        (agent.parameters).insert("MD5:1/model.onnx".to_owned(), checksum.to_owned());
    };
    list_checksum("aa");
    mock.next([Act::Zeros, gate.hold(Act::Zeros)]);
    let folder = folder_with(2);
    let job = format!(
        "facile events.jsonl --set mode=sync --server {}",
        mock.address()
    );
    let run = thread::scope(|scope| {
        let running = scope.spawn(|| folder.run(&job));
        wait_until(|| mock.calls("ModelInfer") == 2);
        list_checksum("bb");
        gate.release(1);
        running.join().unwrap()
    });
    run.fails(&["lists bb", "two networks"]);
}

#[test]
fn a_version_that_only_replies_name_is_in_every_checkpoint() {
    let (mock, gate) = (
        Mock::speaking(Protocol::Http, model("facile_all_v2")),
        Gate::closed(),
    );
    mock.be_terse();
    let reply = Act::tamper(|reply| {
        "v1.0".clone_into(&mut reply.model_version);
        reply.outputs[0].shape[1] = 1;
        reply.raw_output_contents[0].truncate(4);
    });
    mock.next([reply.clone(), gate.hold(reply)]);
    let folder = Folder::new();
    folder.write("events.jsonl", lines((0..2).map(channel_event)));
    let flags = "--out out.jsonl --set mode=sync --set protocol=http";
    let job = format!("facile events.jsonl {flags} --server {}", mock.address());
    thread::scope(|scope| {
        let running = scope.spawn(|| folder.run(&job));
        let state = || std::fs::read_to_string(folder.path("out.jsonl.resume")).unwrap_or_default();
        wait_until(|| state().replace(' ', "").contains("\"written\":1"));
        let checkpoint = state();
        gate.release(1);
        running.join().unwrap().ok();
        assert!(checkpoint.contains("v1.0"), "{checkpoint}");
    });
}

#[test]
fn over_http_a_job_is_resumed_only_on_the_version_that_its_replies_named() {
    let mock = Mock::speaking(Protocol::Http, model("facile_all_v2"));
    mock.be_terse();
    let folder = Folder::new();
    let events = |numbers: std::ops::Range<u32>| lines(numbers.map(channel_event));
    folder.write("events.jsonl", events(0..5) + "bad\n" + &events(5..10));
    let run_job = |version: &'static str, job: &str| {
        mock.always(Act::tamper(|reply| {
            version.clone_into(&mut reply.model_version);
            reply.outputs[0].shape[1] = 1;
            reply.raw_output_contents[0].truncate(4);
        }));
        let server = format!("--server {} --set protocol=http", mock.address());
        folder.run(&format!("facile events.jsonl {job} {server}"))
    };
    let run = |version, flags| run_job(version, &format!("--out out.jsonl --resume {flags}"));
    run("v1.0", "").fails(&["events.jsonl:6"]);
    run("v2.0", "--on-error skip").fails(&["it was version v1.0 and is version v2.0"]);
    run("v1.0", "--on-error skip").ok();
    assert_eq!(
        numbers(&parse(&folder.read("out.jsonl"))),
        [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
    );

    folder.write("more", events(10..12));
    run_job("v1.0", "--out each/{}.parquet --on-error skip").ok();
    run_job("v2.0", "more --out each/{}.parquet --on-error skip").fails(&[
        "some outputs come from version `v1.0`",
        "some from version `v2.0`",
    ]);
}
