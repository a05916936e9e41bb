//! The example recipes on CMS's events, against their evaluator in Python and CMSSW's values.

use std::process::Command;

use serde_json::Value;

use crate::support::{Folder, Ran, command_in, parse};

#[track_caller]
fn assert_close(found: &Value, expected: &Value, tolerance: f64) {
    match (found, expected) {
        (Value::Object(found), Value::Object(expected)) => {
            assert!(found.keys().eq(expected.keys()));
            for (name, own) in found {
                assert_close(own, &expected[name], tolerance);
            }
        }
        (Value::Array(found), Value::Array(expected)) => {
            assert_eq!(found.len(), expected.len());
            for (own, other) in found.iter().zip(expected) {
                assert_close(own, other, tolerance);
            }
        }
        _ => match found.as_f64().zip(expected.as_f64()) {
            Some((a, b)) => assert!((a - b).abs() <= tolerance, "{a} is not {b}"),
            None => assert_eq!(found, expected),
        },
    }
}

/// Compares an example's results from Parquet and from JSON with the reference's. It gives them,
/// and the folder that has the reference data as `cms`, unless the test has to skip.
fn example(name: &str, tolerance: f64) -> Option<(Vec<Value>, Folder)> {
    let (folder, library) = (Folder::with_python()?, sonic_tests::onnx_runtime()?);
    for data in ["cms", "recipes"] {
        std::os::unix::fs::symlink(sonic_tests::shared(data)?, folder.path(data)).unwrap();
    }
    let recipe = format!("recipes/examples/{name}.toml");
    // The reference takes seconds for each event of the grid.
    let events = if name == "grid" { 1 } else { 10 };
    folder.python(&format!(
        "import awkward as ak, json, uproot
prefixes = ['Jet*', 'MET_*', 'Muon_*', 'PFCands_*', 'SV_*', 'event']
events = uproot.open('cms/events/pfnano.root')['Events'].arrays(filter_name=prefixes)[:{events}]
ak.to_parquet(events, 'in.parquet')
with open('in.jsonl', 'w') as file:
    for event in events.to_list():
        print(json.dumps(event), file=file)"
    ));
    let mut reference = Command::new(sonic_tests::analysis_python()?);
    reference.current_dir(folder.path(""));
    reference.args(["recipes/reference.py", &recipe, "in.parquet"]);
    let expected = Value::from(Ran::from(reference.output().unwrap()).ok());

    let [found, _] = ["in.parquet", "in.jsonl"].map(|file| {
        let mut job = command_in(&folder.path(""), &format!("run {recipe} {file}"));
        let found = Ran::from(job.env("ORT_DYLIB_PATH", &library).output().unwrap()).ok();
        assert_close(&found.clone().into(), &expected, tolerance);
        found
    });
    Some((found, folder))
}

#[test]
fn the_small_examples_agree_with_the_reference() {
    for name in ["event", "grid", "muon"] {
        example(name, 1e-4);
    }
}

#[test]
fn a_check_and_the_entries_need_no_engine_that_can_run_the_network() {
    let Some(shared) = sonic_tests::shared("recipes") else {
        return;
    };
    let folder = Folder::new();
    std::os::unix::fs::symlink(shared, folder.path("recipes")).unwrap();
    folder.write("in.jsonl", r#"{"a": 1}"#);
    for line in [
        "check recipes/examples/muon.toml",
        "run recipes/examples/models/forest.onnx in.jsonl --entries --input x=pad([a],6)",
    ] {
        let mut command = command_in(&folder.path(""), line);
        let ran = Ran::from(command.env_remove("ORT_DYLIB_PATH").output().unwrap());
        assert_eq!(ran.status, Some(0), "{}", ran.stderr);
    }
}

#[test]
fn deepmet_agrees_with_the_reference_and_with_cmssw() {
    let Some((found, folder)) = example("deepmet", 0.01) else {
        return;
    };
    let expected = parse(&folder.read("cms/events/pfnano.expected.jsonl"));
    assert_eq!(found.len(), expected.len());
    for (found, expected) in found.iter().zip(expected) {
        assert_close(&found["DeepMET_px"], &expected["v1"]["px"], 0.01);
        assert_close(&found["DeepMET_py"], &expected["v1"]["py"], 0.01);
    }
}

#[test]
fn particlenet_agrees_with_the_reference_and_with_cmssw() {
    let Some((found, folder)) = example("particlenet", 1e-4) else {
        return;
    };
    let expected = parse(&folder.read("cms/events/particlenet.expected.jsonl"));
    assert_eq!(found.len(), expected.len());
    let b_and_bb = |jet: &Value| jet["b"].as_f64().unwrap() + jet["bb"].as_f64().unwrap();
    for (found, expected) in found.iter().zip(expected) {
        let jets = expected["jets"].as_array().unwrap().iter();
        assert_close(&found["Jet_pnetB"], &jets.map(b_and_bb).collect(), 0.001);
    }
}
