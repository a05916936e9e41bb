//! Networks that run with no server, as their exporters wrote them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;
use sonic_tests::{onnx_runtime, python, root, run_python};

use crate::support::{Folder, Ran, command_in, lines};

/// A folder with the files of `exports.py`, and ONNX Runtime's library.
fn exports() -> Option<(Folder, PathBuf)> {
    let (folder, script) = (Folder::new(), "sonic/tests/python/exports.py");
    run_python(&python()?, script, &[folder.path("")]);
    let events = [json!({"x": [0, 1]}), json!({"x": [900, 2]})];
    folder.write("in.jsonl", lines(events));
    Some((folder, onnx_runtime()?))
}

/// An empty `library` leaves the network to rten.
fn run_on(library: impl AsRef<Path>, folder: &Folder, line: &str) -> Ran {
    let mut command = command_in(&folder.path(""), line);
    command.env("ORT_DYLIB_PATH", library.as_ref());
    command.output().unwrap().into()
}

#[test]
fn a_classifier_that_ends_in_zipmap_gives_its_probabilities_by_label() {
    let Some((folder, library)) = exports() else {
        return;
    };
    let texts = run_on(&library, &folder, "run texts.onnx in.jsonl");
    let results = texts.ok();
    assert_eq!(
        [&results[0]["label"], &results[1]["label"]],
        [&json!(["b"]), &json!(["light"])]
    );
    assert_eq!(results[0]["probabilities"], json!([0.75, 0.25, 0.0]));
    assert_eq!(
        results[1]["probabilities_scores"],
        json!([{"b": 0.0, "c jet": 0.125, "light": 0.875}])
    );
    let numbers = run_on(&library, &folder, "run numbers.onnx in.jsonl");
    let results = numbers.ok();
    assert_eq!(results[1]["label"], json!([5]));
    assert_eq!(
        results[1]["probabilities_scores"],
        json!([{"-1": 0.0, "1": 0.125, "5": 0.875}])
    );
    for run in [texts, numbers] {
        run.says(&["engine     ONNX Runtime 1."]);
        assert!(!run.stderr.contains("warning"), "{run:?}");
    }
    run_on("", &folder, "run texts.onnx in.jsonl")
        .fails(&["TreeEnsembleClassifier", "ORT_DYLIB_PATH"]);
}

#[test]
fn an_output_has_the_shape_that_it_is_seen_to_have() {
    let Some((folder, library)) = exports() else {
        return;
    };
    for network in ["narrow", "shapeless"] {
        let run = run_on(&library, &folder, &format!("run {network}.onnx in.jsonl"));
        assert_eq!(
            run.ok(),
            [json!({"y": [1.0, -1.0]}), json!({"y": [902.0, 898.0]})]
        );
    }
}

#[test]
fn an_estimator_batches_without_a_trial_and_another_network_is_warned_of() {
    let Some((folder, library)) = exports() else {
        return;
    };
    folder.write("one.jsonl", lines([json!({"x": "mu"})]));
    let run = run_on(&library, &folder, "run encoder.onnx one.jsonl");
    assert_eq!(run.ok(), [json!({"y": [0.0, 1.0]})]);
    run_on(&library, &folder, "run unsigned_encoder.onnx one.jsonl").says(&["no trial could show"]);
}

#[test]
fn a_whole_config_is_obeyed_wherever_its_network_lies() {
    let Some((folder, library)) = exports() else {
        return;
    };
    let config = "backend: 'onnxruntime' max_batch_size: 8
        input { name: 'x' data_type: TYPE_FP32 dims: 2 }
        output { name: 'y' data_type: TYPE_FP32 dims: 2 }";
    let with = |more: &str, flags: &str| {
        folder.write("m/config.pbtxt", format!("{config} {more}"));
        run_on(&library, &folder, &format!("run m in.jsonl {flags}"))
    };
    let (network, first) = (
        fs::read(folder.path("narrow.onnx")).unwrap(),
        json!({"y": [1.0, -1.0]}),
    );
    folder.write("m/net.onnx", &network);
    assert_eq!(with("", "").ok()[0], first);

    with("newer: 1", "").fails(&["`newer`"]);
    let allowed = "parameters { key: 'sonic.allow_unknown_fields' value { string_value: 'true' } }";
    assert_eq!(with(&format!("newer: 1 {allowed}"), "").ok()[0], first);

    let checksum = "model_repository_agents { agents { name: 'checksum' parameters {
        key: 'MD5:net.onnx' value: '900150983cd24fb0d6963f7d28e17f72' } } }";
    with(checksum, "").fails(&["not the one that is listed"]);

    folder
        .write("m/1/model.onnx", &network)
        .write("m/2/model.onnx", "");
    with("", "").fails(&["2/model.onnx is empty"]);
    assert_eq!(with("", "--model-version 1").ok()[0], first);
}

#[test]
fn a_job_is_resumed_on_another_engine_if_its_events_agree() {
    let Some(library) = onnx_runtime() else {
        return;
    };
    let (folder, model) = (Folder::new(), root().join("models/facile_all_v2"));
    sonic_tests::copy_folder(&model, &folder.path("facile_all_v2"));
    folder.write("in.jsonl", lines([json!({"input": vec![0; 47]})]));
    let job = "run facile_all_v2 in.jsonl --out out.jsonl --resume --set allow_stand_in=true";
    run_on("", &folder, job).says(&["engine     rten "]).ok();
    run_on(&library, &folder, job).ok();
}
