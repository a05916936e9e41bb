//! `check --against`.

mod triton;

use std::fs;

use serde_json::{Value, json};
use sonic_tests::{Edit, copy_folder, root};

use crate::support::{Ran, SMALL, Sandbox, assert_has};

fn against(sandbox: &Sandbox, flags: &[&str]) -> Ran {
    sandbox.codegen(&[&["check", "new", "--against", "old"], flags].concat())
}

/// A sandbox with the same model as `old` and as `new`.
fn twice(model: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    for folder in ["old", "new"] {
        copy_folder(&root().join(model), &sandbox.path(folder));
    }
    sandbox
}

#[test]
fn a_repository_has_a_line_for_each_change_and_for_each_model_that_comes_or_goes() {
    let sandbox = Sandbox::new();
    let untyped = "backend: 'python'";
    let extra = "output { name: 'z\\033' data_type: TYPE_FP32 dims: 1 }";
    for (name, old, new) in [
        ("added", None, Some(SMALL.to_owned())),
        ("broken", Some(SMALL), Some("input {".to_owned())),
        ("doubled", Some(SMALL), Some(SMALL.edited("FP32", "FP64"))),
        ("gone", Some(SMALL), None),
        ("grown", Some(SMALL), Some(SMALL.edited("4", "8") + extra)),
        ("loose", Some(SMALL), Some(SMALL.edited("3 }", "-1 }"))),
        ("same", Some(SMALL), Some(SMALL.to_owned())),
        ("untyped", Some(untyped), Some(untyped.to_owned())),
    ] {
        for (folder, config) in [("old", old), ("new", new.as_deref())] {
            if let Some(config) = config {
                sandbox.write(format!("{folder}/{name}/config.pbtxt"), config);
            }
        }
    }
    let said = ["broken/config.pbtxt:1", "3 of 8 models would break"];
    insta::assert_snapshot!(against(&sandbox, &[]).failure(&said).stdout);

    let printed = against(&sandbox, &["--json"]).failure(&said).stdout;
    let found: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(found["ok"], false);
    assert!(found["models"][1]["error"].is_string());
    let gone = json!({
        "name": "gone", "breaking": true, "error": null,
        "changes": [{
            "subject": "model", "change": "it is gone", "breaking": true, "breaks": "requests",
            "refused_on_connecting": false,
        }],
    });
    assert_eq!(found["models"][7], gone);

    let one = |model| sandbox.codegen(&["check", model, "--against", "old"]);
    one("new/grown").success();
    one("new/broken").failure(&["1 of 1 model could not be compared"]);
    sandbox
        .codegen(&["check", "new", "--against", "nowhere"])
        .failure(&["nowhere does not exist"]);
}

#[test]
fn what_changes_results_in_silence_is_breaking() {
    const LABELS: &str = "particlenet_labels.txt";
    const FEATURES: &str = "preprocess.json";
    for (file, from, to, line) in [
        (
            LABELS,
            "b\nbb\n",
            "bb\nb\n",
            "the label `b` at index 0 is now at 1",
        ),
        (
            LABELS,
            "bb\n",
            "top\n",
            "the label `bb` at index 1 is now `top`",
        ),
        (FEATURES, "\"median\": 0", "\"median\": 7", "`median` of `"),
        (
            FEATURES,
            "\"max_length\": 50",
            "\"max_length\": 60",
            "the length of `pf_mask` was",
        ),
    ] {
        let sandbox = twice("models/particlenet_AK4");
        let path = format!("new/{file}");
        let text = sandbox.read(&path);
        sandbox.write(&path, format!("{text}\n\n"));
        assert_eq!(
            against(&sandbox, &[]).success().stdout,
            "same      particlenet_AK4\n"
        );
        sandbox.write(&path, text.edited(from, to));
        assert_has(
            &against(&sandbox, &[]).failure(&[]).stdout,
            &["BREAKING", line],
        );
    }
}

#[test]
fn a_version_that_goes_breaks_the_clients_that_may_use_it() {
    let sandbox = twice("models/facile_all_v2");
    copy_folder(&sandbox.path("new/1"), &sandbox.path("new/2"));
    let refused = against(&sandbox, &[]).failure(&[]);
    assert_has(
        &refused.stdout,
        &["version 1: it is no longer served", "version 2: it is new"],
    );
    against(&sandbox, &["--model-version", "2"]).success();
    against(&sandbox, &["--model-version", "latest"]).success();
    let absent = sandbox.read("old/config.pbtxt") + "version_policy { specific { versions: 7 } }";
    sandbox.write("new/config.pbtxt", absent);
    against(&sandbox, &["--model-version", "latest"]).failure(&["would break"]);

    let config = sandbox.read("old/config.pbtxt") + "version_policy { all {} }";
    sandbox.write("new/config.pbtxt", config);
    against(&sandbox, &[]).success();
    fs::remove_dir_all(sandbox.path("new/1")).unwrap();
    against(&sandbox, &[]).failure(&[]);
}

#[test]
fn converters_links_and_checksums_are_compared() {
    let parameter =
        |key, value| format!("parameters {{ key: '{key}' value {{ string_value: '{value}' }} }}");
    let own = SMALL.edited(
        "\"x\" data_type: TYPE_FP32",
        "'x_DataConverter:Own' data_type: TYPE_UINT8",
    );
    let ragged = SMALL.edited("dims: 3", "dims: -1");
    let linked = |x, y| {
        [
            &*ragged,
            &parameter("sonic.dims.x", x),
            &parameter("sonic.dims.y", y),
        ]
        .concat()
    };
    let pair = |w| {
        let second = "input { name: 'w' data_type: TYPE_FP32 dims: -1 }";
        linked("n", "-1") + second + &parameter("sonic.dims.w", w)
    };
    let with = |key, value| format!("{SMALL}{}", parameter(key, value));
    let signed = |sum| {
        format!(
            "{SMALL} model_repository_agents {{ agents {{ name: 'checksum' parameters {{ key: 'MD5:1/a' value: '{sum}' }} }} }}"
        )
    };
    let two_outputs = format!("{SMALL} output {{ name: 'z' data_type: TYPE_FP32 dims: 1 }}");
    let sandbox = Sandbox::new();
    for (old, new, flags, line) in [
        (own.clone(), own.clone(), &[][..], "same"),
        (
            own.clone(),
            own.edited("UINT8", "UINT16"),
            &[],
            "BREAKING  new: input `x`: it is now UINT16",
        ),
        (
            SMALL.to_owned(),
            with("sonic.server_converter.x", "fp16"),
            &[],
            "BREAKING  new: arithmetic",
        ),
        (
            with("sonic.design", "a"),
            with("sonic.design", "b"),
            &[],
            "BREAKING  new: arithmetic",
        ),
        (
            signed("aa"),
            signed("bb"),
            &[],
            "BREAKING  new: checksum `MD5:1/a`: aa is now bb",
        ),
        (
            ragged.clone(),
            linked("n", "n"),
            &[],
            "harmless  new: input `x`: the linked dimensions",
        ),
        (linked("n", "n"), linked("m", "m"), &[], "harmless"),
        (pair("m"), pair("n"), &[], "BREAKING  new: input `w`"),
        (pair("n"), pair("m"), &[], "harmless  new: input `w`"),
        (
            linked("n", "n"),
            linked("n", "m"),
            &[],
            "BREAKING  new: output `y`",
        ),
        (
            two_outputs.clone(),
            SMALL.to_owned(),
            &[],
            "BREAKING  new: output `z`: it is gone",
        ),
        (two_outputs, SMALL.to_owned(), &["--outputs", "y"], "same"),
        (
            format!("name: 'a' {SMALL}"),
            format!("name: 'b' {SMALL}"),
            &[],
            "BREAKING  b: model: its name",
        ),
    ] {
        sandbox
            .write("old/config.pbtxt", old)
            .write("new/config.pbtxt", new);
        let ran = against(&sandbox, flags);
        assert_has(&ran.stdout, &[line]);
        assert_eq!(ran.succeeded, !line.starts_with("BREAKING"), "{ran:?}");
    }
}
