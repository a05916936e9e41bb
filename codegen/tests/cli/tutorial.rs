//! `docs/tutorial.md`, followed word for word.

use std::process::Command;

use sonic_tests::{python, root};

use crate::support::{Sandbox, assert_has, build, code_blocks, run, share_builds, shell};

const PAGE: &str = "docs/tutorial.md";

/// The file that the reader is told to save a block as.
fn title(info: &str) -> Option<&str> {
    info.split('"').nth(1)
}

#[test]
fn its_producer_builds() {
    let blocks = code_blocks(PAGE);
    let text = |file| {
        &blocks
            .iter()
            .find(|(info, _)| title(info) == Some(file))
            .unwrap()
            .1
    };
    let sandbox = Sandbox::new();
    sandbox.write("minilm/config.pbtxt", text("models/minilm/config.pbtxt"));
    sandbox
        .codegen(&["minilm", "--name", "MiniLm", "--out", "embedder"])
        .success();
    sandbox.write("embedder/src/lib.rs", text("src/lib.rs"));
    build(&sandbox.path("embedder"));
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
    run(share_builds(&mut reader).current_dir(sandbox.path(""))).success();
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
