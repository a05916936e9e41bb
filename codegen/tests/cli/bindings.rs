//! `bindings`, and the flags for the derive's options.

use std::process::Command;

use sonic_bindings::Build;
use sonic_tests::{Edit, root};

use crate::support::{SMALL, Sandbox, assert_has, codegen, run};

const CLASHING: &str = r#"
    input { name: "a/b" data_type: TYPE_FP32 dims: 1 }
    input { name: "a=b" data_type: TYPE_FP32 dims: 1 }
    output { name: "p" data_type: TYPE_FP32 dims: 1 }
    output { name: "q,r" data_type: TYPE_FP32 dims: 1 }
    output { name: "s" data_type: TYPE_FP32 dims: 1 }
"#;

#[test]
fn it_prints_what_a_build_script_generates() {
    let printed = run(&mut codegen(["bindings", "models/deepmet"]))
        .success()
        .stdout;
    assert_has(&printed, &["pub struct DeepMetInputs", "[[f32; 8]; 4500]"]);
    assert_eq!(
        printed,
        Build::new(root().join("models/deepmet"))
            .generate()
            .unwrap()
    );
}

#[test]
fn the_prefix_is_the_flag_or_else_the_parameter_or_else_the_name() {
    let sandbox = Sandbox::new();
    let parameter = "parameters { key: 'sonic.name' value { string_value: 'Given' } }";
    sandbox.write("jet_tagger/config.pbtxt", SMALL);
    sandbox.write("named/config.pbtxt", [SMALL, parameter].concat());
    for (arguments, inputs) in [
        (&["bindings", "jet_tagger"][..], "struct JetTaggerInputs"),
        (&["bindings", "named"], "struct GivenInputs"),
        (
            &["bindings", "named", "--name", "Flag"],
            "struct FlagInputs",
        ),
    ] {
        assert_has(&sandbox.codegen(arguments).success().stdout, &[inputs]);
    }
}

#[test]
fn a_collision_names_both_tensors_and_a_rename_resolves_it() {
    let sandbox = Sandbox::new();
    sandbox.write("m/config.pbtxt", CLASHING);
    sandbox
        .codegen(&["bindings", "m"])
        .failure(&["`a/b`", "`a=b`", "--rename"]);
    let ran = sandbox.codegen(&["bindings", "m", "--rename", "a=b=other"]);
    assert_has(&ran.success().stdout, &["pub a_b:", "pub other:"]);
    sandbox
        .codegen(&["check", "m/config.pbtxt", "--rename", "a=b=other"])
        .success();
}

#[test]
fn outputs_are_selected_by_a_list_or_by_a_name_with_a_comma() {
    let sandbox = Sandbox::new();
    sandbox.write("m/config.pbtxt", CLASHING);
    let select = |list| sandbox.codegen(&["bindings", "m", "--rename", "a/b=c", "--outputs", list]);
    let methods = |list| {
        let source = select(list).success().stdout;
        ["fn p(", "fn q_r(", "fn s("].map(|method| source.contains(method))
    };
    assert_eq!(methods("p,s"), [true, false, true]);
    assert_eq!(methods("q,r"), [false, true, false]);
    select("t").failure(&["no output `t`"]);
}

#[test]
fn a_type_that_is_not_a_path_is_refused() {
    let arguments = ["bindings", "models/deepmet", "--implement-for", "a b {"];
    run(&mut codegen(arguments)).failure(&["--implement-for"]);
}

#[test]
fn check_passes_until_the_config_the_flags_or_the_file_change() {
    for target in ["rust", "cpp", "cmssw"] {
        let sandbox = Sandbox::new();
        let bindings = |flags: &[&str]| {
            sandbox.codegen(&[&["bindings", "m", "--target", target], flags].concat())
        };
        let check = || bindings(&["--check", "stored"]);
        sandbox.write("m/config.pbtxt", SMALL);
        check().failure(&["cannot read stored"]);

        let fresh = bindings(&[]).success().stdout;
        let windows = format!("\u{feff}{}", fresh.edited("\n", "\r\n"));
        for saved in [&windows, &fresh] {
            sandbox.write("stored", saved);
            assert_eq!(check().success().stdout, "");
        }

        let stale = ["the bindings in stored are stale"];
        bindings(&["--check", "stored", "--rename", "x=z"]).failure(&stale);
        sandbox.write("m/config.pbtxt", SMALL.replacen("dims: 3", "dims: 4", 1));
        check().failure(&stale);
        assert_eq!(sandbox.read("stored"), fresh);

        sandbox.write("m/config.pbtxt", SMALL);
        let nested = "(".repeat(100_000) + &")".repeat(100_000);
        for edited in [
            "",
            &nested,
            &fresh[..fresh.len() / 2],
            &fresh.edited("push", "add"),
        ] {
            sandbox.write("stored", edited);
            check().failure(&stale);
        }
    }
}

#[test]
fn check_passes_after_rustfmt() {
    let sandbox = Sandbox::new();
    let mut changed = 0;
    let configs = root().join("tests/configs").read_dir().unwrap();
    for model in configs.map(|entry| entry.unwrap().path()) {
        let preprocess = model.join("preprocess.json");
        let bindings = || {
            let mut command = codegen(["bindings"]);
            command.arg(&model);
            if preprocess.exists() {
                command.arg("--preprocess").arg(&preprocess);
            }
            command
        };
        let fresh = run(&mut bindings()).success().stdout;
        sandbox.write("stored.rs", &fresh);
        let stored = sandbox.path("stored.rs");
        run(Command::new("rustfmt").arg("--edition=2024").arg(&stored)).success();
        changed += usize::from(sandbox.read("stored.rs") != fresh);
        run(bindings().arg("--check").arg(stored)).success();
    }
    assert!(changed > 0);
}
