//! Whatever a config says stays text in every file of a scaffold.

use proc_macro2::{TokenStream, TokenTree};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::Value;
use sonic_tests::{ESCAPED, hostile_text, octal_literal};

use crate::support::{Sandbox, codegen, run, shell};

fn has_identifier(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Ident(name) => name == ESCAPED,
        TokenTree::Group(group) => has_identifier(group.stream()),
        _ => false,
    })
}

fn keys(table: &str) -> Vec<String> {
    table
        .parse::<toml::Table>()
        .unwrap()
        .into_iter()
        .map(|(key, _)| key)
        .collect()
}

fn assert_inert(sandbox: &Sandbox, input: &str) {
    let files = sandbox.files("");
    assert!(
        files
            .iter()
            .all(|file| file.starts_with("a/b/out/") || file.starts_with("repo")),
        "{files:?}"
    );
    let copies = sandbox.files("a/b/out/models");
    assert_eq!(copies, ["model/config.pbtxt", "model/labels"]);
    let read = |file: &str| sandbox.read(&format!("a/b/out/{file}"));
    let is_harmless = |c| !matches!(c, '\0' | '\r' | '\x1b');

    for file in sandbox
        .files("a/b/out")
        .iter()
        .filter(|file| !file.starts_with("models/"))
    {
        let text = read(file);
        assert!(text.chars().all(is_harmless), "{file}: {text:?}");
        assert!(
            !text
                .lines()
                .any(|line| line.trim_start_matches(['[', ' ']).starts_with(ESCAPED)),
            "{file}: {text}"
        );
        if std::path::Path::new(file)
            .extension()
            .is_some_and(|extension| extension == "rs")
        {
            syn::parse_file(&text).unwrap();
            // rustc refuses this one even in a comment.
            assert!(
                !text.contains('\u{202e}') && !has_identifier(text.parse().unwrap()),
                "{file}: {text}"
            );
        }
    }
    let mut tables = keys(&read("Cargo.toml"));
    tables.retain(|table| table != "features");
    assert_eq!(tables, ["dependencies", "package", "profile", "workspace"]);
    assert_eq!(keys(&read("sonic.toml")), ["models"]);
    let sample: Value = serde_json::from_str(&read("sample.jsonl")).unwrap();
    assert_eq!(sample, serde_json::json!({ input: [1] }));

    let readme = read("README.md");
    if let Some(command) = readme
        .lines()
        .find(|line| line.contains("sonic-codegen bindings"))
    {
        let (before, files) = (read("src/bindings.rs"), sandbox.files(""));
        run(shell(command).current_dir(sandbox.path("a/b/out"))).success();
        assert_eq!(
            (read("src/bindings.rs"), sandbox.files("")),
            (before, files)
        );
    }
}

/// Python's own parser finds the tensors' names as strings, and the mark nowhere as a name.
fn assert_stub_is_inert(sandbox: &Sandbox, input: &str, output: &str) {
    const CHECK: &str = "import ast, glob, json
[stub] = glob.glob('a/b/out/*.pyi')
nodes = list(ast.walk(ast.parse(open(stub).read())))
assert 'ESCAPED' not in [node.id for node in nodes if isinstance(node, ast.Name)]
print(json.dumps([node.keys[0].value for node in nodes if isinstance(node, ast.Dict)]))";
    assert_eq!(
        keys(&sandbox.read("a/b/out/pyproject.toml")),
        ["build-system", "project", "tool"]
    );
    if let Some(python) = sonic_tests::python() {
        let mut command = std::process::Command::new(python);
        let found = run(command.args(["-c", CHECK]).current_dir(sandbox.path(""))).success();
        assert_eq!(
            serde_json::from_str::<Vec<String>>(&found.stdout).unwrap(),
            [input, output]
        );
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn names_labels_and_paths_stay_text(
        [model, prefix, input, output, label, folder] in prop::array::uniform6(hostile_text()),
        derives: bool,
        for_python: bool,
    ) {
        let config = format!(
            "name: {} parameters {{ key: 'sonic.name' value {{ string_value: {} }} }}
             input {{ name: {} data_type: TYPE_FP32 dims: 1 }}
             output {{ name: {} data_type: TYPE_FP32 dims: 9 label_filename: 'labels' }}",
            octal_literal(&model), octal_literal(&prefix), octal_literal(&input), octal_literal(&output),
        );
        let folder = format!("repo{}/m", folder.replace(['/', '\0'], ""));
        let sandbox = Sandbox::new();
        sandbox.write(format!("{folder}/config.pbtxt"), config).write(format!("{folder}/labels"), label);

        let mut command = codegen([&folder, "--out", "a/b/out"]);
        command.args((!derives).then_some("--no-derive"));
        command.args(for_python.then_some("--target=python"));
        if !input.contains('\0') {
            command.arg(format!("--rename={input}=renamed"));
        }
        // Without rustfmt, which is slow, and which would only move the text about.
        run(command.current_dir(sandbox.path("")).env("PATH", "")).success();
        assert_inert(&sandbox, &input);
        if for_python {
 assert_stub_is_inert(&sandbox, &input, &output);
 }
    }
}
