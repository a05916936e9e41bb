//! `inspect`.

use std::fs;

use serde_json::{Value, json};
use sonic_tests::shared;

use crate::support::{Sandbox, codegen, run};

#[test]
fn the_table_has_a_row_for_each_tensor() {
    let ran = run(&mut codegen(["inspect", "models/particlenet_AK4"])).success();
    insta::assert_snapshot!(ran.stdout);
}

#[test]
fn the_json_agrees_with_the_reference_parser_on_the_whole_corpus() {
    let Some(corpus) = shared("configs") else {
        return;
    };
    let cases = glob::glob(corpus.join("*/*/expected.json").to_str().unwrap()).unwrap();
    let cases: Vec<_> = cases.map(Result::unwrap).collect();
    assert_eq!(cases.len(), 192);
    for case in cases {
        let expected: Value = serde_json::from_slice(&fs::read(&case).unwrap()).unwrap();
        let config = case.with_file_name("config.pbtxt");
        let ran = run(codegen(["inspect", "--json"]).arg(&config));
        let found: Value = serde_json::from_str(&ran.stdout).unwrap();
        let text = fs::read(&config).unwrap();
        let config = config.display();

        assert_eq!(found["parses"], ran.succeeded, "{config}");
        if text.starts_with("\u{feff}".as_bytes()) {
            assert!(ran.success().stderr.contains("byte-order mark"));
        } else if expected["parses"] == true {
            for (key, value) in expected.as_object().unwrap() {
                assert_eq!(&found[key], value, "`{key}` of {config}");
            }
        } else {
            // The reference parser notices some mistakes only at the token after them.
            let [ours, theirs] = [&found, &expected].map(|json| json["line"].as_u64().unwrap());
            assert!(
                ours == theirs || ours + 1 == theirs,
                "{config}: line {ours}, not {theirs}"
            );
            ran.failure(&[&format!("{config}:{ours}:{}", found["column"])]);
        }
    }
}

#[test]
fn a_config_that_cannot_be_typed_is_still_shown() {
    let sandbox = Sandbox::new();
    sandbox.write("sparse/config.pbtxt", "input { name: 'a\\nb' }");
    let ran = sandbox.codegen(&["inspect", "--json", "sparse"]).success();
    let found: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(found["name"], "sparse");
    let input = json!({"name": "a\nb", "datatype": "INVALID", "dims": [], "optional": false});
    assert_eq!(found["inputs"], json!([input]));
    assert_eq!(
        sandbox
            .codegen(&["inspect", "sparse"])
            .success()
            .stdout
            .lines()
            .count(),
        2
    );
}

#[test]
fn an_unknown_field_passes_only_on_request() {
    let sandbox = Sandbox::new();
    sandbox.write("m/config.pbtxt", "name: 'm'\n  max_bach_size: 1");
    let ran = sandbox.codegen(&["inspect", "m"]);
    assert_eq!(
        ran.failure(&["m/config.pbtxt:2:3", "max_batch_size"])
            .stdout,
        ""
    );
    let ran = sandbox.codegen(&["inspect", "m", "--allow-unknown-fields"]);
    assert!(ran.success().stderr.starts_with("warning"));
}
