//! Scaffolds of sequence and decoupled models, unedited, against real Triton.

use serde_json::json;
use sonic_tests::{Triton, root};

use crate::round_trip::Trip;
use crate::support::{Sandbox, cargo, run};

/// Also runs the scaffold's own test, which needs no server.
fn assert_sound(trip: &Trip) {
    trip.assert_lint_free();
    let tested = run(&mut cargo(&trip.folder(), &["test", "--test=sample"])).success();
    assert!(
        tested.stdout.contains("1 passed; 0 failed; 1 ignored"),
        "{}",
        tested.stdout
    );
}

#[test]
fn a_sequence_model() {
    let Some(triton) = Triton::builder().own("counter", "counter_model.py").start() else {
        return;
    };
    let trip = Trip::from_config(triton, "counter", &[]);
    let sequence = |adds: &[i64]| {
        let sums =
            (1..=adds.len()).map(|steps| json!({ "sum": [adds[..steps].iter().sum::<i64>()] }));
        let steps: Vec<_> = adds.iter().map(|add| json!({ "add": add })).collect();
        (
            json!({ "steps": steps }),
            json!({ "steps": sums.collect::<Vec<_>>() }),
        )
    };
    let sample = trip.assert_products(&[sequence(&[5, 6, 7]), sequence(&[]), sequence(&[9])]);
    assert_eq!(sample, sequence(&[1, 1]).1);
    assert_sound(&trip);
}

#[test]
fn a_decoupled_model_with_an_optional_output() {
    let Some(triton) = Triton::builder().own("repeat", "repeat_model.py").start() else {
        return;
    };
    let trip = Trip::from_config(
        triton,
        "repeat",
        &["--optional-output=payload", "--no-derive"],
    );
    let two = json!([{"index": [0], "payload": [0]}, {"index": [1], "payload": [1]}]);
    trip.assert_products(&[
        (json!({"count": 2, "bytes": 1}), json!({ "responses": two })),
        (json!({"count": 0, "bytes": 1}), json!({ "responses": [] })),
    ]);
    assert_sound(&trip);
}

#[test]
fn an_ensemble_whose_step_is_both() {
    let config = include_str!("../../../tests/models/counting_ensemble/config.pbtxt");
    let triton = Triton::builder().own("echoing_counter", "counter_model.py");
    let Some(triton) = triton.model("counting_ensemble", config, "").start() else {
        return;
    };
    let trip = Trip::from_config(triton, "counting_ensemble", &[]);
    let totals = json!([[{"total": [0]}, {"total": [2]}], [{"total": [2]}, {"total": [5]}]]);
    trip.assert_products(&[(
        json!({"steps": [{"more": 2}, {"more": 3}]}),
        json!({ "steps": totals }),
    )]);
    assert_sound(&trip);
}

#[test]
fn python_and_cmssw_say_that_they_cannot_serve_them() {
    let (sandbox, model) = (Sandbox::new(), root().join("tests/models/counter"));
    let model = model.to_str().unwrap();
    for (flags, reason) in [
        (&["--target=python"][..], "a Python module"),
        (&["--target=cmssw", "--package=A/B"], "CMSSW's client"),
    ] {
        let ran = sandbox.codegen(&[&[model, "--out=new"], flags].concat());
        ran.failure(&["this is a sequence model", reason, "config.pbtxt:7:1"]);
        assert!(!sandbox.path("new").exists());
    }
}
