//! `bindings` and `inspect` on a whole repository, and the graph of an ensemble.

use std::fs;

use sonic_tests::{BREAKOUTS, copy_folder, octal_literal, root, shared};

use crate::support::{SMALL, Sandbox, assert_has, cargo, run};

/// Copies the 40 CMS configs into the repository `cms`, and gives their folders there.
pub(crate) fn cms_repository(sandbox: &Sandbox) -> Option<Vec<std::path::PathBuf>> {
    let corpus = glob::Pattern::escape(shared("configs")?.to_str().unwrap());
    let mut folders = Vec::new();
    for (group, prefix) in [("cms-*", ""), ("sonic-models", "sonic-")] {
        for model in glob::glob(&format!("{corpus}/{group}/*"))
            .unwrap()
            .map(Result::unwrap)
        {
            let folder = sandbox.path(format!("cms/{prefix}{}", model.file_name()?.display()));
            copy_folder(&model, &folder);
            folders.push(folder);
        }
    }
    assert_eq!(fs::read_dir(sandbox.path("cms")).unwrap().count(), 40);
    Some(folders)
}

#[test]
fn the_bindings_of_the_40_cms_configs_compile_as_one_crate() {
    let sandbox = Sandbox::new();
    if cms_repository(&sandbox).is_none() {
        return;
    }
    let bindings = sandbox.codegen(&["bindings", "cms"]).success().stdout;
    assert_eq!(bindings.matches("\npub mod ").count(), 40);
    let runtime = root().join("sonic-runtime");
    let manifest = format!(
        "[workspace]\n[package]\nname = 'cms'\nedition = '2024'\n[profile.dev.package]\n'*' = {{ debug = false }}\n\
         [dependencies]\nsonic-runtime = {{ path = '{}' }}\n",
        runtime.display()
    );
    let library = "#![deny(warnings)]\npub mod models;\n\
        pub type Both = (models::deepmet::DeepmetInputs, models::sonic_deepmet::DeepmetInputs);";
    sandbox
        .write("user/Cargo.toml", manifest)
        .write("user/src/lib.rs", library)
        .write("user/src/models.rs", bindings);
    run(&mut cargo(&sandbox.path("user"), &["build"])).success();
    sandbox
        .codegen(&["bindings", "cms", "--check", "user/src/models.rs"])
        .success();
}

#[test]
fn each_model_gets_a_legal_name_of_its_own_and_its_own_features() {
    let sandbox = Sandbox::new();
    for name in ["2-prong", "self", "std"] {
        sandbox.write(format!("repo/{name}/config.pbtxt"), SMALL);
    }
    sandbox.write("repo/std/preprocess.json", "{}");
    copy_folder(
        &root().join("tests/configs/tagger"),
        &sandbox.path("repo/tagger"),
    );
    let bindings = |flags: &[&str]| sandbox.codegen(&[&["bindings", "repo"], flags].concat());
    let rust = bindings(&[]).success();
    assert_has(
        &rust.stdout,
        &[
            "mod model_2_prong {",
            "mod self_ {",
            "struct TaggerFeatures",
        ],
    );
    assert_has(&rust.stderr, &["repo/std gets no named features"]);
    let cpp = bindings(&["--target=cpp"]).success().stdout;
    assert_has(&cpp, &["namespace sonic::models::std_ {"]);
    bindings(&["--name", "One"]).failure(&["`--name` is for one model"]);

    sandbox.write("repo/2_prong/config.pbtxt", SMALL);
    sandbox.write("repo/bad/config.pbtxt", "input {");
    let said = [
        "repo/2-prong and repo/2_prong",
        "bad/config.pbtxt:1",
        "2 of 6 models",
    ];
    assert_eq!(bindings(&[]).failure(&said).stdout, "");

    let shown = sandbox.codegen(&["inspect", "repo", "--json"]);
    assert_eq!(shown.failure(&["1 of 6 models"]).stdout.lines().count(), 6);
    let shown = sandbox.codegen(&["inspect", "repo"]).stdout;
    assert_has(&shown, &["2-prong: max_batch_size 4", "tagger: "]);
    sandbox
        .codegen(&["inspect", "repo", "--pbtxt"])
        .failure(&["is a model repository"]);
}

/// An ensemble of `first` and then a model that is absent, whose middle tensor has this name.
fn ensemble(sandbox: &Sandbox, middle: &str) -> String {
    let config = format!(
        "platform: 'ensemble' max_batch_size: 4
        input {{ name: 'x' data_type: TYPE_FP32 dims: 3 }}
        output {{ name: 'jet/score' data_type: TYPE_INT64 dims: [2, -1] }}
        ensemble_scheduling {{
          step {{ model_name: 'first' model_version: 2 input_map {{ key: 'x' value: 'x' }} output_map {{ key: 'y' value: {middle} }} }}
          step {{ model_name: 'absent' model_version: -1 input_map {{ key: 'in' value: {middle} }}
            output_map {{ key: 'out' value: 'jet/score' }} output_map {{ key: 'spare' value: 'spare' }} }}
        }}"
    );
    sandbox.write("repo/both/config.pbtxt", config);
    let ran = sandbox.codegen(&["inspect", "--graph", "repo"]).success();
    assert_has(&ran.stderr, &["no config of the step `absent`"]);
    ran.stdout
}

#[test]
fn a_graph_has_each_step_and_tensor_and_names_stay_text() {
    let sandbox = Sandbox::new();
    sandbox.write("repo/first/config.pbtxt", SMALL);
    sandbox
        .codegen(&["inspect", "--graph", "repo/first"])
        .failure(&["no ensemble"]);
    let plain = ensemble(&sandbox, "'hidden'");
    insta::assert_snapshot!(plain);

    let outside_labels = |chart: &str| chart.split('"').step_by(2).collect::<String>();
    for text in BREAKOUTS {
        let chart = ensemble(&sandbox, &octal_literal(text));
        assert_eq!(outside_labels(&chart), outside_labels(&plain));
        let marks = |chart: &str| chart.matches(['<', '&', '`', '$', '%', '*', '\n']).count();
        assert!(
            chart.is_ascii() && marks(&chart) == marks(&plain),
            "{chart}"
        );
    }
}
