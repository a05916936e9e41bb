//! Random recipes and events, against the language's reference evaluator.

use std::fs::File;
use std::process::Command;

use arrow_ipc::reader::FileReader;
use ciborium::Value;
use serde_json::Value as Json;
use sonic_tests::{analysis_python, shared};

use crate::support::{echo, run};

/// Each seed has events of its own.
const RECIPES_PER_SEED: usize = 100;

fn agree(ours: &Value, theirs: &Json) -> bool {
    match (ours, theirs) {
        (Value::Null, Json::Null) => true,
        (Value::Bool(a), Json::Bool(b)) => a == b,
        (Value::Text(a), Json::String(b)) => a == b,
        (&Value::Integer(a), Json::Number(b)) => Some(a.into()) == b.as_i128(),
        (Value::Float(a), Json::String(b)) => a.to_string().to_lowercase() == *b,
        (Value::Float(a), Json::Number(b)) => {
            b.as_f64().is_some_and(|b| (a - b).abs() <= 1e-12 * b.abs())
        }
        (Value::Array(a), Json::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| agree(a, b))
        }
        (Value::Map(a), Json::Object(b)) => {
            let has = |(name, value): &(Value, _)| {
                b.get(name.as_text().unwrap())
                    .is_some_and(|own| agree(value, own))
            };
            a.len() == b.len() && a.iter().all(has)
        }
        _ => false,
    }
}

fn compare(seeds: std::ops::Range<usize>) {
    let (Some(python), Some(reference)) = (analysis_python(), shared("recipes")) else {
        return;
    };
    let model = echo(&[
        ("x", "FP64", "[3]"),
        ("n", "INT32", "[-1]"),
        ("rows", "FP64", "[3, 2]"),
    ]);
    let folder = tempfile::tempdir().unwrap();
    let mut generator = Command::new(&python);
    generator.arg(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/python/random_recipes.py"
    ));
    // With AVX-512, numpy's `sinh` has other last bits than the C library's, and a mass magnifies them.
    generator.env("NPY_ENABLE_CPU_FEATURES", "X86_V2");
    generator.args([&*reference, folder.path()]);
    let numbers = [seeds.start, seeds.end, RECIPES_PER_SEED].map(|own| own.to_string());
    let made = generator.args(numbers).output().unwrap();
    assert!(
        made.status.success(),
        "{}",
        String::from_utf8_lossy(&made.stderr)
    );

    let (mut good, mut bad, mut undefined, mut differences) = (0, 0, 0, Vec::new());
    for line in String::from_utf8(made.stdout).unwrap().lines() {
        let (file, recipe, expected): (String, String, Vec<Json>) =
            serde_json::from_str(line).unwrap();
        let mut reader = FileReader::try_new(File::open(file).unwrap(), None).unwrap();
        let found = run(&recipe, &model, &reader.next().unwrap().unwrap());
        let found = found.unwrap_or_else(|mistakes| panic!("{recipe}\n{mistakes}"));
        assert_eq!(found.len(), expected.len());
        for (event, (ours, theirs)) in found.iter().zip(&expected).enumerate() {
            match (ours, theirs.as_str()) {
                (_, Some("undefined")) => undefined += 1,
                (Err(_), Some("bad")) => bad += 1,
                (Ok(ours), None) if agree(ours, theirs) => good += 1,
                _ => differences.push(format!(
                    "{recipe}event {event} gives\n{ours:?}\nand not\n{theirs}\n"
                )),
            }
        }
    }
    println!(
        "{good} events agree, {bad} are bad for both, and the reference has no rule for {undefined}"
    );
    differences.sort_by_key(String::len);
    assert!(
        differences.is_empty(),
        "{} differ, such as\n{}",
        differences.len(),
        differences[..differences.len().min(3)].join("\n")
    );
    assert!(good > bad && bad > 0 && undefined * 20 < good);
}

#[test]
fn random_recipes_agree_with_the_reference() {
    compare(0..5);
}

#[test]
#[ignore = "it takes many minutes"]
fn a_hundred_thousand_random_recipes_agree_with_the_reference() {
    for start in (5..1005).step_by(50) {
        compare(start..start + 50);
    }
}
