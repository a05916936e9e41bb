//! Where a scaffold goes, what it refers to, and that it runs as it is.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use sonic_tests::{copy_folder, root, shared};

use crate::support::{SMALL, Sandbox, assert_has, build, cargo, codegen, plain_cargo, run, shell};

const ON_STAND_IN: [&str; 2] = ["--set", "allow_stand_in=true"];

fn with_small_model() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("repo/small/config.pbtxt", SMALL);
    sandbox
}

#[test]
fn deepmet_runs_on_the_fallback_inside_another_workspace_and_from_any_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("Cargo.toml", "[workspace]\nresolver = '3'");
    copy_folder(
        &root().join("models/deepmet"),
        &sandbox.path("my models/deepmet"),
    );
    let made = sandbox
        .codegen(&["my models/deepmet", "--out", "my met"])
        .success();
    assert_eq!(made.stdout, "cd 'my met' && cargo run\n");
    assert_eq!(made.stderr, "Created deepmet-producer in my met\n");
    for file in ["src/lib.rs", "src/main.rs", "README.md"] {
        insta::assert_snapshot!(
            file.replace('/', "_"),
            sandbox.read(&format!("my met/{file}"))
        );
    }

    // The stand-in gives minus the sum of weight × momentum, and every value of the sample is 1.
    let expected = "{\"output/BiasAdd\":[-4500.0,-4500.0]}\n";
    let folder = sandbox.path("my met");
    let program = build(&folder);
    let ran = run(&mut cargo(&folder, &["run", "--quiet"])).success();
    assert_eq!(ran.stdout, expected);
    assert_has(&ran.stderr, &["stand-in"]);
    assert_eq!(
        run(Command::new(&program).current_dir("/"))
            .success()
            .stdout,
        expected
    );

    let tested = run(&mut cargo(&folder, &["test", "--test", "sample"])).success();
    assert_has(&tested.stdout, &["2 passed"]);

    let short_row = sandbox
        .read("my met/sample.jsonl")
        .replacen("[[1,", "[[", 1);
    sandbox.write("short.jsonl", short_row);
    let ran = run(Command::new(&program)
        .arg(sandbox.path("short.jsonl"))
        .args(ON_STAND_IN));
    ran.failure(&["short.jsonl", "input", "a list of 7"]);
}

#[test]
fn a_preprocess_file_is_found_and_gives_the_real_particlenet_scores() {
    let sandbox = Sandbox::new();
    let model = root().join("models/particlenet_AK4");
    sandbox
        .codegen(&[model.to_str().unwrap(), "--out", "tagger"])
        .success();
    assert_has(
        &sandbox.read("tagger/src/lib.rs"),
        &["#[sonic(preprocess = "],
    );
    let program = build(&sandbox.path("tagger"));
    let product: Value =
        serde_json::from_str(&run(&mut Command::new(&program)).success().stdout).unwrap();
    assert_eq!(product["softmax_scores"][0]["bb"], product["softmax"][0][1]);

    let sample: Value = serde_json::from_str(&sandbox.read("tagger/sample.jsonl")).unwrap();
    let without = |collection: &str| {
        let mut jet = sample["jets"][0].clone();
        let features = jet.as_object_mut().unwrap().iter_mut();
        for (_, values) in features.filter(|(name, _)| name.starts_with(collection)) {
            *values = json!([]);
        }
        jet
    };
    let jets = json!({"jets": [without(""), sample["jets"][0], without("pfcand")]});
    sandbox.write("jets", jets.to_string());
    let ran = run(Command::new(&program)
        .arg(sandbox.path("jets"))
        .args(ON_STAND_IN))
    .success();
    let both: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(both["softmax"][0], json!(vec![0.0; 8]));
    assert_eq!(both["softmax_scores"][0]["bb"], 0.0);
    let score = |result: &Value, jet: usize| result["softmax"][jet][0].as_f64().unwrap();
    assert!((score(&both, 1) - score(&product, 0)).abs() < 1e-6);
    assert!(score(&both, 2) > 0.0, "a jet with only vertices is scored");

    // A copy of the program follows no later edit of its crate, but does read a file beside it.
    let copy = sandbox.write("copy/program", "").path("copy/program");
    fs::copy(&program, &copy).unwrap();
    let settings = sandbox.read("tagger/sonic.toml");
    sandbox.write("tagger/sonic.toml", "in_the_crate = 1");
    run(&mut Command::new(&program)).failure(&["in_the_crate"]);
    let ran = run(&mut Command::new(&copy)).success();
    assert_has(&ran.stderr, &["built into the program"]);
    sandbox.write("tagger/sonic.toml", settings);
    sandbox.write("copy/sonic.toml", "beside_it = 1");
    run(&mut Command::new(&copy)).failure(&["beside_it"]);

    let Some(cms) = shared("cms") else {
        return;
    };
    let arguments = ["events/particlenet.jsonl", "--models", "models"];
    let ran = run(Command::new(program).args(arguments).current_dir(&cms)).success();
    let expected = fs::read_to_string(cms.join("events/particlenet.expected.jsonl")).unwrap();
    assert_eq!(ran.stdout.lines().count(), expected.lines().count());
    for (found, expected) in ran.stdout.lines().zip(expected.lines()) {
        let [found, expected] =
            [found, expected].map(|line| serde_json::from_str::<Value>(line).unwrap());
        for (index, jet) in expected["jets"].as_array().unwrap().iter().enumerate() {
            for (label, score) in jet.as_object().unwrap() {
                let found = found["softmax_scores"][index][label].as_f64().unwrap();
                assert!(
                    (found - score.as_f64().unwrap()).abs() < 1e-4,
                    "{label}: {found}, not {score}"
                );
            }
        }
    }
}

#[test]
fn a_preprocess_file_that_does_not_fit_can_be_ignored() {
    let sandbox = with_small_model();
    sandbox.write("repo/small/preprocess.json", "{}");
    sandbox
        .codegen(&["repo/small"])
        .failure(&["preprocess.json:1:1", "--no-preprocess"]);
    assert!(!sandbox.path("small-producer").exists());
    sandbox
        .codegen(&["repo/small", "--no-preprocess"])
        .success();
}

#[test]
fn without_a_network_the_next_command_names_a_server() {
    let sandbox = with_small_model();
    let ran = sandbox.codegen(&["repo/small/config.pbtxt"]).success();
    assert_eq!(
        ran.stdout,
        "cd small-producer && cargo run -- --sample --server HOST:8001\n"
    );
    assert_has(&ran.stderr, &["repo/small/VERSION/model.onnx"]);
}

#[test]
fn a_repository_is_not_taken_for_a_model() {
    with_small_model()
        .codegen(&["repo"])
        .failure(&["is a model repository", "repo/small"]);
}

#[test]
fn a_config_without_a_name_keeps_that_of_its_folder() {
    let sandbox = Sandbox::new();
    sandbox.write("jet tagger/config.pbtxt", SMALL);
    let mut command = codegen(["config.pbtxt", "--out", "../out"]);
    run(command.current_dir(sandbox.path("jet tagger"))).success();
    assert_eq!(sandbox.files("out/models"), ["jet tagger/config.pbtxt"]);
}

#[test]
fn it_never_overwrites() {
    let sandbox = with_small_model();
    sandbox.codegen(&["repo/small"]).success();
    sandbox.write("small-producer/src/lib.rs", "edited");
    sandbox
        .codegen(&["repo/small"])
        .failure(&["small-producer already exists", "--out"]);
    assert_eq!(sandbox.read("small-producer/src/lib.rs"), "edited");

    sandbox.write("file", "mine");
    sandbox
        .codegen(&["repo/small", "--out", "file"])
        .failure(&["file"]);
    assert_eq!(sandbox.read("file"), "mine");
}

#[test]
fn a_failure_halfway_leaves_nothing_behind() {
    let sandbox = with_small_model();
    sandbox.write("out/.gitignore", "mine");
    sandbox
        .codegen(&["repo/small", "--out", "out"])
        .failure(&[".gitignore"]);
    assert_eq!(fs::read_dir(sandbox.path("out")).unwrap().count(), 1);
    assert_eq!(sandbox.read("out/.gitignore"), "mine");
}

#[test]
fn a_fresh_git_repository_counts_as_empty() {
    let sandbox = with_small_model();
    sandbox.write("out/.git/HEAD", "");
    sandbox.codegen(&["repo/small", "--out", "out"]).success();
}

#[test]
fn a_workspace_whose_members_cover_the_crate_is_joined_and_not_broken() {
    let sandbox = with_small_model();
    sandbox.write(
        "Cargo.toml",
        "[workspace]\nresolver = '3'\nmembers = ['crates/*']",
    );
    let made = sandbox
        .codegen(&["repo/small", "--out", "crates/small"])
        .success();
    assert_has(&made.stderr, &["is a member of"]);
    let listed = run(&mut plain_cargo(
        &sandbox.path(""),
        &["metadata", "--no-deps", "--format-version=1"],
    ));
    assert_eq!(listed.stderr, "");
    assert_has(&listed.success().stdout, &["small-producer"]);
}

#[test]
fn the_runtime_comes_from_the_checkout_unless_flags_say_otherwise() {
    let runtime = root().canonicalize().unwrap().join("sonic-runtime");
    let path = format!("path = {:?}", runtime.to_str().unwrap());
    for (flags, source) in [
        (&[][..], path.as_str()),
        (&["--runtime-path", runtime.to_str().unwrap()], &path),
        (
            &["--runtime-git", "file:///a", "--runtime-rev", "v1"],
            r#"git = "file:///a", rev = "v1""#,
        ),
        (
            &["--runtime-version", "0.2", "--runtime-registry", "own"],
            r#"version = "0.2", registry = "own""#,
        ),
    ] {
        let sandbox = with_small_model();
        sandbox
            .codegen(&[&["repo/small"], flags].concat())
            .success();
        let manifest = sandbox.read("small-producer/Cargo.toml");
        let server = source.replace("sonic-runtime", "sonic-server");
        let lines = [
            format!("sonic-runtime = {{ {source},"),
            format!("sonic-server = {{ {server},"),
        ];
        assert_has(&manifest, &[&lines[0], &lines[1]]);
    }
    with_small_model()
        .codegen(&["repo/small", "--runtime-path", "repo"])
        .failure(&["no checkout"]);
}

#[test]
fn the_inference_engine_is_optimised_as_in_this_workspace() {
    let sandbox = with_small_model();
    sandbox.codegen(&["repo/small"]).success();
    let profile = |manifest: String| {
        manifest.parse::<toml::Table>().unwrap()["profile"]["dev"]["package"].clone()
    };
    let ours = fs::read_to_string(root().join("Cargo.toml")).unwrap();
    let theirs = profile(sandbox.read("small-producer/Cargo.toml"));
    assert_eq!(theirs["rten"]["opt-level"].as_integer(), Some(2));
    for (package, settings) in theirs.as_table().unwrap() {
        assert_eq!(settings, &profile(ours.clone())[package], "{package}");
    }
}

#[test]
fn every_commented_setting_is_one_that_a_job_accepts() {
    let sandbox = with_small_model();
    sandbox.codegen(&["repo/small"]).success();
    let settings = sandbox.read("small-producer/sonic.toml");
    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = settings.lines().map(|line| line.trim_start_matches("# "));
    let uncommented: Vec<_> = lines.filter(is_setting).collect();
    assert!(uncommented.len() > 8, "{uncommented:?}");
    sandbox.write("all.toml", uncommented.join("\n"));
    sonic_runtime::Settings::from_file(sandbox.path("all.toml"))
        .map(drop)
        .unwrap();
}

#[test]
fn it_works_without_rustfmt() {
    let sandbox = with_small_model();
    let mut command = codegen(["repo/small"]);
    run(command.current_dir(sandbox.path("")).env("PATH", "")).success();
    syn::parse_file(&sandbox.read("small-producer/src/lib.rs")).unwrap();
}

#[test]
#[cfg(target_os = "linux")]
fn two_thousand_tensors_are_formatted_in_little_memory() {
    let input = |n| format!("input {{ name: 'x{n}' data_type: TYPE_FP32 dims: 3 }}\n");
    let sandbox = Sandbox::new();
    let inputs: String = (0..2000).map(input).collect();
    sandbox.write("wide/config.pbtxt", inputs + SMALL);
    // A scaffold is made even if rustfmt fails, so it runs again here, where that shows.
    let script = "ulimit -d 400000; sonic-codegen wide --out out
        rustfmt --edition 2024 --check out/src/lib.rs";
    run(shell(script).current_dir(sandbox.path(""))).success();
}
