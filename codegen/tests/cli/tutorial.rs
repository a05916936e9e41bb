//! `docs/tutorial.md`, followed word for word.

use std::process::Command;

use sonic_tests::{python, root};

use crate::support::{Sandbox, assert_has, build, cargo, code_blocks, run, share_builds, shell};

const PAGE: &str = "docs/tutorial.md";

/// The file that the reader is told to save a block as.
fn title(info: &str) -> Option<&str> {
    info.split('"').nth(1)
}

/// The first block with this info string.
fn block(info: &str) -> String {
    let mut blocks = code_blocks(PAGE).into_iter();
    blocks.find(|(own, _)| own == info).unwrap().1
}

/// With no download, it starts from the config that the page shows.
#[test]
fn its_producer_builds_with_the_scaffolds_tests() {
    let sandbox = Sandbox::new();
    sandbox.write("minilm/config.pbtxt", block("protobuf"));
    sandbox
        .codegen(&["minilm", "--name", "MiniLm", "--out", "embedder"])
        .success();
    sandbox.write("embedder/src/lib.rs", block(r#"rust title="src/lib.rs""#));
    build(&sandbox.path("embedder"));
    run(&mut cargo(&sandbox.path("embedder"), &["test", "--no-run"])).success();
}

#[test]
#[ignore = "downloads a model of 90 MB and Python packages"]
fn its_embeddings_match_onnx_runtime() {
    let Some(python) = python() else {
        return;
    };
    let steps = code_blocks(PAGE)
        .into_iter()
        .filter_map(|(info, text)| match title(&info) {
            Some(file) => Some(format!("cat > {file} <<'END'\n{text}END\n")),
            None => (info == "sh").then_some(text),
        });
    let sandbox = Sandbox::new();
    let mut reader = shell(&steps.collect::<String>());
    let followed = run(share_builds(&mut reader).current_dir(sandbox.path(""))).success();
    assert_has(&followed.stdout, &[&block("text")]);
    assert_eq!(
        sandbox.read("embedder/models/minilm/config.pbtxt"),
        block("protobuf")
    );
    assert_has(
        &sandbox.read("embedder/sample-output.jsonl"),
        &["last_hidden_state"],
    );

    let mut comparison = Command::new(python);
    comparison.arg(root().join("codegen/tests/python/embeddings.py"));
    print!(
        "{}",
        run(comparison.current_dir(sandbox.path("")))
            .success()
            .stdout
    );
}
