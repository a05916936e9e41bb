//! A resumed job runs a few finished events again, and refuses if they give other results.

use std::fs;

use serde_json::{Value, json};
use sonic_server::{Emulation, LocalServer};
use sonic_tests::{Act, Mock};

use crate::formats::write_parquet;
use crate::support::{Folder, Run, channel_event, lines, model, parse};

const CHANGED: &str = "now gives another result";

/// FACILE, whose output is the first of a row's values times `weight`.
fn set_weight(server: &Mock, weight: f32) {
    server.always(Act::tamper(move |reply| {
        let (rows, _) = reply.raw_output_contents[0].as_chunks::<{ 47 * 4 }>();
        let first = rows
            .iter()
            .map(|row| f32::from_le_bytes([row[0], row[1], row[2], row[3]]));
        let outputs: Vec<_> = first.flat_map(|x| (x * weight).to_le_bytes()).collect();
        reply.raw_output_contents[0] = outputs.into();
        reply.outputs[0].shape[1] = 1;
    }));
}

/// Makes it a state of 0.1.1.
fn remove_examples(folder: &Folder, out: &str) {
    let name = format!("{out}.resume");
    for suffix in ["", ".rows"].iter().filter(|_| out == "out.parquet") {
        let [now, then] = ["_", ""].map(|start| folder.path(&format!("{start}{name}{suffix}")));
        std::fs::rename(now, then).unwrap();
    }
    let mut state: Value = serde_json::from_str(&folder.read(&name)).unwrap();
    state.as_object_mut().unwrap().remove("examples").unwrap();
    for model in state["job"]["models"].as_array_mut().unwrap() {
        model.as_object_mut().unwrap().remove("designs").unwrap();
    }
    state["job"]["program"] = json!({"contents": {"bytes": 1, "crc32": 1}});
    folder.write(&name, state.to_string());
}

/// Only the events 101 to 109 and 111 to 119 have entries, and 110 is bad.
fn sparse_events() -> String {
    lines((0..240).map(|number| match number {
        110 => json!({"event": number}),
        101..120 => channel_event(number),
        _ => json!({"event": number, "input": []}),
    }))
}

fn files(folder: &Folder) -> Vec<Vec<u8>> {
    let read = |name: String| fs::read(folder.path(&name)).unwrap();
    folder.list("").into_iter().map(read).collect()
}

#[test]
fn new_weights_on_a_server_are_refused_and_other_last_bits_are_not() {
    let server = Mock::serve(model("facile_all_v2"));
    for (input, out) in [
        ("in", "out"),
        ("- --keep event --aligned", "out"),
        ("in --shard 0/2 --keep number=event", "out.parquet"),
        ("- --aligned", "out.parquet"),
    ] {
        for is_old in [false, true] {
            let (folder, events) = (Folder::new(), sparse_events());
            folder.write("in", &events);
            let run = |weight, flags: &str| {
                set_weight(&server, weight);
                let server = format!(
                    "--server {} --set use_shared_memory=false",
                    server.address()
                );
                let job = format!("facile {input} --out {out} {server} --resume {flags}");
                folder.pipe(events.as_bytes(), &job)
            };
            run(1.0, "").fails(&[":111: "]);
            if is_old {
                remove_examples(&folder, out);
            }
            let before = files(&folder);
            let change = "(`output` was 101.0 and is 126.25)";
            run(1.25, "--on-error skip").fails(&[":102 ", CHANGED, change]);
            run(1.0001, "--set resume_tolerance=1e-5").fails(&[CHANGED]);
            assert_eq!(files(&folder), before);
            run(1.0001, "--on-error skip")
                .says(&["after event 110", "1 rejected"])
                .ok();
            // The finished file is not passed off as the new weights' either.
            run(1.25, "--on-error skip").fails(&[CHANGED]);
        }
    }
}

#[test]
fn the_examples_tell_which_events_had_entries() {
    let (folder, server) = (Folder::new(), Mock::serve(model("facile_all_v2")));
    server.always(Act::Zeros);
    folder.write("in", lines([json!({"input": []}), channel_event(1)]));
    folder
        .run(&format!(
            "facile in --out out --server {}",
            server.address()
        ))
        .ok();
    let state: Value = serde_json::from_str(&folder.read("out.resume")).unwrap();
    let kinds = state["examples"].as_array().unwrap().iter();
    let found: Vec<_> = kinds.map(|kind| &kind["had_entries"]).collect();
    assert_eq!(found, [false, true]);
}

#[test]
fn a_random_model_goes_on_only_when_told_to_and_an_outage_is_no_change() {
    let (folder, server) = (Folder::new(), Mock::serve(model("facile_all_v2")));
    let job = format!("facile in --out out --resume --server {}", server.address());
    let run = |flags: &str| folder.run(&format!("{job} --set use_shared_memory=false {flags}"));
    folder.write("in", lines([channel_event(1), json!({}), channel_event(1)]));
    set_weight(&server, 1.0);
    run("").fails(&["in:2: "]);

    server.always(Act::Raw(503, Vec::new()));
    let failed = run("--set retry_window=0.1");
    assert!(!failed.fails(&["in:1: "]).stderr.contains("--overwrite"));

    set_weight(&server, 3.0);
    run("--on-error skip").fails(&["--set resume_tolerance=inf"]);
    run("--set resume_tolerance=-1").fails(&["a share such as 0.01"]);
    run("--on-error skip --set resume_tolerance=inf").ok();
    let outputs = [1.0, 3.0].map(|output| json!({"event": 1, "output": [output]}));
    assert_eq!(parse(&folder.read("out")), outputs);
}

#[test]
fn new_code_is_refused_behind_a_filter_and_past_rejected_events() {
    let events = |count: u32| {
        let event = |n| {
            if n % 7 == 0 {
                json!({})
            } else {
                json!({"event": n})
            }
        };
        lines((0..count).map(event))
    };
    for is_old in [false, true] {
        let folder = Folder::new();
        let run = |code: &str, count| -> Run {
            let job = format!("odd {code} - --out out --resume --on-error skip");
            folder.pipe(events(count).as_bytes(), &job)
        };
        run("tenths", 100).ok();
        if is_old {
            remove_examples(&folder, "out");
        }
        run("tenths-in-mev", 200).fails(&[":11 ", "`result` was 10.0 and is 10000.0"]);
        run("twentieths", 200).fails(&[CHANGED]);
        run("all", 200).fails(&[CHANGED]);
        run("tenths", 200).ok();
        let kept = (0..200).filter(|n| n % 10 == 0 && n % 7 != 0);
        assert_eq!(folder.read("out"), lines(kept.map(|n| json!(f64::from(n)))));
    }
}

#[test]
fn running_rows_of_parquet_again_loses_and_repeats_none() {
    let (folder, server) = (Folder::new(), Mock::serve(model("facile_all_v2")));
    set_weight(&server, 1.0);
    write_parquet(&folder, "first", &(0..30).collect::<Vec<_>>());
    let job = format!(
        "facile first - --out out --resume --server {}",
        server.address()
    );
    let job = format!("{job} --set use_shared_memory=false");
    for end in [30, 32, 40] {
        folder
            .pipe(lines((30..end).map(channel_event)).as_bytes(), &job)
            .ok();
    }
    let expected = (0..40).map(|n| json!({"event": n, "output": [f64::from(n)]}));
    assert_eq!(folder.read("out"), lines(expected));
}

#[test]
fn a_servers_checksum_tells_of_weights_that_no_example_shows() {
    let (folder, config) = (Folder::new(), model("facile_all_v2/config.pbtxt"));
    let config = fs::read_to_string(config).unwrap();
    folder.write("in", lines([channel_event(1)]));
    let run = |checksum: &str| {
        let parameter = format!("parameters {{ key: 'MD5:1/model.onnx' value: '{checksum}' }}");
        let agent =
            format!("model_repository_agents {{ agents {{ name: 'checksum' {parameter} }} }}");
        folder.write("facile_all_v2/config.pbtxt", format!("{config}\n{agent}"));
        let server = Mock::serve(folder.path("facile_all_v2"));
        server.always(Act::Zeros);
        folder.run(&format!(
            "facile in --out out --resume --server {}",
            server.address()
        ))
    };
    run("aa").ok();
    run("bb").fails(&["its weights differ"]);
    run("aa").ok();
}

fn edit_state(folder: &Folder, edit: impl FnOnce(&mut Value)) {
    let mut state: Value = serde_json::from_str(&folder.read("out.resume")).unwrap();
    edit(&mut state["job"]);
    folder.write("out.resume", state.to_string());
}

#[test]
fn the_arithmetic_has_to_stay_whichever_side_converts() {
    let [client, server] =
        [Emulation::client_converts(), Emulation::server_converts()].map(|side| {
            let fpga =
                LocalServer::new(sonic_producers::MODELS).emulate(side.converter("ap_fixed<16,6>"));
            fpga.load("facile_all_v2").unwrap();
            (format!("--server {}", fpga.start().unwrap()), fpga)
        });
    let folder = Folder::new();
    folder.write("in", lines([channel_event(1)]));
    let run = |flags: &str| folder.run(&format!("facile in --out out {flags}"));
    let resume = |flags: &str| run(&format!("--resume {flags}"));
    resume("").ok();
    resume(&server.0).fails(&["`input` was none and is ap_fixed<16,6>"]);
    run(&format!("--overwrite {}", client.0)).ok();
    resume(&server.0).ok();

    // What 0.1.1 recorded of a server that converts.
    remove_examples(&folder, "out");
    edit_state(&folder, |job| {
        job["models"][0]["converters"] = json!({"input": ["none"], "output/BiasAdd": ["none"]});
    });
    resume(&client.0).fails(&["`input` was none and is ap_fixed<16,6>"]);
    resume(&server.0).ok();
    resume("").fails(&["`input` was ap_fixed<16,6> and is none"]);
}

#[test]
fn a_servers_design_has_to_stay() {
    let (folder, config) = (Folder::new(), model("facile_all_v2/config.pbtxt"));
    let config = fs::read_to_string(config).unwrap();
    folder.write("in", lines([channel_event(1)]));
    let run = |design: &str| {
        let parameter =
            format!("parameters {{ key: 'sonic.design' value {{ string_value: '{design}' }} }}");
        folder.write(
            "facile_all_v2/config.pbtxt",
            format!("{config}\n{parameter}"),
        );
        let server = Mock::serve(folder.path("facile_all_v2"));
        server.always(Act::Zeros);
        folder.run(&format!(
            "facile in --out out --resume --server {}",
            server.address()
        ))
    };
    run("a").ok();
    run("b").fails(&["its design was a and is b"]);
    run("a").ok();
}

#[test]
fn only_the_settings_that_hold_for_the_jobs_own_model_have_to_stay() {
    let folder = Folder::new();
    folder.write("in", lines([channel_event(1)]));
    let run = |settings: &str| {
        folder.write("shared.toml", settings);
        folder.run("facile in --out out --resume --config shared.toml")
    };
    let own = "[model.facile_all_v2]\noutputs = ['output/BiasAdd']\n";
    run("outputs = ['output/BiasAdd']").ok();
    run(&format!("{own}[model.deepmet]\noutputs = ['x']")).ok();
    remove_examples(&folder, "out");
    edit_state(&folder, |job| {
        job["settings"]["model.deepmet.outputs"] = json!("y");
    });
    run(own).ok();
    run("").fails(&["`outputs` has changed: it was output/BiasAdd"]);
}

#[test]
fn the_files_of_a_network_that_is_a_folder_are_its_weights() {
    let folder = Folder::new();
    let network = fs::read(model("facile_all_v2/1/model.onnx")).unwrap();
    let config = fs::read(model("facile_all_v2/config.pbtxt")).unwrap();
    let name = "models/facile_all_v2/1/model.onnx/model.onnx";
    folder.write("models/facile_all_v2/config.pbtxt", config);
    folder
        .write(name, &network)
        .write("in", lines([channel_event(1)]));
    let job = "facile in --models models --out out --resume";
    folder.run(job).ok();
    // An ONNX `doc_string` changes no result.
    folder.write(name, [&network[..], b"\x32\x03new"].concat());
    folder.run(job).fails(&["its weights differ"]);

    // Earlier releases recorded no files for such a network.
    let mut state: Value = serde_json::from_str(&folder.read("out.resume")).unwrap();
    state["job"]["models"][0]["weights"] = json!({});
    folder.write("out.resume", state.to_string()).run(job).ok();
}
