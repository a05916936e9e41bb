//! `--from-server`, for servers that give no config or an empty one, and over HTTP.

use serde_json::{Value, json};
use sonic_runtime::Protocol;
use sonic_tests::{Faast, Mock, root};
use tonic::Status;

use crate::support::{Sandbox, assert_has, cargo, run};

#[test]
fn a_scaffold_from_faasts_metadata_runs_unedited() {
    let (faast, sandbox) = (Faast::facile(), Sandbox::new());
    let address = faast.address().to_string();
    let made = sandbox
        .codegen(&[
            "--from-server",
            &address,
            "facile_all_v2",
            "--out",
            "producer",
        ])
        .success();
    assert_has(&made.stderr, &["is typed from its metadata"]);
    sandbox
        .codegen(&[
            "check",
            "producer/models/facile_all_v2",
            "--server",
            &address,
        ])
        .success();

    // The mock answers with the first value of each row.
    sandbox.write(
        "producer/events.jsonl",
        json!({"input": [vec![1.5; 47], vec![-2.25; 47]]}).to_string(),
    );
    let ran = run(&mut cargo(
        &sandbox.path("producer"),
        &["run", "--quiet", "--", "events.jsonl"],
    ));
    assert_has(&ran.success().stdout, &["1.5", "-2.25"]);
    // 1.5 in steps of 1/1024.
    assert_eq!(faast.received()[0][..2], 1536_u16.to_le_bytes());
}

#[test]
fn with_no_config_at_all_a_leading_dimension_is_not_taken_for_a_batch() {
    let (mock, sandbox) = (Mock::serve(root().join("models/deepmet")), Sandbox::new());
    mock.state()
        .refusals
        .insert("ModelConfig", Status::unimplemented(""));
    let address = mock.address().to_string();
    let fetch = |flag| {
        sandbox
            .codegen(&["inspect", flag, "--from-server", &address, "deepmet"])
            .success()
    };

    let fetched = fetch("--json");
    assert_has(
        &fetched.stderr,
        &["is typed from its metadata", "set max_batch_size"],
    );
    let model: Value = serde_json::from_str(&fetched.stdout).unwrap();
    assert_eq!(model["max_batch_size"], 0);
    assert_eq!(model["inputs"][0]["dims"], json!([-1, 4500, 8]));
    assert_eq!(model["outputs"][0]["name"], "output/BiasAdd");

    sandbox.write("deepmet/config.pbtxt", fetch("--pbtxt").stdout);
    sandbox
        .codegen(&["check", "deepmet", "--server", &address])
        .success();
}

#[test]
fn a_settings_file_chooses_http_and_the_config_is_the_same_as_over_grpc() {
    let (folder, sandbox) = (root().join("models/deepmet"), Sandbox::new());
    sandbox.write("http.toml", "protocol = 'http'");
    let [grpc, http] = [Protocol::Grpc, Protocol::Http].map(|own| Mock::speaking(own, &folder));
    let fetch = |mock: &Mock, more: &[&str]| {
        let address = mock.address().to_string();
        let arguments = ["inspect", "--pbtxt", "--from-server", &address, "deepmet"];
        sandbox.codegen(&[&arguments, more].concat())
    };
    let over_http = fetch(&http, &["--config", "http.toml"]).success().stdout;
    assert_has(&over_http, &["input_cat2", "4500"]);
    assert_eq!(over_http, fetch(&grpc, &[]).success().stdout);
    fetch(&http, &[]).failure(&["set `protocol = \"http\"`"]);

    let from = format!("--from-server={}", http.address());
    let scaffold = [&*from, "deepmet", "--config=http.toml", "--out=new"];
    sandbox.codegen(&scaffold).success();
    let check = ["check", "new/models/deepmet", "--config=new/sonic.toml"];
    sandbox.codegen(&check).success();
}

#[test]
fn a_server_that_lists_no_tensors_is_not_said_to_match() {
    let folder = root().join("models/deepmet");
    let mock = Mock::serve(&folder);
    mock.be_terse();
    let (folder, address) = (folder.to_string_lossy(), mock.address().to_string());
    let checked = Sandbox::new().codegen(&["check", &folder, "--server", &address]);
    checked.failure(&["cannot be compared"]);
}
