//! What MODEL can be in `sonic run`, and how the job looks after its files.

use std::fs;

use serde_json::json;
use sonic_tests::{Mock, copy_folder, root};

use crate::support::{Folder, lines};

const STAND_IN: &str = "--set allow_stand_in=true";

/// A folder with FACILE's stand-in as `repo/facile_all_v2` and as `net.onnx`, and events in `in`.
/// The network gives a weighted mean of its inputs.
fn facile() -> Folder {
    let folder = Folder::new();
    let model = folder.path("repo/facile_all_v2");
    copy_folder(&root().join("models/facile_all_v2"), &model);
    fs::copy(model.join("1/model.onnx"), folder.path("net.onnx")).unwrap();
    folder.write("in", lines((0..5).map(|n| json!({"input": vec![n; 47]}))));
    folder
}

#[test]
fn a_folder_a_network_and_a_name_in_a_repository_all_run_with_no_server() {
    let folder = facile();
    for (model, requests) in [
        ("repo/facile_all_v2", 1),
        ("repo/facile_all_v2 --model-version 1", 1),
        ("facile_all_v2 --models repo", 1),
        ("net.onnx", 1),
        ("net.onnx --max-batch-size 2", 3),
    ] {
        let ran = folder.run(&format!("run {model} in {STAND_IN}"));
        let results = ran.says(&[&format!("requests   {requests} ")]).ok();
        assert_eq!(results.len(), 5);
        for (mean, result) in (0..).zip(results) {
            let found = result["output/BiasAdd"][0].as_f64().unwrap();
            assert!((found - f64::from(mean)).abs() < 1e-4, "{model}: {found}");
        }
    }
}

#[test]
fn a_mistake_in_the_model_or_the_arguments_says_what_to_do() {
    let folder = facile();
    folder.write("in.root", "root\0");
    for (args, problem) in [
        ("nowhere in", "cannot read the model nowhere: No such file"),
        (
            "no.onnx in --server 127.0.0.1:1",
            "cannot read the model no.onnx",
        ),
        (
            "repo in",
            "name one model in it, such as repo/facile_all_v2",
        ),
        ("repo/facile_all_v2 in --max-batch-size 3", "cannot change"),
        ("repo/facile_all_v2 in --model-version 7", "7/model.onnx"),
        ("net.onnx in --models repo", "`models` applies to nothing"),
        ("net.onnx", "names a model but no events"),
        ("net.onnx in.root", "the `sonic` of the pip package reads"),
        (
            "net.onnx in --out x.root",
            "the `sonic` of the pip package writes",
        ),
    ] {
        folder.run(&format!("run {args}")).fails(&[problem]);
    }
    let ran = folder.run("run net.onnx in --tree Events");
    assert_eq!(
        ran.says(&["`sonic run` in the pip package"]).status,
        Some(2)
    );
}

#[test]
fn no_output_replaces_a_file_of_the_model() {
    let folder = facile();
    for (model, out) in [
        ("net.onnx", "net.onnx"),
        ("repo/facile_all_v2", "repo/facile_all_v2/config.pbtxt"),
        ("repo/facile_all_v2", "repo/facile_all_v2/1/model.onnx"),
    ] {
        let before = fs::read(folder.path(out)).unwrap();
        let run = |args| folder.run(&format!("run {model} in --overwrite {args} {STAND_IN}"));
        run(format!("--out {out}")).fails(&[out]);
        run(format!("--out out --on-error skip --rejects {out}")).fails(&[out, "input"]);
        assert!(fs::read(folder.path(out)).unwrap() == before);
    }
}

#[test]
fn a_job_is_not_resumed_with_another_network() {
    let folder = facile();
    for (model, network) in [
        ("net.onnx", "net.onnx"),
        ("repo/facile_all_v2", "repo/facile_all_v2/1/model.onnx"),
    ] {
        let run = |flag| folder.run(&format!("run {model} in --out out {flag} {STAND_IN}"));
        run("--overwrite").ok();
        run("--resume").says(&["after event 5"]).ok();
        // Field 5 is `model_version`, which changes no result.
        let changed = [fs::read(folder.path(network)).unwrap(), vec![0x28, 9]];
        folder.write(network, changed.concat());
        run("--resume").fails(&["cannot resume out", "weights"]);
    }
}

#[test]
fn with_a_server_a_path_is_checked_against_it_and_falls_back_as_the_policy_says() {
    let (folder, mock) = (facile(), Mock::serve("models/echo"));
    let server = mock.address();
    let run = |args: &str| folder.run(&format!("run {args} --server {server} {STAND_IN}"));
    run("repo/facile_all_v2 in")
        .says(&["the local fallback: 1"])
        .ok();
    run("repo/facile_all_v2 in --set fallback_policy=never").fails(&["facile_all_v2"]);
    run("facile_all_v2 in").fails(&["facile_all_v2"]);

    let config = fs::read_to_string(root().join("tests/models/echo/config.pbtxt")).unwrap();
    folder.write("mine/config.pbtxt", config.replace("dims: 2", "dims: 3"));
    folder.write("pairs", r#"{"x": [1, 2], "n": 3}"#);
    run("mine pairs").fails(&["`x`", "[-1, 3]", "[-1, 2]"]);
    folder.write("job.toml", format!("servers = ['{server}']"));
    let by_name = folder.run("run echo pairs --config job.toml");
    assert_eq!(by_name.ok(), [json!({"y": [1.0, 2.0], "m": [3]})]);
}

#[test]
fn sequence_and_decoupled_models_are_refused_before_any_event() {
    for model in ["counter", "repeat"] {
        let mock = Mock::serve(format!("models/{model}"));
        let ran = Folder::new().run(&format!("run {model} absent --server {}", mock.address()));
        ran.fails(&["is a sequence or decoupled model"]);
    }
}
